package lsm

import (
	"bytes"
	"slices"
)

// fanIn is how many tables of like size are merged into one. More would write less, and make reads slower.
const fanIn = 4

// A family is the plan of a flush for one family of keys.
type family struct {
	name string
	keys Range
	// Of its tables, the drained hold nothing that is still wanted, the merged are written again with the runs,
	// and the kept stay.
	drained, merged, kept []*table
}

// families plans the flush for each family that the runs change.
func (f *flush) families() (families []*family, err error) {
	for rest := (Range{}); ; {
		var first []byte
		_ = merge(f.runs, nil, rest, func(c Change) bool { // With no tables it cannot fail.
			first = c.Key
			return false
		})
		if first == nil {
			return families, nil
		}
		prefix, queue := f.db.Family(first)
		fam := &family{name: string(prefix), keys: Prefix(prefix)}
		for _, t := range f.tables {
			if t.family == fam.name {
				fam.kept = append(fam.kept, t)
			}
		}
		if queue {
			if err := fam.drain(f.runs); err != nil {
				return nil, err
			}
		}
		fam.pick(f.runs, queue, f.db.Buffer)
		if families, rest.From = append(families, fam), fam.keys.To; rest.From == nil {
			return families, nil
		}
	}
}

// drain finds the oldest tables of a queue that lie wholly before its head.
func (fam *family) drain(runs []run) error {
	var head []byte
	err := merge(runs, fam.kept, fam.keys, func(c Change) bool {
		if c.Value != nil {
			head = c.Key
		}
		return head == nil
	})
	// A table's removals are of use only while an older one stays.
	var kept []*table
	for _, t := range fam.kept {
		hides := slices.ContainsFunc(kept, func(old *table) bool {
			return old.overlaps(Range{From: t.first, To: head})
		})
		if (head == nil || bytes.Compare(t.last, head) < 0) && !hides {
			fam.drained = append(fam.drained, t)
		} else {
			kept = append(kept, t)
		}
	}
	fam.kept = kept
	return err
}

// pick chooses the newest tables to merge: the small ones, and those that together are fanIn of a size.
// Where half of all changes are removed by the others, it merges them all to give the space back.
func (fam *family) pick(runs []run, queue bool, buffer int64) {
	var size, changes, removals int64
	for _, r := range runs {
		for _, c := range r.within(fam.keys) {
			if size, changes = size+int64(len(c.Key)+len(c.Value)), changes+1; c.Value == nil {
				removals++
			}
		}
	}
	size /= 3 // It will be compressed about so.
	var total int64
	for _, t := range fam.kept {
		total += t.size
	}
	from := len(fam.kept)
	for i, t := range slices.Backward(fam.kept) {
		// Merging a queue's tables drops nothing, and is only to keep their number within a few hundred.
		if queue && t.size >= max(buffer/2, total/256) {
			break
		}
		if t.size*(fanIn-1) <= size || t.size < buffer/128 && from == i+1 {
			from = i
		}
		size, changes, removals = size+t.size, changes+t.changes, removals+t.removals
	}
	if !queue && 3*removals >= changes {
		from = 0
	}
	fam.kept, fam.merged = fam.kept[:from], fam.kept[from:]
}

// Prefix returns the range of the keys that start with prefix.
func Prefix(prefix []byte) Range {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] != 0xff {
			return Range{From: prefix, To: append(prefix[:i:i], prefix[i]+1)}
		}
	}
	return Range{From: prefix}
}
