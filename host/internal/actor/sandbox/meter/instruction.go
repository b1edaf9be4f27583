package meter

const (
	typeI32       = 0x7f
	typeV128      = 0x7b
	typeFuncref   = 0x70
	typeExternref = 0x6f
	typeFunc      = 0x60
	typeEmpty     = 0x40
)

const (
	opUnreachable   = 0x00
	opNop           = 0x01
	opBlock         = 0x02
	opLoop          = 0x03
	opIf            = 0x04
	opElse          = 0x05
	opEnd           = 0x0b
	opBr            = 0x0c
	opBrIf          = 0x0d
	opBrTable       = 0x0e
	opReturn        = 0x0f
	opCall          = 0x10
	opCallIndirect  = 0x11
	opDrop          = 0x1a
	opSelect        = 0x1b
	opSelectTyped   = 0x1c
	opLocalGet      = 0x20
	opLocalSet      = 0x21
	opLocalTee      = 0x22
	opGlobalGet     = 0x23
	opGlobalSet     = 0x24
	opTableGet      = 0x25
	opTableSet      = 0x26
	opFirstLoad     = 0x28
	opI32Load8U     = 0x2d
	opFirstStore    = 0x36
	opLastStore     = 0x3e
	opMemorySize    = 0x3f
	opMemoryGrow    = 0x40
	opI32Const      = 0x41
	opI64Const      = 0x42
	opF32Const      = 0x43
	opF64Const      = 0x44
	opFirstNumeric  = 0x45
	opI32Eqz        = 0x45
	opI32LtS        = 0x48
	opI32Sub        = 0x6b
	opI32ShrU       = 0x76
	opI64Add        = 0x7c
	opI32WrapI64    = 0xa7
	opI64ExtendI32U = 0xad
	opLastNumeric   = 0xc4
	opRefNull       = 0xd0
	opRefIsNull     = 0xd1
	opRefFunc       = 0xd2
	opMisc          = 0xfc
	opVector        = 0xfd
)

// An instruction is one of WebAssembly 2.0, decoded as far as the meter needs.
type instruction struct {
	raw []byte
	// arg is its label, local, function, offset in memory or i32 constant.
	arg uint32
	op  byte
	// bulk marks one whose work grows with a length on top of the stack.
	bulk bool
}

// indexed returns an instruction that takes a label or a local.
func indexed(op byte, index uint32) instruction {
	return instruction{op: op, arg: index, raw: appendU32([]byte{op}, index)}
}

// constant returns an i32.const.
func constant(value uint32) instruction {
	raw := []byte{opI32Const}
	n := int32(value)
	for ; n < -64 || n >= 64; n >>= 7 {
		raw = append(raw, byte(n)|0x80)
	}
	return instruction{op: opI32Const, arg: value, raw: append(raw, byte(n)&0x7f)}
}

// labels returns those of a br_table, with the default last.
func (in instruction) labels() []uint32 {
	r := &reader{rest: in.raw[1:]}
	labels := make([]uint32, r.count()+1)
	for i := range labels {
		labels[i] = r.u32()
	}
	return labels
}

// isPlain reports whether in is a block or loop with no parameters or results.
func (in instruction) isPlain(op byte) bool {
	return in.op == op && len(in.raw) == 2 && in.raw[1] == typeEmpty
}

// instruction reads one in a function with so many locals. It checks the indices
// of every space that the meter adds to, so that a guest can't name the additions.
func (m *module) instruction(r *reader, locals uint32) instruction {
	start := r.rest
	in := instruction{op: r.byte()}
	switch in.op {
	case opUnreachable, opNop, opElse, opEnd, opReturn, opDrop, opSelect, opRefIsNull:
	case opBlock, opLoop, opIf:
		m.blockType(r)
	case opBr, opBrIf:
		in.arg = r.index("label", 1<<31) // room for untangle to add to it
	case opTableGet, opTableSet:
		r.u32()
	case opBrTable:
		for range r.count() + 1 {
			r.u32()
		}
	case opCall, opRefFunc:
		in.arg = r.index("function", uint32(len(m.functions)))
	case opCallIndirect:
		r.index("type", uint32(len(m.types)))
		r.u32()
	case opSelectTyped:
		r.expect(1, "number of types")
		r.valueType()
	case opLocalGet, opLocalSet, opLocalTee:
		in.arg = r.index("local", locals)
	case opGlobalGet, opGlobalSet:
		r.index("global", m.globals)
	case opMemorySize, opMemoryGrow:
		r.expect(0, "memory")
	case opI32Const:
		in.arg = uint32(r.s33())
	case opI64Const:
		r.leb(10)
	case opF32Const:
		r.take(4)
	case opF64Const:
		r.take(8)
	case opRefNull:
		r.valueType()
	case opMisc:
		in.bulk = r.misc()
	case opVector:
		r.vector()
	default:
		if opFirstLoad <= in.op && in.op <= opLastStore {
			in.arg = r.memoryArgument()
		} else if in.op < opFirstNumeric || in.op > opLastNumeric {
			r.unknown("instruction", uint32(in.op))
		}
	}
	in.raw = r.since(start)
	return in
}

// emit appends an instruction, with its function index moved to make room for the meter's import.
func (m *module) emit(out []byte, in instruction) []byte {
	if in.op == opCall || in.op == opRefFunc {
		return appendU32(append(out, in.op), m.moved(in.arg))
	}
	return append(out, in.raw...)
}

func (m *module) blockType(r *reader) {
	if r.more() && r.rest[0]&0xc0 == 0x40 { // one negative byte
		if t := r.byte(); t != typeEmpty && !isValueType(t) {
			r.unknown("type", uint32(t))
		}
	} else if t := r.s33(); t < 0 || t >= int64(len(m.types)) {
		r.fail(errBlockType)
	}
}

func (r *reader) expect(want byte, what string) {
	if got := r.byte(); got != want {
		r.unknown(what, uint32(got))
	}
}

func (r *reader) memoryArgument() (offset uint32) {
	if align := r.u32(); align > 4 {
		r.unknown("alignment", align)
	}
	return r.u32()
}

// misc reads the rest of an instruction with the prefix opMisc.
func (r *reader) misc() (bulk bool) {
	switch op := r.u32(); op {
	case 0, 1, 2, 3, 4, 5, 6, 7: // saturating conversions
	case 9, 13, 16: // data.drop, elem.drop, table.size
		r.u32()
	case 8: // memory.init
		r.u32()
		r.expect(0, "memory")
		return true
	case 10: // memory.copy
		r.expect(0, "memory")
		r.expect(0, "memory")
		return true
	case 11: // memory.fill
		r.expect(0, "memory")
		return true
	case 12, 14: // table.init, table.copy
		r.u32()
		r.u32()
		return true
	case 15, 17: // table.grow, table.fill
		r.u32()
		return true
	default:
		r.unknown("instruction 0xfc", op)
	}
	return false
}

// vector reads the rest of an instruction with the prefix opVector.
func (r *reader) vector() {
	start := r.rest
	op := r.u32()
	// wazero reads one byte here and takes a second, 1, for a nop. It would see
	// other instructions in a padded number than the meter does.
	if op > 0xff || len(r.since(start)) != 1+int(op>>7) {
		r.unknown("instruction 0xfd", op)
	}
	switch {
	case op <= 11, op == 92, op == 93: // loads and stores
		r.memoryArgument()
	case op == 12, op == 13: // v128.const, i8x16.shuffle
		r.take(16)
	case 21 <= op && op <= 34: // extract or replace a lane
		r.byte()
	case 84 <= op && op <= 91: // load or store a lane
		r.memoryArgument()
		r.byte()
	}
}
