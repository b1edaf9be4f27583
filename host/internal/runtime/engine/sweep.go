package engine

import (
	"cmp"
	"hash/maphash"
	"math"
	"slices"

	"github.com/brume-edge/brume/host/internal/state/store"
)

// This file goes through dedupe's stored ids, a few for each record. It deletes those that are too old, and makes a new
// filter of the others. An old id counts for nothing meanwhile, so when it goes changes no result.

const (
	// sweepRate is how many ids are visited for each record. So the store holds about a third more than it must.
	sweepRate = 2
	// minSweep is the least number of ids that are visited at once.
	minSweep = 64
)

// An idFilter is a Bloom filter that counts its ids.
type idFilter struct {
	filter
	ids int
	// largest says that the cache has no room for a larger one.
	largest bool
}

// With idsPerWord in a filter, one new id in two hundred is looked up in vain. A filter is made for idFilterGrowth
// times the ids that there are, within 1/idFilterShare of the cache.
const idsPerWord, idFilterGrowth, idFilterShare, minIDFilter = 4, 8, 8, 1 << 10

func newIDFilter(ids int, cache int64) *idFilter {
	words, most := max(int64(ids)*idFilterGrowth/idsPerWord, minIDFilter), min(cache/idFilterShare, maxFilter)/8+1
	return &idFilter{filter: make(filter, min(words, most)), largest: words >= most}
}

// note does nothing for a nil filter.
func (f *idFilter) note(hash uint64) {
	if f != nil {
		f.add(hash)
		f.ids++
	}
}

// crowded reports whether a new filter would be better.
func (f *idFilter) crowded() bool { return f == nil || f.ids > idsPerWord*len(f.filter) && !f.largest }

// forget sweeps on, as far as a batch of so many records has earned.
func (d *dedupe) forget(records int) error {
	if d.earned += sweepRate * records; d.earned < minSweep {
		return nil
	}
	limit := d.earned
	d.earned = 0
	if err := d.dropOrder(limit); err != nil {
		return err
	}
	s := &d.known
	if s.coming == nil {
		if d.age < d.life && !s.known.crowded() {
			return nil
		}
		s.coming = newIDFilter(d.held(), d.cache)
		for _, set := range []changeSet{s.open, s.committing} { // These may reach the store behind the sweep.
			for _, c := range set.changes {
				if c.Value != nil {
					s.coming.note(maphash.Bytes(s.seed, c.Key))
				}
			}
		}
	}
	done, err := d.sweep(limit, d.life)
	if done {
		s.known, s.coming = s.coming, nil
	}
	return err
}

// held is about how many ids there are, or 0 if that is not known.
func (d *dedupe) held() int {
	if d.known.known == nil {
		return 0
	}
	return d.known.known.ids
}

// sweep visits up to limit ids, and deletes those of an age of life or more. It reports whether it has seen the last.
func (d *dedupe) sweep(limit int, life int64) (done bool, err error) {
	s, rest := &d.known, store.Prefix(d.ids)
	if rest.From = d.swept; d.swept == nil {
		rest.From = append(d.ids, 0) // The clock comes first.
	}
	var malformed error
	d.swept = nil
	err = s.store.Scan(rest, func(key, value []byte) bool {
		if limit--; limit < 0 {
			d.swept = slices.Clone(key)
			return false
		}
		var first Seen
		first, malformed = ParseSeen(value)
		switch hash := maphash.Bytes(s.seed, key); {
		case malformed != nil:
			return false
		case d.age-first.Age < life:
			s.coming.note(hash)
		case s.open.find(key, hash) == nil && s.committing.find(key, hash) == nil:
			s.set(&seenID{key: s.copies.copy(key), hash: hash}, nil)
		}
		return true
	})
	err = cmp.Or(err, malformed)
	return d.swept == nil && err == nil, err
}

// purgeStep is the least number of ids that a step deletes after the dedupe option has been removed.
const purgeStep = 1024

// purge deletes ids of any age, and once none is left, the clock that they age by.
func (d *dedupe) purge(records int) (err error) {
	if d.purged {
		return nil
	}
	limit := max(sweepRate*records, purgeStep)
	if err := d.dropOrder(limit); err != nil || !d.orderDropped {
		return err
	}
	if d.purged, err = d.sweep(limit, math.MinInt64); d.purged {
		d.known.set(new(d.known.id(d.ids)), nil)
	}
	return err
}

// dropOrder deletes up to limit entries of the index that version 1 kept.
func (d *dedupe) dropOrder(limit int) error {
	if d.orderDropped {
		return nil
	}
	taken, err := d.draft.Take(d.order, store.Prefix(d.order).To, limit)
	d.orderDropped = len(taken) == 0
	return err
}
