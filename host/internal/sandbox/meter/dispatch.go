package meter

// A dispatch is a loop that begins by branching on a local. Go's compiler puts
// one around each function, and makes every jump in it a turn of that loop:
//
//	loop
//	  block block block
//	    local.get $next  br_table 0 1 2
//	  end
//	    i32.const 2  local.set $next  br 2   ;; goto 2
//	  end
//	    ...
//	  end                                    ;; 2
//	end
//
// A jump forwards can leave for its block directly. That skips the countdown,
// which only a jump backwards needs, and the indirect branch as well.
type dispatch struct {
	local uint32
	// blocks is the number of them between the loop and the br_table.
	blocks int
	// labels is the br_table's, with the default last.
	labels []uint32
}

// findDispatch returns the dispatch at the loop that is instruction i, or nil.
func (f *function) findDispatch(i int) *dispatch {
	if !f.code[i].isPlain(opLoop) {
		return nil
	}
	// A body ends with opEnd, which stops each of these steps.
	next := i + 1
	for f.code[next].isPlain(opBlock) {
		next++
	}
	if f.code[next].op != opLocalGet || f.code[next+1].op != opBrTable {
		return nil
	}
	d := &dispatch{local: f.code[next].arg, blocks: next - i - 1}
	r := &reader{rest: f.code[next+1].raw[1:]}
	for range r.count() + 1 {
		d.labels = append(d.labels, r.u32())
	}
	return d
}

// shortcut returns the br that is instruction i, aimed past a dispatch if it can be.
func (f *function) shortcut(i int) instruction {
	br := f.code[i]
	if i < 2 || br.arg >= uint32(len(f.blocks)) {
		return br
	}
	depth := len(f.blocks) - 1 - int(br.arg)
	loop, constant, set := f.blocks[depth], f.code[i-2], f.code[i-1]
	d := loop.dispatch
	if d == nil || constant.op != opI32Const || set.op != opLocalSet || set.arg != d.local {
		return br
	}
	label := d.labels[min(constant.arg, uint32(len(d.labels)-1))]
	if label >= uint32(d.blocks) {
		return br
	}
	inward := d.blocks - int(label)
	if depth+inward >= len(f.blocks) || f.blocks[depth+inward].start != loop.start+inward {
		return br // that block has ended: the jump goes backwards
	}
	br.arg -= uint32(inward)
	br.raw = appendU32([]byte{opBr}, br.arg)
	return br
}
