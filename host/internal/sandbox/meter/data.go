package meter

// maxGap is the most zeros that are put between two data segments to join them.
const maxGap = 64

func (m *module) dataCountSection(r *reader) []byte {
	m.dataNamed = true
	return m.keptSection(r)
}

// dataSection checks the lengths, which wazero would allocate on trust, and joins
// neighbouring segments. Go's linker makes tens of thousands of them, and wazero
// pays for each in memory and again at every start of an instance.
func (m *module) dataSection(r *reader) []byte {
	const active, passive, explicit = 0, 1, 2
	type segment struct {
		address uint32
		bytes   []byte
	}
	var (
		start    = r.rest
		joinable = !m.dataNamed
		joined   []segment
		end      uint64 // of the last segment
	)
	for range r.count() {
		flags := r.index("kind of data segment", 3)
		if flags == explicit {
			r.u32()
		}
		offset := reader{rest: r.rest}
		if flags != passive {
			m.constant(nil, r)
		}
		bytes := r.sized()
		op, address := offset.byte(), uint32(offset.s33())
		joinable = joinable && flags == active && op == opI32Const && offset.byte() == opEnd && uint64(address) >= end
		if !joinable {
			continue
		}
		if joined == nil || uint64(address)-end > maxGap {
			joined, end = append(joined, segment{address: address}), uint64(address)
		}
		last := &joined[len(joined)-1]
		last.bytes = append(append(last.bytes, make([]byte, uint64(address)-end)...), bytes...)
		end = uint64(address) + uint64(len(bytes))
	}
	if !joinable {
		return start
	}
	out := appendU32(nil, uint32(len(joined)))
	for _, s := range joined {
		out = append(append(out, active), constant(s.address).raw...)
		out = appendSized(append(out, opEnd), s.bytes)
	}
	return out
}
