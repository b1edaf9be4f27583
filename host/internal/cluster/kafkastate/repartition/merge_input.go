package repartition

import (
	"maps"
	"slices"

	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// input puts an input's position, clock and ids.
func (m *merger) input(name string, node manifest.Node, partitions map[string]int) (err error) {
	key, positions := store.Positions.Of(name), make([][]byte, len(m.tasks))
	for task, s := range m.tasks {
		if positions[task], err = s.Get(key); err != nil {
			return err
		}
	}
	// The position of any other kind of input was imported, and all tasks have the same.
	position, readers := positions[0], len(m.tasks)
	if node.Uses == kafka.Name {
		var topics []string
		if position, topics, err = joinPositions(positions); err != nil {
			return err
		}
		readers = 0
		for _, topic := range topics {
			readers = max(readers, partitions[topic])
		}
	}
	if position != nil {
		if err := m.to.Put(key, position); err != nil {
			return err
		}
	}
	if readers == 0 || readers > len(m.tasks) {
		readers = len(m.tasks)
	}
	if err := m.clock(name, m.tasks[:readers]); err != nil {
		return err
	}
	return m.ids(name)
}

// clock takes the watermark of the slowest task. Any later one would close that task's windows early, and make its
// unread records late. A window that a faster task has closed has left no timer, so it does not fire again.
func (m *merger) clock(input string, readers []store.Reader) error {
	whole := engine.StoredClock{Watermark: record.EndOfTime, Floor: record.EndOfTime, Latest: map[string]int64{}}
	for _, s := range readers {
		own, err := engine.LoadClock(s, input)
		if err != nil {
			return err
		}
		whole.Watermark, whole.Floor = min(whole.Watermark, own.Watermark), min(whole.Floor, own.Floor)
		maps.Copy(whole.Latest, own.Latest)
	}
	if whole.Watermark == record.NoTime && len(whole.Latest) == 0 {
		return nil
	}
	return m.put(whole.Change(input))
}

// ids puts all of dedupe's ids on one clock, by which each is as old as it was by its task's.
func (m *merger) ids(input string) error {
	prefix := store.SeenIDs.Of(input)
	whole, presents := engine.Seen{Time: record.NoTime}, make([]*engine.Seen, len(m.tasks))
	for task, s := range m.tasks {
		stored, err := s.Get(prefix)
		if stored != nil {
			presents[task] = new(engine.Seen)
			*presents[task], err = engine.ParseSeen(stored)
			whole = engine.Seen{Age: max(whole.Age, presents[task].Age), Time: max(whole.Time, presents[task].Time)}
		}
		if err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(presents, func(present *engine.Seen) bool { return present != nil }) {
		return nil
	}
	if err := m.put(whole.Change(input, nil)); err != nil {
		return err
	}
	for task, present := range presents {
		if present == nil {
			continue
		}
		earlier, err := m.to.Store()
		if err != nil {
			return err
		}
		if err := store.Each(m.tasks[task], store.Prefix(prefix), func(key, value []byte) error {
			if first, err := earlier.Get(key); first != nil || err != nil {
				return err
			}
			seen, err := engine.ParseSeen(value)
			if err != nil {
				return err
			}
			seen.Age += whole.Age - present.Age
			return m.put(seen.Change(input, key[len(prefix):]))
		}); err != nil {
			return err
		}
	}
	return nil
}
