package repartition

import (
	"fmt"
	"maps"
	"slices"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/state/outbox"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// A Router says which task has what.
type Router interface {
	// Home returns the task that holds a key's state at a node.
	Home(node string, key []byte) (int, error)
	// KeyAt returns the key that a record has at a node.
	KeyAt(node string, rec *record.Record) []byte
	// Likely is Home for records that any task could deliver, where a wrong guess costs only their order.
	Likely(node string, key []byte) (int, error)
}

// A Split spreads one store over a number of Tasks. Overrides are left out.
type Split struct {
	Tasks int
	// Partitions has the present count of each topic.
	Partitions map[string]int
	Router
	// Put takes each entry, and copies what it keeps.
	Put func(task int, key, value []byte) error

	// letters counts each task's dead letters.
	letters []uint64
}

// Run reads a store that has passed admin.Verify.
func (s *Split) Run(from store.Reader) error {
	m, err := manifest.Load(from)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(m.Nodes)) {
		node := m.Nodes[name]
		switch node.Kind {
		case manifest.Input:
			err = s.input(from, name, node)
		case manifest.Output:
			err = s.backlog(from, name)
		}
		if err != nil {
			return fmt.Errorf("%s.%s: %w", node.Kind, name, err)
		}
	}
	for task := range s.Tasks {
		m.Fork(false)
		if change := m.Change(); err == nil {
			err = s.Put(task, change.Key, change.Value)
		}
	}
	if s.letters = make([]uint64, s.Tasks); err != nil {
		return err
	}
	return store.Each(from, store.Range{}, s.entry)
}

// input gives each task that reads an input its part of the position, and the whole's watermark, so that what was late
// stays so.
func (s *Split) input(from store.Reader, name string, node manifest.Node) error {
	key := store.Positions.Of(name)
	position, err := from.Get(key)
	if err != nil {
		return err
	}
	whole, err := engine.LoadClock(from, name)
	for task := 0; task < s.Tasks && err == nil; task++ {
		// The position of any other kind of input stays whole, for the user to drop.
		part, partitions := position, []string(nil)
		if node.Uses == kafka.Name && position != nil {
			if part, partitions, err = splitPosition(position, task, s.Partitions); part == nil {
				continue
			}
		}
		if part != nil {
			err = s.Put(task, key, part)
		}
		own := engine.StoredClock{Watermark: whole.Watermark, Floor: whole.Floor, Latest: map[string]int64{}}
		for _, partition := range partitions {
			if latest, ok := whole.Latest[partition]; ok {
				own.Latest[partition] = latest
			}
		}
		if change := own.Change(name); err == nil {
			err = s.Put(task, change.Key, change.Value)
		}
	}
	return err
}

func (s *Split) backlog(from store.Reader, output string) error {
	fillers := make([]outbox.Filler, s.Tasks)
	for task := range fillers {
		fillers[task] = outbox.Filler{Output: output, Put: func(key, value []byte) error {
			return s.Put(task, key, value)
		}}
	}
	err := outbox.EachWaiting(from, output, func(rec *record.Record) error {
		task, err := s.Likely(output, rec.Key)
		if err != nil {
			return err
		}
		return fillers[task].Add(rec)
	})
	for task := 0; task < s.Tasks && err == nil; task++ {
		err = fillers[task].Flush()
	}
	return err
}

var keyedSpaces = []store.Space{store.Keyed, store.Collections, store.Timers, store.SeenIDs, store.SeenOrder}

func (s *Split) entry(key, value []byte) (err error) {
	node, rest, _ := store.CutNode(key)
	var owner []byte
	switch space := store.Space(key[0]); {
	case space == store.DeadLetters:
		return s.letter(key, value)
	case space == store.SeenIDs && len(rest) == 0: // The clock that ids age by.
		for task := 0; task < s.Tasks && err == nil; task++ {
			err = s.Put(task, key, value)
		}
		return err
	case space == store.Held:
		rec, err := engine.ParseHeld(value)
		if err != nil {
			return err
		}
		owner = s.KeyAt(string(node), rec)
	case slices.Contains(keyedSpaces, space):
		var ok bool
		if owner, ok = engine.KeyOf(space, rest); !ok {
			return fmt.Errorf("the entry %.80q: %w", key, wire.ErrMalformed)
		}
	default:
		return nil
	}
	task, err := s.Home(string(node), owner)
	if err != nil {
		return err
	}
	return s.Put(task, key, value)
}

// letter puts a dead letter where a replay finds its key's state.
func (s *Split) letter(key, value []byte) error {
	_, letter, err := store.ParseDeadLetter(key, value)
	if err != nil {
		return err
	}
	rec := &record.Record{Key: letter.Key, Payload: letter.Payload, Meta: letter.Meta}
	if letter.Replay != nil {
		rec.Payload = letter.Replay
	}
	task, err := s.Likely(letter.Node, s.KeyAt(letter.Node, rec))
	if err != nil {
		return err
	}
	s.letters[task]++
	return s.Put(task, store.DeadLetterKey(s.letters[task]), value)
}
