// Package repartition turns the stores of a pipeline's tasks into one store, and one store into those of any number of
// tasks.
//
// Every store that it makes has a new identity, since backlogs are numbered anew.
package repartition

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/state/outbox"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// Doubles are the keys that have state in more than one task. That of the first is kept.
type Doubles struct {
	Count int64
	// Node and Key are those of one of them.
	Node, Key string
}

// LetterNumber returns what a task's dead letter is numbered among those of all the tasks.
func LetterNumber(task, tasks int, number uint64) uint64 {
	return (number-1)*uint64(tasks) + uint64(task) + 1
}

// LetterPlace undoes LetterNumber.
func LetterPlace(merged uint64, tasks int) (task int, number uint64) {
	return int((merged - 1) % uint64(tasks)), (merged-1)/uint64(tasks) + 1
}

// A merger copies the tasks' stores one after another. earlier reads what it has copied of those before the present
// one.
type merger struct {
	tasks   []store.Reader
	to      *store.Loader
	earlier store.Reader
	// held numbers the held records.
	held    uint64
	doubles Doubles
}

// Merge puts what the tasks hold into one store. partitions has the count that each topic had for them.
func Merge(tasks []store.Reader, partitions map[string]int, to *store.Loader) (Doubles, error) {
	m := &merger{tasks: tasks, to: to}
	whole, err := mergeManifests(tasks)
	if err != nil {
		return Doubles{}, err
	}
	for _, name := range slices.Sorted(maps.Keys(whole.Nodes)) {
		node := whole.Nodes[name]
		switch node.Kind {
		case manifest.Input:
			err = m.input(name, node, partitions)
		case manifest.Output:
			err = m.backlog(name)
		}
		if err != nil {
			return Doubles{}, fmt.Errorf("%s.%s: %w", node.Kind, name, err)
		}
	}
	for task := range tasks {
		if err := m.entries(task); err != nil {
			return Doubles{}, fmt.Errorf("partition %d: %w", task, err)
		}
	}
	return m.doubles, m.put(whole.Change())
}

func (m *merger) put(changes ...store.Change) error {
	for _, c := range changes {
		if err := m.to.Put(c.Key, c.Value); err != nil {
			return err
		}
	}
	return nil
}

func (m *merger) backlog(output string) error {
	filler := outbox.Filler{Output: output, Put: m.to.Put}
	for _, s := range m.tasks {
		if err := outbox.EachWaiting(s, output, filler.Add); err != nil {
			return err
		}
	}
	return filler.Flush()
}

// entries puts what belongs to a task's keys, and its dead letters. The space Keyed comes
// last, so that until then it says which keys an earlier task has.
func (m *merger) entries(task int) (err error) {
	if m.earlier, err = m.to.Store(); err != nil {
		return err
	}
	keyed := store.Prefix(store.Keyed.Key())
	for _, r := range []store.Range{{To: keyed.From}, {From: keyed.To}, keyed} {
		if err := store.Each(m.tasks[task], r, func(key, value []byte) error {
			if err := m.entry(task, key, value); err != nil {
				return fmt.Errorf("the entry %.80q: %w", key, err)
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

func (m *merger) entry(task int, key, value []byte) error {
	node, rest, _ := store.CutNode(key)
	switch space := store.Space(key[0]); space {
	case store.Manifests, store.Layouts, store.Positions, store.Watermarks, store.SeenIDs,
		store.SeenOrder, store.Outbox, store.Cursors, store.LetterIndex, store.Sequences:
		return nil // They are merged node by node, or mean something only to one task.
	case store.DeadLetters:
		number, _, err := store.ParseDeadLetter(key, value)
		if err != nil {
			return err
		}
		key = store.DeadLetterKey(LetterNumber(task, len(m.tasks), number))
	case store.Held:
		if len(rest) < 8 {
			return wire.ErrMalformed
		}
		key = binary.BigEndian.AppendUint64(slices.Clip(key[:len(key)-8]), m.held)
		m.held++
	case store.Keyed, store.Collections, store.Timers:
		owner, ok := engine.KeyOf(space, rest)
		if !ok {
			return wire.ErrMalformed
		}
		if first, err := m.earlier.Get(store.AppendKeyedKey(store.Keyed.Of(string(node)), owner)); first != nil ||
			err != nil {
			if space == store.Keyed {
				m.doubles = Doubles{m.doubles.Count + 1, string(node), string(owner)}
			}
			return err
		}
	}
	return m.to.Put(key, value)
}

// mergeManifests describes each node as the tasks that have its data do. They differ
// after an edit that only those with no data took, and the result then fits neither version.
func mergeManifests(tasks []store.Reader) (*manifest.Manifest, error) {
	whole, err := manifest.Load(store.NewMemory())
	withData := map[string]bool{}
	for task := 0; task < len(tasks) && err == nil; task++ {
		own, err := manifest.Load(tasks[task])
		if err != nil {
			return nil, fmt.Errorf("the manifest of partition %d cannot be read: %w", task, err)
		}
		for name, node := range own.Nodes {
			has, err := manifest.HasData(tasks[task], name, node.Kind)
			switch first := whole.Nodes[name]; {
			case err != nil:
				return nil, err
			case !withData[name]:
				whole.Nodes[name], withData[name] = node, has
			case has && (first.Kind != node.Kind || first.Kind != manifest.Output && first.Uses != node.Uses):
				return nil, fmt.Errorf("%s is %s in one partition and %s in another; drop its data",
					name, first.Uses, node.Uses)
			case has:
				whole.Nodes[name] = both(first, node)
			}
		}
	}
	return whole, err
}

func both(a, b manifest.Node) manifest.Node {
	if a.Tagged && (!b.Tagged || a.Untagged == nil) {
		a, b = b, a // Only b can tell how state with no layouts is to be read.
	}
	a.Keys = slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.Keys, b.Keys))))
	a.Versions = slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.Versions, b.Versions))))
	for name, digest := range a.Params {
		if other, ok := b.Params[name]; ok && !strings.Contains(digest, other) {
			a.Params[name] = digest + "," + other
		}
	}
	a.Accepted = a.Accepted && b.Accepted
	return a
}
