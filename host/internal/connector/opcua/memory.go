package opcua

import (
	"fmt"
	"sync"
	"time"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// A timeline is stored as a page for its clock and one for each tag, so that a commit writes only what has changed.
const (
	pageVersion          = 1
	clockPage, tagPrefix = "clock", "tag "
)

// earliestHostTime is the start of 2025. A host's clock that reads less has not been set.
const earliestHostTime = 1735689600 * int64(time.Second)

// memory holds what the next commit is to store of a timeline.
type memory struct {
	tags []tagSpec

	mu      sync.Mutex
	clock   clock
	changed map[int]last
	// removed has the pages of tags that are no longer read.
	removed []string
}

// restore returns the timeline that the pages hold.
func (m *memory) restore(pages stream.Pages) (*timeline, error) {
	t := &timeline{last: make([]last, len(m.tags)), events: make([]int64, len(m.tags))}
	index := make(map[string]int, len(m.tags))
	for i, spec := range m.tags {
		index[tagPrefix+spec.name] = i
	}
	m.changed = map[int]last{}
	for name, page := range pages {
		r := wire.NewReader(page, pageVersion)
		switch i, known := index[name]; {
		case known:
			t.last[i] = last{r.Uint(), r.Int()}
		case name == clockPage:
			t.now = r.Int()
			if heard := r.Int(); heard >= earliestHostTime {
				t.heard = time.Unix(0, heard)
			}
		default:
			m.removed = append(m.removed, name)
			continue
		}
		if err := r.Err(); err != nil {
			return nil, fmt.Errorf("cannot read what is stored of %q: %w", name, err)
		}
	}
	return t, nil
}

// note adds readings that the next commit will cover.
func (m *memory) note(readings []reading, c clock) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range readings {
		m.changed[r.tag] = r.last
	}
	m.clock = c
}

// pages returns those that have changed since the last call.
func (m *memory) pages() stream.Pages {
	m.mu.Lock()
	defer m.mu.Unlock()
	pages := make(stream.Pages, len(m.changed)+1)
	pages[clockPage] = wire.Int(wire.Int([]byte{pageVersion}, m.clock.now), m.clock.heard.UnixNano())
	for i, l := range m.changed {
		pages[tagPrefix+m.tags[i].name] = wire.Int(wire.Uint([]byte{pageVersion}, l.digest), l.sourceTime)
	}
	for _, name := range m.removed {
		pages[name] = nil
	}
	clear(m.changed)
	m.removed = nil
	return pages
}
