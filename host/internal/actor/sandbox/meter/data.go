package meter

import (
	"cmp"
	"slices"
)

// maxGap is the most zeros that are put between two data segments to join them.
const maxGap = 64

// A dataSegment is one that is put at a fixed address when an instance starts.
type dataSegment struct {
	address uint32
	bytes   []byte
}

func (s dataSegment) end() uint64 { return uint64(s.address) + uint64(len(s.bytes)) }

func (m *module) dataCountSection(r *reader) []byte {
	m.dataNamed = true
	return m.keptSection(r)
}

// dataSection checks the lengths, which wazero would allocate on trust, and joins
// neighbouring segments. Go's linker makes tens of thousands of them, and wazero
// pays for each in memory and again at every start of an instance.
func (m *module) dataSection(r *reader) []byte {
	const active, passive, explicit = 0, 1, 2
	start := r.rest
	n := r.count()
	var fixed []dataSegment
	for range n {
		flags := r.index("kind of data segment", 3)
		if flags == explicit {
			r.u32()
		}
		offset := reader{rest: r.rest}
		if flags != passive {
			m.constant(nil, r)
		}
		op, segment := offset.byte(), dataSegment{uint32(offset.s33()), r.sized()}
		if flags == active && op == opI32Const && offset.byte() == opEnd {
			fixed = append(fixed, segment)
		}
	}
	if m.dataNamed || uint32(len(fixed)) != n {
		return start
	}
	joined, ok := join(fixed)
	if !ok {
		return start
	}
	out := appendU32(nil, uint32(len(joined)))
	for _, s := range joined {
		out = append(append(out, active), constant(s.address).raw...)
		out = appendSized(append(out, opEnd), s.bytes)
	}
	return out
}

// join reports false if segments overlap, since their order then matters.
func join(segments []dataSegment) (joined []dataSegment, ok bool) {
	slices.SortFunc(segments, func(a, b dataSegment) int { return cmp.Compare(a.address, b.address) })
	for _, s := range segments {
		if len(joined) == 0 || uint64(s.address) > joined[len(joined)-1].end()+maxGap {
			joined = append(joined, dataSegment{address: s.address})
		}
		last := &joined[len(joined)-1]
		if uint64(s.address) < last.end() {
			return nil, false
		}
		last.bytes = append(append(last.bytes, make([]byte, uint64(s.address)-last.end())...), s.bytes...)
	}
	return joined, true
}
