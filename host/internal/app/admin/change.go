package admin

import (
	"context"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// Drop removes a node's data in one commit, but not its dead letters. It returns what was there.
func Drop(s store.Store, name string) (*Node, error) {
	m, err := manifest.Load(s)
	if err != nil {
		return nil, err
	}
	node, err := find(m, name)
	if err != nil {
		return nil, err
	}
	dropped := &Node{Name: name, Kind: node.Kind}
	_ = dropped.measure(s) // Data that doesn't parse can be dropped all the same.
	if delete(m.Nodes, name); node.Kind == manifest.Output {
		m.Retire(name)
	}
	changes := []store.Change{m.Change()}
	for _, space := range dropped.spaces() {
		removal, err := store.Removal(s, store.Prefix(space.Of(name)))
		if err != nil {
			return nil, err
		}
		changes = append(changes, removal...)
	}
	return dropped, s.Commit(changes)
}

// Keep lets the next run use an actor's state, whatever has changed about the actor.
func Keep(s store.Store, name string) error {
	m, err := manifest.Load(s)
	if err != nil {
		return err
	}
	if err := accept(m, name); err != nil {
		return err
	}
	return m.Save(s)
}

func accept(m *manifest.Manifest, name string) error {
	node, err := find(m, name)
	if err != nil {
		return err
	}
	if node.Kind != manifest.Actor {
		return refuse("%s is an %s, and only an actor's state can be kept through a change", name, node.Kind)
	}
	node.Accepted = true
	m.Nodes[name] = node
	return nil
}

// Rename gives all that a node has stored to another name, which must have no data. If kind
// is not empty, the node must be of that kind. It copies the store, so its memory is bounded.
func Rename(ctx context.Context, s *store.Local, from, to string, kind manifest.Kind) error {
	renamed, err := renaming(s, from, to, kind)
	if err != nil {
		return err
	}
	return s.Rewrite(func(w *store.Loader) error {
		return store.Each(s, store.Range{}, func(key, value []byte) error {
			c, err := renamed(key, value)
			if c.Value == nil || err != nil {
				return err
			}
			return put(ctx, w, c.Key, c.Value)
		})
	})
}

// RenameChanges returns the commit that does what Rename does. It holds all of the node's data.
func RenameChanges(s store.Reader, from, to string, kind manifest.Kind) ([]store.Change, error) {
	renamed, err := renaming(s, from, to, kind)
	if err != nil {
		return nil, err
	}
	var removals, changes []store.Change
	err = store.Each(s, store.Range{}, func(key, value []byte) error {
		c, err := renamed(key, value)
		for _, c := range changesFor(key, value, c) {
			if c.Value == nil {
				removals = append(removals, c)
			} else {
				changes = append(changes, c)
			}
		}
		return err
	})
	return append(removals, changes...), err
}

// renaming is renamer for a renaming that it has checked.
func renaming(
	s store.Reader, from, to string, kind manifest.Kind,
) (func(key, value []byte) (store.Change, error), error) {
	m, err := manifest.Load(s)
	if err != nil {
		return nil, err
	}
	if err := checkRename(s, m, from, to, kind); err != nil {
		return nil, err
	}
	return renamer(m, from, to), nil
}

// renamer returns a function that gives each entry's new form, or the zero Change for one to remove.
func renamer(m *manifest.Manifest, from, to string) func(key, value []byte) (store.Change, error) {
	m.Rename(from, to)
	return func(key, value []byte) (_ store.Change, err error) {
		space := store.Space(key[0])
		switch node, rest, _ := store.CutNode(key); string(node) {
		case to:
			return store.Change{}, nil // At most a cursor or watermark that an earlier node left.
		case from:
			key = append(space.Of(to), rest...)
		}
		switch space {
		case store.Manifests:
			value = m.Change().Value
		case store.Held:
			value, err = engine.RenameInHeld(value, from, to)
		case store.LetterIndex:
			return store.Change{}, nil // The next run that needs it makes it again.
		case store.DeadLetters:
			value, err = renameInLetter(key, value, from, to)
		}
		return store.Change{Key: key, Value: value}, err
	}
}

func put(ctx context.Context, w *store.Loader, key, value []byte) error {
	if ctx.Err() != nil {
		return errInterrupted
	}
	return w.Put(key, value)
}

func checkRename(s store.Reader, m *manifest.Manifest, from, to string, kind manifest.Kind) error {
	if err := pipeline.CheckName(to); err != nil {
		return InvalidChange(err.Error())
	}
	if from == to {
		return refuse("%s has that name already", from)
	}
	node, known := m.Nodes[from]
	if !known {
		// A removed node with no data is dropped from the manifest, but may still have dead letters to rename.
		if err := EachLetter(s, Filter{Node: from}, func(uint64, *store.DeadLetter) error { return nil }); err != nil {
			return err
		}
	}
	if known && kind != "" && kind != node.Kind {
		return refuse("%s is an %s, but the pipeline's %s is an %s", from, node.Kind, to, kind)
	}
	for _, kind := range kinds {
		if has, err := manifest.HasData(s, to, kind); err != nil {
			return err
		} else if has {
			return refuse("%s has data in the store already; drop that first, or choose another name", to)
		}
	}
	return nil
}

func renameInLetter(key, value []byte, from, to string) ([]byte, error) {
	_, letter, err := store.ParseDeadLetter(key, value)
	if err != nil {
		return nil, err
	}
	letter.Node, letter.From = engine.RenameInPort(letter.Node, from, to), engine.RenameInPort(letter.From, from, to)
	return letter.Append(nil), nil
}
