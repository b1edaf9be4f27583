package meter

import "slices"

// untangle turns a function's dispatch, if it has one, into ordinary blocks and
// loops that do the same. A jump forwards becomes a plain branch, and one
// backwards a turn of a loop around only the segments between. That leaves few
// countdowns and fewer indirect branches, and lets wazero keep locals in registers.
//
// Go also enters loops in the middle, so each keeps a small table at its head.
// The spare local says where to go: it holds a value of pc, or 0 for the first segment.
func (f *function) untangle() {
	code, spare := f.code, f.locals
	at := slices.IndexFunc(code, func(in instruction) bool { return in.op == opLoop })
	if at < 0 {
		return
	}
	d := readDispatch(code[at:])
	if d == nil {
		return
	}
	u := untangler{
		dispatch: d, spare: spare, blockOf: make([]int, len(d.segments)), loopOf: make([]int, len(d.segments)),
	}
	u.out = append(f.previous[:0], code[:at]...)
	u.open(blockStart)
	u.add(indexed(opLocalGet, d.pc), indexed(opLocalSet, spare))
	u.region(0, len(d.segments)-1, false)
	u.close()
	f.code, f.previous = append(u.out, code[at+d.length:]...), code
}

type untangler struct {
	*dispatch
	spare uint32
	out   []instruction
	// depth counts the blocks that are open, from the one that replaces the dispatch's loop.
	depth int
	// blockOf has, for each segment ahead, the depth of the block whose end leads to it or to a loop around it.
	// loopOf has the depth of the loop that a segment begins.
	blockOf, loopOf []int
}

var (
	blockStart = instruction{op: opBlock, raw: []byte{opBlock, typeEmpty}}
	loopStart  = instruction{op: opLoop, raw: []byte{opLoop, typeEmpty}}
	blockEnd   = instruction{op: opEnd, raw: []byte{opEnd}}
	isZero     = instruction{op: opI32Eqz, raw: []byte{opI32Eqz}}
	subtract   = instruction{op: opI32Sub, raw: []byte{opI32Sub}}
)

func (u *untangler) add(code ...instruction) { u.out = append(u.out, code...) }

func (u *untangler) open(start instruction) {
	u.add(start)
	u.depth++
}

func (u *untangler) close() {
	u.add(blockEnd)
	u.depth--
}

// region emits the segments from first to last, which are a loop's or the whole dispatch's.
func (u *untangler) region(first, last int, inLoop bool) {
	// A part is one segment, or a loop of them.
	type part struct {
		first, last int
		loop        bool
	}
	var parts []part
	for s := first; s <= last; s = parts[len(parts)-1].last + 1 {
		if u.loopEnd[s] < 0 || inLoop && s == first {
			parts = append(parts, part{s, s, false})
		} else {
			parts = append(parts, part{s, u.loopEnd[s], true})
		}
	}
	for _, p := range slices.Backward(parts) {
		u.open(blockStart)
		for s := p.first; s <= p.last; s++ {
			u.blockOf[s] = u.depth
		}
	}
	u.head(first, last)
	for i, p := range parts {
		if p.loop && i > 0 { // the part before falls into it
			u.add(constant(0), indexed(opLocalSet, u.spare))
		}
		u.close()
		if !p.loop {
			u.segment(p.first)
			continue
		}
		u.open(loopStart)
		u.loopOf[p.first] = u.depth
		u.region(p.first, p.last, true)
		u.close()
	}
}

// head emits the branch to the part that the spare local names.
func (u *untangler) head(first, last int) {
	if first == last {
		return
	}
	u.add(indexed(opLocalGet, u.spare), isZero, indexed(opBrIf, 0))
	from, _ := slices.BinarySearch(u.table, uint32(first))
	to, _ := slices.BinarySearch(u.table, uint32(last+1))
	if from == to {
		return
	}
	table := appendU32([]byte{opBrTable}, uint32(to-from-1))
	for _, s := range u.table[from:to] {
		table = appendU32(table, uint32(u.depth-u.blockOf[s]))
	}
	u.add(indexed(opLocalGet, u.spare), constant(uint32(from)), subtract, instruction{op: opBrTable, raw: table})
}

func (u *untangler) segment(s int) {
	code, base := u.segments[s], u.depth
	for i, in := range code {
		within := uint32(u.depth - base)
		loop := u.loopLabel(s, within)
		switch {
		case in.op == opBlock || in.op == opLoop || in.op == opIf:
			u.depth++
		case in.op == opEnd:
			u.depth--
		case in.op == opBr && in.arg == loop:
			in = u.jump(s, code[i-2].arg)
		case (in.op == opBr || in.op == opBrIf) && in.arg > loop:
			in = indexed(in.op, in.arg-loop+uint32(u.depth-1))
		}
		u.out = append(u.out, in)
	}
}

// jump sets the spare local for a jump from segment s, and returns the branch.
func (u *untangler) jump(s int, pc uint32) instruction {
	target := u.target(pc)
	depth := u.blockOf[target]
	if target <= s {
		depth, pc = u.loopOf[target], 0
	} else if u.blockOf[target-1] != depth { // it is the first segment of its part
		pc = 0
	}
	u.add(constant(pc), indexed(opLocalSet, u.spare))
	return indexed(opBr, uint32(u.depth-depth))
}
