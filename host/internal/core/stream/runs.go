package stream

import (
	"cmp"
	"math"
	"slices"
)

// A Run is the records that one start of a pipeline made for one output.
//
// A Seq alone does not name a record: an older copy of a store, or a clone, gives the same numbers to
// other records. No copy can repeat a run's random ID, so the ID and the Seq together do.
type Run struct {
	// ID is 16 hexadecimal digits.
	ID string
	// After is the Seq that the run's first record follows.
	After uint64
}

// Runs lists runs in order, and ends with the present one. It covers the whole backlog and a few runs before it.
// The records ahead of the first, such as those stored before there were runs, have the run "".
type Runs []Run

// Index returns the place of the run that made a record, or -1 for the run "".
func (r Runs) Index(seq uint64) int {
	i, _ := slices.BinarySearchFunc(r, seq, func(run Run, seq uint64) int { return cmp.Compare(run.After, seq) })
	return i - 1
}

// Of returns the ID of the run that made a record.
func (r Runs) Of(seq uint64) string {
	if i := r.Index(seq); i >= 0 {
		return r[i].ID
	}
	return ""
}

// End returns the highest Seq that a run can have in this store: 0 if it is unknown, and no limit for the present one.
// Another copy of the store may have taken the same run further.
func (r Runs) End(id string) uint64 {
	switch i := slices.IndexFunc(r, func(run Run) bool { return run.ID == id }); {
	case i < 0 && id != "":
		return 0
	case i == len(r)-1:
		return math.MaxUint64
	default:
		return r[i+1].After
	}
}
