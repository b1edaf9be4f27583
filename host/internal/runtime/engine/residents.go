package engine

import (
	"math/bits"
	"slices"

	"github.com/brume-edge/brume/host/internal/state/store"
)

// residents keeps the collections of as many keys in memory as fit in three quarters of the cache. A key starts out
// with a resident. One that has lost it, to a restart or for its size, gets it back if that is worth the read.
// Calls may use find concurrently. All else happens between calls.
type residents struct {
	cache   *cache
	draft   *store.Draft
	byScope map[string]*resident
	footprint
	// changed are those that wait for a cut, and committing those of the commit that is under way.
	changed, committing []*resident
	// misses counts the uses of the keys that have no resident.
	misses map[string]int
}

const (
	// A key's entries are loaded at its first use if they are within these bounds: one read is cheaper than several.
	smallEntries, smallBytes = 16, 8 << 10
	// Otherwise they are loaded once it has missed minMisses times, and missesPerEntry times for each of them.
	minMisses, missesPerEntry = 64, 4
	// maxMissed bounds the keys whose misses are counted.
	maxMissed = 1 << 14
)

func newResidents(c *cache, d *store.Draft) *residents {
	return &residents{cache: c, draft: d, byScope: map[string]*resident{}, misses: map[string]int{}}
}

func (s *residents) budget() int64 { return s.cache.budget / 4 * 3 }

// grow counts the change from one footprint to another.
func (s *residents) grow(from, to footprint) {
	s.size, s.dirty = s.size+to.size-from.size, s.dirty+to.dirty-from.dirty
	s.cache.size += to.size - from.size
}

func (s *residents) add(r *resident) {
	s.release(r.scope) // An empty one may still wait for its commit.
	s.byScope[r.scope] = r
	s.grow(footprint{}, r.footprint)
}

// settle notes that a call's changes to a resident stay.
func (s *residents) settle(r *resident) {
	switch {
	case r.dirty > 0 && !r.listed:
		r.listed, s.changed = true, append(s.changed, r)
	case len(r.entries)+len(r.removed) == 0:
		s.drop(r)
	}
}

// release hands a key's collections over to the draft.
func (s *residents) release(scope string) {
	if r := s.byScope[scope]; r != nil {
		r.spill(s.draft)
		s.drop(r)
	}
}

func (s *residents) drop(r *resident) {
	delete(s.byScope, r.scope)
	s.grow(r.footprint, footprint{})
	*r = resident{} // The lists may still have it.
}

// missed counts the uses of a key that has no resident. Each time that their number doubles, it tries to load one.
func (s *residents) missed(scope []byte, uses int) error {
	if uses == 0 {
		return nil
	}
	if len(s.misses) >= maxMissed {
		clear(s.misses)
	}
	before := s.misses[string(scope)]
	total := min(before+uses, 1<<30)
	if s.misses[string(scope)] = total; total < minMisses || bits.Len(uint(total)) == bits.Len(uint(before)) {
		return nil
	}
	r, err := s.load(scope, min(total/missesPerEntry, maxResident/2), s.budget()-s.size)
	if r != nil {
		delete(s.misses, r.scope)
		s.add(r)
	}
	return err
}

// find returns a key's resident. Without one, it tries to load a small one, which is then new. r may be nil.
func (s *residents) find(scope []byte, mayLoad bool) (r *resident, isNew bool) {
	if r = s.byScope[string(scope)]; r != nil || !mayLoad || s.misses[string(scope)] > 0 {
		return r, false
	}
	r, _ = s.load(scope, smallEntries, smallBytes) // If the error matters, the read through the draft meets it too.
	return r, r != nil
}

// load reads a key's entries. It returns nil if they are too many or too large.
func (s *residents) load(scope []byte, most int, size int64) (*resident, error) {
	entries, ok, err := s.draft.All(slices.Clone(scope), most, size)
	if !ok {
		return nil, err
	}
	r := newResident(scope)
	for i, c := range entries {
		_, scoped, _ := store.CutNode(c.Key)
		_, entry, _, err := ParseCollection(scoped, c.Value)
		if err != nil {
			return nil, err
		}
		r.insert(i, residentEntry{
			data: slices.Concat(c.Key, c.Value), stored: true,
			prefixSize: uint16(len(c.Key) - len(entry)), keySize: uint16(len(c.Key)),
		})
	}
	return r, nil
}

// cut appends the changes since the last cut. They must follow those of the draft, which are older.
func (s *residents) cut(changes []store.Change) []store.Change {
	waiting := s.changed[:0]
	for _, r := range s.changed {
		switch {
		case r.busy: // So this is the cut for a part of a step, and another follows.
			waiting = append(waiting, r)
		case r.listed:
			s.dirty -= r.dirty
			changes, r.listed, s.committing = r.cut(changes, s.draft), false, append(s.committing, r)
		}
	}
	clear(s.changed[len(waiting):])
	s.changed = waiting
	return changes
}

// committed says that the store holds what cut returned, and brings the residents back within their budget.
func (s *residents) committed() {
	for _, r := range s.committing {
		if r.committing {
			r.removed, r.removing, r.committing = slices.Delete(r.removed, 0, r.removing), 0, false
			if !r.busy {
				s.settle(r)
			}
		}
	}
	if s.committing = emptied(s.committing); s.size <= s.budget() {
		return
	}
	for scope, r := range s.byScope {
		if s.size <= s.budget()-s.budget()/16 {
			return
		}
		if !r.busy {
			s.release(scope)
		}
	}
}
