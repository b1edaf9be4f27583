package admin

import (
	"maps"
	"slices"

	"github.com/brume-edge/brume/host/internal/state/store"
)

// unbounded reports whether a loss is of whole commits, so that nothing says which keys it has changed.
func unbounded(l store.Loss) bool { return l.InLog && l.Keys.From == nil && l.Keys.To == nil }

// touched reports whether a loss outside the log can have had keys with a prefix.
func (s *Salvager) touched(prefix []byte) bool {
	keys := store.Prefix(prefix)
	return slices.ContainsFunc(s.losses, func(l store.Loss) bool { return !l.InLog && l.Touches(keys) })
}

// contents says what a user loses with each space, apart from those that are listed more exactly or made again.
var contents = map[store.Space]string{
	store.Manifests:   "the store's identity, so brokers will take this for a new client",
	store.DeadLetters: "some dead letters",
	store.Positions:   "inputs' positions, so files and topics may be read from their start and count twice",
	store.Receipts:    "MQTT receipts, so the last messages may count twice",
	store.Watermarks:  "watermarks, so late records may open windows again",
	store.Sequences:   "how local times ran when clocks were last set back, so some in that hour may be an hour early",
	store.SeenIDs:     "some ids of dedupe, so their repeats will pass",
	store.Keyed:       "perhaps the state of some keys, which start afresh; those that can still be named follow",
	store.Held:        `some records that waited for order = "time"`,
	store.Cursors:     "outputs' progress, so records may be sent again",
	store.Undo:        "how to undo a step that a crash cut short, so some of its results may repeat",
}

func (s *Salvager) describeLosses() error {
	for _, space := range slices.Sorted(maps.Keys(contents)) {
		if s.touched(space.Key()) {
			s.Gone("%s", contents[space])
		}
	}
	switch {
	case slices.ContainsFunc(s.losses, unbounded):
		s.Gone("any commits that the damaged log held, which after a clean stop is none; " +
			"keys and inputs that they changed cannot be named, and may be as they were before")
	case slices.ContainsFunc(s.losses, func(l store.Loss) bool { return l.InLog }):
		s.Gone("a part of one of the latest commits; keys that it can have changed start afresh, " +
			"and inputs and outputs may repeat its records")
	}
	return nil
}
