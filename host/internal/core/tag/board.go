// Package tag keeps the latest value of each of a machine's tags, for people to look at. No record is made from it.
package tag

import (
	"encoding/json"
	"strings"
	"sync"
)

// A Quality says how far a value can be trusted.
type Quality uint8

// The qualities. Stale is that of a last value whose source has gone away.
const (
	Good Quality = iota
	Uncertain
	Bad
	Stale
	qualities
)

func (q Quality) String() string { return [...]string{"good", "uncertain", "bad", "stale"}[q] }

// The bounds of a Board.
const (
	// MaxTags is how many it keeps. It ignores further ones.
	MaxTags = 100_000
	// MaxText is the length in bytes of the longest value or cause. A longer one is cut.
	MaxText = 200
)

// A Reading is the latest that is known of a tag.
type Reading struct {
	Name string
	// Value is JSON, and null if there is none. One that was too long is a string with its start.
	Value string
	// Time is the event time in nanoseconds, or 0 if there is none.
	Time    int64
	Quality Quality
	// Cause says why the tag failed, if it did.
	Cause string
}

// Counts has the number of tags of each Quality.
type Counts [qualities]int

// A Board holds an input's tags in the order of their first mention. The zero value is ready, and any goroutine may
// use it. Setting a known tag allocates nothing, unless its value has grown.
type Board struct {
	mu     sync.Mutex
	index  map[string]int
	tags   []entry
	counts Counts
}

type entry struct {
	name, cause string
	value       []byte
	time        int64
	quality     Quality
	cut, failed bool
}

// Set notes a tag's value, which is JSON and is copied.
func (b *Board) Set(name string, time int64, value []byte, quality Quality) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if e := b.mark(name, quality); e != nil {
		e.time, e.cause, e.cut = time, "", len(value) > MaxText
		e.value = append(e.value[:0], value[:min(len(value), MaxText)]...)
	}
}

// Fail notes that a tag has no value, and why. It reports whether that is the tag's first failure, the one to log.
func (b *Board) Fail(name string, time int64, cause string) (first bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if e := b.mark(name, Bad); e != nil {
		e.time, e.value, e.cut, e.cause = time, e.value[:0], false, cause[:min(len(cause), MaxText)]
		first, e.failed = !e.failed, true
	}
	return first
}

// Outdate makes every tag that has not failed Stale, for when the source is lost. Values keep their times.
func (b *Board) Outdate() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for i := range b.tags {
		if b.tags[i].quality != Bad {
			b.tags[i].quality = Stale
		}
	}
	b.counts = Counts{Bad: b.counts[Bad], Stale: len(b.tags) - b.counts[Bad]}
}

// mark gives a tag a quality, and returns nil for a new one if the board is full.
func (b *Board) mark(name string, quality Quality) *entry {
	i, known := b.index[name]
	switch {
	case known:
		b.counts[b.tags[i].quality]--
	case len(b.tags) == MaxTags:
		return nil
	default:
		if b.index == nil {
			b.index = map[string]int{}
		}
		i = len(b.tags)
		b.index[name], b.tags = i, append(b.tags, entry{name: name})
	}
	b.counts[quality]++
	b.tags[i].quality = quality
	return &b.tags[i]
}

// Counts returns how many tags have each quality.
func (b *Board) Counts() Counts {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.counts
}

// List returns up to limit tags, in order. If they do not all fit, those that are not Good have the first claim.
func (b *Board) List(limit int) []Reading {
	b.mu.Lock()
	defer b.mu.Unlock()
	list := make([]Reading, 0, min(limit, len(b.tags)))
	roomForGood := limit - (len(b.tags) - b.counts[Good])
	for i := 0; i < len(b.tags) && len(list) < limit; i++ {
		e := &b.tags[i]
		if e.quality == Good {
			if roomForGood--; roomForGood < 0 {
				continue
			}
		}
		list = append(list, Reading{e.name, e.json(), e.time, e.quality, strings.ToValidUTF8(e.cause, "")})
	}
	return list
}

func (e *entry) json() string {
	switch {
	case len(e.value) == 0:
		return "null"
	case e.cut:
		text, _ := json.Marshal(strings.ToValidUTF8(strings.TrimPrefix(string(e.value), `"`), "") + "…")
		return string(text)
	}
	return string(e.value)
}
