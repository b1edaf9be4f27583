package lsm

import (
	"bytes"
	"slices"
	"sort"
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

// getAll asks each run and table in turn for the keys that are still missing. It asks in the order of
// the keys, so that no block is read twice.
func (v view) getAll(keys [][]byte, found func(i int, value []byte) error) (err error) {
	missing := sorted(keys)
	ask := func(first, last []byte, find func(key []byte) (Change, bool, error)) {
		from := sort.Search(len(missing), func(i int) bool { return bytes.Compare(keys[missing[i]], first) >= 0 })
		to := sort.Search(len(missing), func(i int) bool { return bytes.Compare(keys[missing[i]], last) > 0 })
		kept := from
		for _, i := range missing[from:to] {
			if err != nil {
				return
			}
			var c Change
			var ok bool
			if c, ok, err = find(keys[i]); !ok {
				missing[kept], kept = i, kept+1
			} else if c.Value != nil {
				err = found(int(i), c.Value)
			}
		}
		missing = slices.Delete(missing, kept, to)
	}
	for _, r := range slices.Backward(v.runs) {
		ask(r[0].Key, r[len(r)-1].Key, func(key []byte) (Change, bool, error) {
			i, ok := r.search(key)
			return r[min(i, len(r)-1)], ok, nil
		})
	}
	for _, t := range slices.Backward(v.tables) {
		f := finder{table: t}
		ask(t.first, t.last, f.find)
	}
	return err
}
