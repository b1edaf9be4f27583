package lsm

import (
	"slices"
	"sync/atomic"
)

// A view is the whole map as one commit left it. Its tables stay open until it is released.
type view struct {
	// runs are the commits that the tables lack. The oldest is first, here and among the tables.
	runs []run
	*tableSet
}

// A tableSet is the tables of one manifest.
type tableSet struct {
	tables []*table
	users  atomic.Int32
}

func newTableSet(tables []*table) *tableSet {
	for _, t := range tables {
		t.users.Add(1)
	}
	set := &tableSet{tables: tables}
	set.users.Store(1)
	return set
}

func (s *tableSet) release() {
	if s.users.Add(-1) > 0 {
		return
	}
	for _, t := range s.tables {
		if t.users.Add(-1) == 0 {
			t.close()
		}
	}
}

func (v view) get(key []byte) ([]byte, error) {
	for _, r := range slices.Backward(v.runs) {
		if i, found := r.search(key); found {
			return r[i].Value, nil
		}
	}
	for _, t := range slices.Backward(v.tables) {
		if !t.spans(key) {
			continue
		}
		f := finder{table: t}
		if c, found, err := f.find(key); found || err != nil {
			return c.Value, err
		}
	}
	return nil, nil
}
