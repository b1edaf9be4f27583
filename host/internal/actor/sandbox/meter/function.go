package meter

import (
	"errors"
	"fmt"
)

const (
	// smallLeaf is the most instructions in a function that calls nothing and
	// needs no countdown at its entry, since callCost pays for it.
	smallLeaf = 128
	callCost  = 32
	// smallBulk is the longest constant length that is paid for with the code around it.
	smallBulk = 1024
	bulkShift = 2
	// slotCost is the stack that wazero may give to one value. It never reuses a slot.
	slotCost = 8
	// maxCost fits in four bytes of signed LEB128.
	maxCost = 1<<27 - 1
)

// A function is one body being rewritten.
type function struct {
	*module
	code     []instruction
	previous []instruction // spare memory for untangle and shareChecks
	out      []byte
	blocks   []block
	// locals is the number of the guest's locals, and so the index of the meter's scratch local.
	locals uint32
	// work, sets and slots count the fuel for the code so far, its writes to
	// locals, and the values that it may keep on the native stack.
	work, sets, slots uint64
	calls             bool
}

// A block is a block, loop or if that is still open.
type block struct {
	work, sets uint64 // the function's counts at its start
	costAt     int    // for a loop, where in function.out its cost goes
}

func (m *module) codeSection(r *reader) []byte {
	n := r.count()
	if r.err == nil && n != uint32(len(m.functions))-m.imports {
		r.fail(errors.New("it has another length than the function section"))
	}
	if r.err != nil {
		return nil
	}
	out := appendU32(make([]byte, 0, len(r.rest)+len(r.rest)/8), n)
	var f function
	for i := m.imports; i < m.imports+n && r.err == nil; i++ {
		f = function{module: m, code: f.code[:0], previous: f.previous, out: f.out[:0], blocks: f.blocks[:0]}
		body := &reader{rest: r.sized()}
		f.readLocals(body, m.types[m.functions[i]].params)
		f.readCode(body)
		if err := m.note(body.err); err != nil {
			r.fail(fmt.Errorf("function %d: %w", i, err))
		} else if m.unknown == nil {
			f.rewrite()
			out = appendSized(out, f.out)
		}
	}
	return out
}

// readLocals copies the declarations, and adds the meter's.
func (f *function) readLocals(r *reader, params uint32) {
	groups, total := r.count(), uint64(params)
	start := r.rest
	for range groups {
		total += uint64(r.u32())
		r.valueType()
	}
	if total > maxLocals || uint64(f.module.locals)+total > maxTotalLocals {
		r.rest, r.err = nil, fmt.Errorf("it has too many locals: the limit is %d, and %d in a module",
			maxLocals, maxTotalLocals)
		return
	}
	f.locals = uint32(total)
	f.module.locals += f.locals
	f.out = append(append(appendU32(f.out, groups+1), r.since(start)...), 1, typeI32)
}

func (f *function) readCode(r *reader) {
	for depth := 1; depth > 0 && r.err == nil; {
		in := f.instruction(r, f.locals)
		switch in.op {
		case opBlock, opLoop, opIf:
			depth++
		case opEnd:
			depth--
		case opCall, opCallIndirect:
			f.calls = true
		}
		f.code = append(f.code, in)
	}
	if r.more() {
		r.fail(errors.New("it goes on after its end"))
	}
}

func (f *function) rewrite() {
	f.untangle()
	f.shareChecks()
	entryCostAt := 0
	if f.calls || len(f.code)+int(f.locals) > smallLeaf {
		entryCostAt = f.countdown()
	}
	f.blocks = append(f.blocks, block{})
	for i, in := range f.code {
		f.work++
		if in.bulk {
			f.chargeBulk(i)
		}
		f.out = f.emit(f.out, in)
		f.account(in)
	}
	if entryCostAt != 0 {
		if f.calls { // only a function that calls can recurse
			f.work += slotCost * (f.slots + uint64(f.locals))
		}
		f.setCost(entryCostAt, f.work+uint64(f.locals))
	}
}

// account follows the blocks and counts after an instruction has been copied.
func (f *function) account(in instruction) {
	switch in.op {
	case opBlock, opIf:
		f.blocks = append(f.blocks, block{sets: f.sets})
	case opLoop:
		f.blocks = append(f.blocks, block{work: f.work, sets: f.sets, costAt: f.countdown()})
	case opEnd:
		b := f.blocks[len(f.blocks)-1]
		f.blocks = f.blocks[:len(f.blocks)-1]
		if b.costAt != 0 {
			f.setCost(b.costAt, f.work-b.work)
		}
		// Where paths meet, each local that was written on the way becomes a new value.
		f.slots += min(f.sets-b.sets, uint64(f.locals)) + uint64(f.maxResults)
	case opLocalSet, opLocalTee:
		f.sets++
	case opCall, opCallIndirect:
		f.work += callCost
		f.slots += uint64(f.maxResults)
	case opLocalGet, opI32Const, opI64Const, opGlobalSet, opBr, opBrIf, opReturn, opDrop:
	default:
		f.slots++
	}
}

// countdown emits code that spends a fixed cost, and returns where setCost must put it.
func (f *function) countdown() (costAt int) {
	f.out = append(appendU32(append(f.out, opGlobalGet), f.globals), opI32Const, 0, 0, 0, 0)
	costAt = len(f.out) - 4
	f.spend()
	return costAt
}

func (f *function) setCost(at int, cost uint64) {
	cost = min(cost, maxCost)
	copy(f.out[at:], []byte{byte(cost) | 0x80, byte(cost>>7) | 0x80, byte(cost>>14) | 0x80, byte(cost >> 21)})
}

// chargeBulk pays for the length that instruction i is about to take.
func (f *function) chargeBulk(i int) {
	if i > 0 && f.code[i-1].op == opI32Const && f.code[i-1].arg <= smallBulk {
		f.work += uint64(f.code[i-1].arg >> bulkShift)
		return
	}
	f.out = appendU32(append(f.out, opLocalTee), f.locals)
	f.out = appendU32(append(f.out, opGlobalGet), f.globals)
	f.out = append(appendU32(append(f.out, opLocalGet), f.locals), opI32Const, bulkShift, opI32ShrU)
	f.spend()
}

// spend emits code that takes the fuel and a cost from the stack:
//
//	if fuel -= cost; fuel < 0 { fuel = refuel() }
func (f *function) spend() {
	out := appendU32(append(f.out, opI32Sub, opGlobalSet), f.globals)
	out = append(appendU32(append(out, opGlobalGet), f.globals), opI32Const, 0, opI32LtS, opIf, typeEmpty)
	out = appendU32(append(out, opCall), f.imports)
	f.out = append(appendU32(append(out, opGlobalSet), f.globals), opEnd)
}
