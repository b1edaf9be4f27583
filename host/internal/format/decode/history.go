package decode

import (
	"cmp"
	"encoding/binary"
	"hash/fnv"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// maxSequences bounds the keys that are followed through a repeated hour, to about 16 MiB.
const maxSequences = 1 << 17

const sequenceVersion = 1

// A History is what an input's earlier times say about its later ones. The zero value has seen none.
// It serves one goroutine.
type History struct {
	// dated is set once there has been a time from 2000 on.
	dated bool
	// countsTo is the time up to which numbers are taken for a count, since smaller ones have led up to it.
	countsTo int64

	// sequences are by the hash of the key. changed has those that Changes has yet to return.
	sequences map[uint64]sequence
	changed   map[uint64]bool
	// swept is the last change for which the sequences of other years were dropped.
	swept    clockChange
	toldFull bool
}

// Saw notes a time that the input has given, such as its watermark from an earlier run.
func (h *History) Saw(t int64) {
	if t >= year2000 {
		h.dated = true
	} else if t != record.NoTime {
		h.countsTo = max(h.countsTo, 2*max(t, 0))
	}
}

// hashKey is part of the stored format.
func hashKey(key []byte) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write(key) // It cannot fail.
	return hash.Sum64()
}

func (h *History) set(key uint64, s sequence) {
	if h.sequences == nil {
		h.sequences, h.changed = map[uint64]sequence{}, map[uint64]bool{}
	}
	h.sequences[key], h.changed[key] = s, true
}

// makeRoom reports whether another key can be followed through the change.
func (h *History) makeRoom(change clockChange) bool {
	if len(h.sequences) >= maxSequences && h.swept != change {
		h.swept = change
		for key, s := range h.sequences {
			if !change.isNear(s.last) {
				delete(h.sequences, key)
				// Where nobody takes the changes, they must not grow either.
				if h.changed[key] {
					delete(h.changed, key)
				} else {
					h.changed[key] = true
				}
			}
		}
	}
	return len(h.sequences) < maxSequences
}

// Changes returns what to store along with the batches decoded since the last call, with nil for a page to remove.
// There is nothing but in the hours around a change of the clocks.
func (h *History) Changes() stream.Pages {
	if len(h.changed) == 0 {
		return nil
	}
	pages := make(stream.Pages, len(h.changed))
	for key := range h.changed {
		var page []byte
		if s, ok := h.sequences[key]; ok {
			page = []byte{sequenceVersion}
			for _, n := range [...]int64{s.last, s.step, s.count, s.countBefore} {
				page = wire.Int(page, n)
			}
			page = wire.Bool(page, s.newestFirst)
		}
		pages[string(binary.BigEndian.AppendUint64(nil, key))] = page
	}
	clear(h.changed)
	return pages
}

// Restore takes in the stored pages that Changes gave.
func (h *History) Restore(pages stream.Pages) error {
	for name, page := range pages {
		r := wire.NewReader(page, sequenceVersion)
		s := sequence{last: r.Int(), step: r.Int(), count: r.Int(), countBefore: r.Int(), newestFirst: r.Bool()}
		if r.Err() != nil || len(name) != 8 {
			return cmp.Or(r.Err(), wire.ErrMalformed)
		}
		h.set(binary.BigEndian.Uint64([]byte(name)), s)
	}
	clear(h.changed)
	return nil
}
