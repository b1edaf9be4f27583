package mirror

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/brume-edge/brume/host/internal/state/store"
)

const (
	// maxStale bounds the bytes of the keys that must be sent again. Each counts as its length plus staleCost.
	maxStale  = 64 << 20
	staleCost = 48
)

// ErrOutrun says that a copy cannot catch up.
var ErrOutrun = errors.New(
	"the state changes faster than it can be sent; try again under less load, or over a faster link")

// A Source is a Store that can be copied while it takes commits, by one caller at a time.
type Source struct {
	store.Store

	mu sync.Mutex
	// progress is nil unless a copy is being made.
	*progress
}

type progress struct {
	// unread is the range that the first scan has yet to send, and scanned is set when that scan is done.
	unread  store.Range
	scanned bool
	// tally covers the present values of the keys that the scan has passed.
	tally Checksum
	// stale holds the keys that changed after the scan passed them, and whether the copy has an entry for each.
	stale     map[string]bool
	staleSize int
	failure   error
}

// Begin starts a copy from nothing.
func (s *Source) Begin() { s.set(&progress{stale: map[string]bool{}}) }

// End stops tracking changes for the copy.
func (s *Source) End() { s.set(nil) }

func (s *Source) set(p *progress) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.progress = p
}

// Commit implements store.Store. Whatever goes wrong with the copy, it fails only if the store does.
func (s *Source) Commit(changes []store.Change) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.progress == nil || s.failure != nil {
		return s.Store.Commit(changes)
	}
	s.failure = s.track(changes)
	err := s.Store.Commit(changes)
	if err != nil { // It may have been stored all the same.
		s.failure = fmt.Errorf("a commit failed: %w", err)
	}
	return err
}

// track updates the tally and the stale keys for changes that are about to be stored.
func (s *Source) track(changes []store.Change) error {
	seen := make(map[string]bool, len(changes))
	for _, c := range slices.Backward(changes) {
		key := string(c.Key)
		if seen[key] || !s.scanned && s.unread.Holds(c.Key) {
			continue
		}
		seen[key] = true
		old, err := s.Get(c.Key)
		if err != nil {
			return err
		}
		s.tally.add(-1, c.Key, old)
		s.tally.add(1, c.Key, c.Value)
		copied, known := s.stale[key]
		if !known {
			copied = old != nil
			s.stale[key], s.staleSize = copied, s.staleSize+len(key)+staleCost
		}
		if !copied && c.Value == nil { // It came and went unsent, as records in the outbox do.
			s.markSent(key)
		}
		if s.staleSize > maxStale {
			return ErrOutrun
		}
	}
	return nil
}

func (s *Source) markSent(key string) {
	delete(s.stale, key)
	s.staleSize -= len(key) + staleCost
}

// Next returns more of what the copy lacks: first every entry in turn, then those that have changed
// meanwhile. It holds up commits only while it reads one chunk.
func (s *Source) Next() (*Chunk, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p, room := new(Chunk), chunkSize
	add := func(key, value []byte) {
		p.Changes, room = append(p.Changes, store.Change{Key: key, Value: value}), room-len(key)-len(value)
	}
	switch {
	case s.failure != nil:
	case !s.scanned:
		s.scanned = true
		s.failure = s.Scan(s.unread, func(key, value []byte) bool {
			if room <= 0 {
				s.unread.From, s.scanned = bytes.Clone(key), false
				return false
			}
			s.tally.add(1, key, value)
			add(bytes.Clone(key), bytes.Clone(value))
			return true
		})
	default:
		for key := range s.stale {
			var value []byte
			if value, s.failure = s.Get([]byte(key)); s.failure != nil || room <= 0 {
				break
			}
			add([]byte(key), value)
			s.markSent(key)
		}
	}
	p.Whole, p.Checksum = s.scanned && len(s.stale) == 0, s.tally
	return p, s.failure
}

// GetAll implements store.BulkReader.
func (s *Source) GetAll(keys [][]byte, found func(int, []byte) error) error {
	return store.GetAll(s.Store, keys, found)
}
