package lsm

import (
	"bytes"
	"slices"
	"sort"
)

// A search asks each run and table in turn for the keys that are still missing. It asks in the order of
// the keys, so that no block is read twice.
type search struct {
	keys  [][]byte
	found func(i int, value []byte) error
	// missing has the places of those keys.
	missing []int32
	// probes has, by a key's place, what is known of it in the present table.
	probes []probe
}

type probe struct {
	filter filter
	hash   uint64
	passed bool
}

func (v view) getAll(keys [][]byte, found func(i int, value []byte) error) error {
	s := search{keys: keys, found: found, missing: sorted(keys)}
	for _, r := range slices.Backward(v.runs) {
		from, to := s.between(r[0].Key, r[len(r)-1].Key)
		if err := s.ask(from, to, func(i int32) (Change, bool, error) {
			// Neighbouring keys mostly fall into one gap of the run, and then need no search.
			if bytes.Compare(keys[i], r[0].Key) > 0 {
				at, _ := r.search(keys[i])
				r = r[at:]
			}
			return r[0], bytes.Equal(keys[i], r[0].Key), nil
		}); err != nil {
			return err
		}
	}
	for _, t := range slices.Backward(v.tables) {
		if err := s.askTable(t); err != nil {
			return err
		}
	}
	return nil
}

// between returns the part of missing that is from first to last.
func (s *search) between(first, last []byte) (from, to int) {
	from = sort.Search(len(s.missing), func(i int) bool { return bytes.Compare(s.keys[s.missing[i]], first) >= 0 })
	to = sort.Search(len(s.missing), func(i int) bool { return bytes.Compare(s.keys[s.missing[i]], last) > 0 })
	return from, to
}

// ask takes out of a part of missing the keys to which find has a change.
func (s *search) ask(from, to int, find func(i int32) (Change, bool, error)) error {
	kept := from
	for _, i := range s.missing[from:to] {
		c, ok, err := find(i)
		if !ok {
			s.missing[kept], kept = i, kept+1
		} else if c.Value != nil {
			err = s.found(int(i), c.Value)
		}
		if err != nil {
			return err
		}
	}
	s.missing = slices.Delete(s.missing, kept, to)
	return nil
}

func (s *search) askTable(t *table) error {
	from, to := s.between(t.first, t.last)
	if from == to {
		return nil
	}
	if s.probes == nil {
		s.probes = make([]probe, len(s.keys))
		for _, i := range s.missing {
			s.probes[i].hash = hashKey(s.keys[i])
		}
	}
	f := finder{table: t}
	for _, i := range s.missing[from:to] {
		if err := f.enter(s.keys[i]); err != nil {
			return err
		}
		s.probes[i].filter = f.filter
	}
	// Each probe misses the processor's cache. In a loop of their own, those misses overlap.
	for _, i := range s.missing[from:to] {
		p := &s.probes[i]
		p.passed = p.filter.mayHave(p.hash)
	}
	f = finder{table: t}
	return s.ask(from, to, func(i int32) (Change, bool, error) {
		if !s.probes[i].passed {
			return Change{}, false, nil
		}
		return f.find(s.keys[i])
	})
}
