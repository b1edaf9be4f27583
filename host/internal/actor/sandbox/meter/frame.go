package meter

// Go keeps arguments and most variables in a frame in linear memory, and wazero checks the bounds of
// every access to it, unless it has already checked a higher offset from the very same value. So
// shareChecks spells each access as an offset from the stack pointer, and has every stretch of
// code touch its highest byte first. One check then serves the stretch.
//
// wazero still decides what is in bounds, so no mistake here could let a guest out. A guest can
// tell only if its frame lies outside its memory: it then traps a few instructions sooner.
func (f *function) shareChecks() {
	code := f.code
	if code[0].op != opGlobalGet || code[1].op != opLocalSet {
		return
	}
	s := stretch{pointer: code[1].arg}
	out := f.previous[:0]
	for len(code) > 0 {
		length := s.fold(code)
		if s.reach > s.firstReach {
			out = append(out, indexed(opLocalGet, s.pointer), access(opI32Load8U, 0, s.reach-1), drop)
		}
		for _, in := range code[:length] {
			if in.raw != nil {
				out = append(out, in)
			}
		}
		code = code[length:]
	}
	f.code, f.previous = out, f.code
}

// maxFrame bounds the offsets that count as a frame's, so that their sums cannot overflow.
const maxFrame = 1 << 20

var drop = instruction{op: opDrop, raw: []byte{opDrop}}

// A stretch is code that runs from its start to its end, or traps, with no change to the stack pointer.
type stretch struct {
	pointer uint32 // the local
	// firstReach is where its first access to the frame ends, and reach where the highest does.
	firstReach, reach uint32
	operands          []operand
}

// An operand is what is known of a value on the stack.
type operand struct {
	inFrame bool
	// offset is its distance from the stack pointer, and sum the instructions that add that.
	offset uint32
	sum    []instruction
}

// fold rewrites the accesses of the stretch that code begins with, and returns its length.
// It empties the instructions that are no longer needed.
func (s *stretch) fold(code []instruction) (length int) {
	s.firstReach, s.reach, s.operands = 0, 0, s.operands[:0]
	// A body ends with opEnd, which ends this loop and stops frameAddress.
	for i := 0; ; i++ {
		in := &code[i]
		pops, pushes, plain := arity(in.op)
		switch {
		case !plain, (in.op == opLocalSet || in.op == opLocalTee) && in.arg == s.pointer:
			return i + 1
		case in.op == opLocalGet && in.arg == s.pointer:
			address := frameAddress(code[i+1:])
			s.operands = append(s.operands, address)
			i += len(address.sum)
			continue
		case opFirstLoad <= in.op && in.op <= opLastStore && len(s.operands) >= pops:
			s.access(in, s.operands[len(s.operands)-pops])
		}
		if s.operands = s.operands[:max(len(s.operands)-pops, 0)]; pushes > 0 {
			s.operands = append(s.operands, operand{})
		}
	}
}

// frameAddress takes the code after a read of the stack pointer, to which Go adds in 64 bits.
func frameAddress(code []instruction) operand {
	if code[0].op == opI64ExtendI32U && code[1].op == opI64Const &&
		code[2].op == opI64Add && code[3].op == opI32WrapI64 {
		r := reader{rest: code[1].raw[1:]}
		if offset := r.s33(); r.err == nil && 0 <= offset && offset < maxFrame {
			return operand{inFrame: true, offset: uint32(offset), sum: code[:4]}
		}
	}
	return operand{inFrame: true}
}

// widths has the bytes that each load and store moves, from opFirstLoad on.
var widths = [...]uint32{4, 8, 4, 8, 1, 1, 2, 2, 1, 1, 2, 2, 4, 4, 4, 8, 4, 8, 1, 2, 1, 2, 4}

func (s *stretch) access(in *instruction, address operand) {
	if !address.inFrame || in.arg >= maxFrame {
		return
	}
	if address.sum != nil {
		r := reader{rest: in.raw[1:]}
		*in = access(in.op, r.u32(), in.arg+address.offset)
		clear(address.sum)
	}
	if s.reach = max(s.reach, in.arg+widths[in.op-opFirstLoad]); s.firstReach == 0 {
		s.firstReach = s.reach
	}
}

// access returns a load or a store.
func access(op byte, align, offset uint32) instruction {
	return instruction{op: op, arg: offset, raw: appendU32(appendU32([]byte{op}, align), offset)}
}

// arity gives the operands and results of the plain instructions, which neither branch nor call nor grow memory.
func arity(op byte) (pops, pushes int, plain bool) {
	between := func(first, last byte) bool { return first <= op && op <= last }
	switch {
	case op == opNop:
		return 0, 0, true
	case op == opLocalGet, op == opGlobalGet, between(opI32Const, opF64Const):
		return 0, 1, true
	case op == opLocalSet, op == opGlobalSet, op == opDrop:
		return 1, 0, true
	case op == opSelect:
		return 3, 1, true
	case between(opFirstStore, opLastStore):
		return 2, 0, true
	case between(0x46, 0x4f), between(0x51, 0x66): // comparisons
		return 2, 1, true
	case between(0x6a, 0x78), between(0x7c, 0x8a), between(0x92, 0x98), between(0xa0, 0xa6): // of i32, i64, f32 and f64
		return 2, 1, true
	case op == opLocalTee, between(opFirstLoad, opLastStore), between(opFirstNumeric, opLastNumeric):
		return 1, 1, true
	}
	return 0, 0, false
}
