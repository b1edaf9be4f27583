package meter

import "slices"

// A dispatch is the loop with which Go's compiler stands in for goto. It holds
// all of a function, cut into segments, and every jump is a turn of it:
//
//	loop
//	  block block block
//	    local.get $pc  br_table 0 1 2
//	  end  ...  i32.const 2  local.set $pc  br 2   ;; segment 0, with a jump to 2
//	  end  ...                                     ;; segment 1
//	  end  ...                                     ;; segment 2
//	end
//
// Metered as it stands, each jump would pay for a countdown. See untangle.
type dispatch struct {
	pc uint32 // the local
	// table has the segment for each value of pc, in ascending order. The last is for all greater values too.
	table    []uint32
	segments [][]instruction
	// loopEnd has, for each segment, the last one of the loop that it begins, or -1.
	loopEnd []int
	// length is the number of instructions in the whole.
	length int
}

// maxNesting bounds the loops within loops that a dispatch may become, since each repeats a part of its table.
const maxNesting = 16

// readDispatch returns the dispatch that code begins with, or nil if it has any other shape.
func readDispatch(code []instruction) *dispatch {
	if !code[0].isPlain(opLoop) {
		return nil
	}
	// A body ends with opEnd, which stops each of these steps.
	blocks := 0
	for code[1+blocks].isPlain(opBlock) {
		blocks++
	}
	head := code[1+blocks:]
	if head[0].op != opLocalGet || head[1].op != opBrTable || head[2].op != opEnd {
		return nil
	}
	d := &dispatch{
		pc: head[0].arg, table: head[1].labels(), loopEnd: slices.Repeat([]int{-1}, blocks), length: blocks + 4,
	}
	if !slices.IsSorted(d.table) || d.table[0] != 0 || d.table[len(d.table)-1] >= uint32(blocks) {
		return nil
	}
	for range blocks {
		if !d.readSegment(code[d.length:]) {
			return nil
		}
	}
	if !d.nestLoops() {
		return nil
	}
	return d
}

// readSegment reads up to the next end of one of the dispatch's blocks. It
// reports false if the segment reaches into the dispatch other than by a jump.
func (d *dispatch) readSegment(code []instruction) bool {
	segment, depth := len(d.segments), uint32(0)
	for i, in := range code {
		loop := d.loopLabel(segment, depth)
		switch in.op {
		case opBlock, opLoop, opIf:
			depth++
		case opEnd:
			if depth == 0 {
				d.segments = append(d.segments, code[:i])
				d.length += i + 1
				return true
			}
			depth--
		case opBrTable:
			if slices.Max(in.labels()) >= depth {
				return false
			}
		case opBr, opBrIf:
			if in.arg < depth || in.arg > loop {
				continue
			}
			if in.op != opBr || in.arg != loop || i < 2 || code[i-2].op != opI32Const || code[i-1].op != opLocalSet ||
				code[i-1].arg != d.pc {
				return false
			}
			if target := d.target(code[i-2].arg); target <= segment {
				d.loopEnd[target] = segment
			}
		}
	}
	return false
}

// loopLabel returns the label of the dispatch's loop, from depth blocks within a segment.
func (d *dispatch) loopLabel(segment int, depth uint32) uint32 {
	return depth + uint32(len(d.loopEnd)-1-segment)
}

func (d *dispatch) target(pc uint32) int { return int(d.table[min(pc, uint32(len(d.table)-1))]) }

// nestLoops lengthens each loop to hold those that begin within it, and reports whether they are shallow enough.
func (d *dispatch) nestLoops() bool {
	type loop struct{ first, height int }
	var later []loop // the outermost loops so far, nearest last
	for first := len(d.loopEnd) - 1; first >= 0; first-- {
		if d.loopEnd[first] < 0 {
			continue
		}
		height := 1
		for len(later) > 0 && later[len(later)-1].first <= d.loopEnd[first] {
			inner := later[len(later)-1]
			later = later[:len(later)-1]
			d.loopEnd[first] = max(d.loopEnd[first], d.loopEnd[inner.first])
			height = max(height, inner.height+1)
		}
		if height > maxNesting {
			return false
		}
		later = append(later, loop{first, height})
	}
	return true
}
