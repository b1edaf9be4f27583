package admin

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// Edits change a store between two versions of its pipeline, in the order of the fields.
type Edits struct {
	Drop   []string
	Rename []Renaming
	Keep   []string
}

// A Renaming gives a node's data to another name. If Kind is not empty, the node must be of that kind.
type Renaming struct {
	From, To string
	Kind     manifest.Kind
}

// Empty reports whether there is nothing to do.
func (e Edits) Empty() bool { return len(e.Drop)+len(e.Rename)+len(e.Keep) == 0 }

// An Editor edits a store that no pipeline runs on, and can go back to the version that ran before.
type Editor struct {
	store store.Store
	// before is the manifest to go back to.
	before *manifest.Manifest
	// dropped has the data of the inputs and actors that were dropped.
	dropped store.Store
	undo    []func() error
}

// NewEditor returns an Editor, which must be closed. before is the manifest of the version that has just stopped.
func NewEditor(s store.Store, before *manifest.Manifest) *Editor {
	return &Editor{store: s, before: before, dropped: store.NewTemp()}
}

// Apply makes the edits, each of them wholly or not at all. After an error, Revert undoes those that were made.
func (ed *Editor) Apply(e Edits) error {
	for _, name := range e.Drop {
		if err := ed.drop(name); err != nil {
			return err
		}
	}
	for _, r := range e.Rename {
		if err := ed.rename(r); err != nil {
			return err
		}
	}
	for _, name := range e.Keep {
		if err := Keep(ed.store, name); err != nil {
			return err
		}
	}
	return nil
}

// drop keeps no copy of a backlog, which may fill much of the disk. The old version would run rightly without it, but
// not without an input's position or an actor's state.
func (ed *Editor) drop(name string) error {
	node := Node{Name: name, Kind: ed.before.Nodes[name].Kind}
	if node.Kind == manifest.Output {
		_, err := Drop(ed.store, name)
		if err == nil {
			ed.before.Retire(name)
		}
		return err
	}
	data := rangesOf(name, node.spaces())
	if err := inStrides(ed.store, data, copyEntry, ed.dropped.Commit); err != nil {
		return err
	}
	ed.undo = append(ed.undo, func() error {
		return inParts(ed.store, func(commit func([]store.Change) error) error {
			if err := inStrides(ed.store, data, removeEntry, commit); err != nil {
				return err
			}
			return inStrides(ed.dropped, data, copyEntry, commit)
		})
	})
	_, err := Drop(ed.store, name)
	return err
}

func (ed *Editor) rename(r Renaming) error {
	m, err := manifest.Load(ed.store)
	if err == nil {
		err = checkRename(ed.store, m, r.From, r.To, r.Kind)
	}
	if err == nil {
		err = move(ed.store, r.From, r.To)
	}
	if err == nil {
		ed.undo = append(ed.undo, func() error { return move(ed.store, r.To, r.From) })
	}
	return err
}

// Revert undoes the edits, but for the drop of a backlog, and puts the manifest back. Since Apply, a version may have
// started on the store and delivered from its backlogs, but must have run no record.
func (ed *Editor) Revert() error {
	for _, undo := range slices.Backward(ed.undo) {
		if err := undo(); err != nil {
			return err
		}
	}
	return ed.before.Save(ed.store)
}

// Close frees the copy of what was dropped.
func (ed *Editor) Close() { _ = ed.dropped.Close() } // Nothing depends on it.

// nodeSpaces has every space in which a node of any kind can have entries.
var nodeSpaces = slices.Compact(slices.Sorted(slices.Values(
	slices.Concat(store.InputSpaces, store.ActorSpaces, store.OutputSpaces, []store.Space{store.Overrides}))))

func rangesOf(node string, spaces []store.Space) (ranges []store.Range) {
	for _, space := range spaces {
		ranges = append(ranges, store.Prefix(space.Of(node)))
	}
	return ranges
}

// move does what Rename does by commits, which any store takes, and reads only the entries that may change.
func move(s store.Store, from, to string) error {
	m, err := manifest.Load(s)
	if err != nil {
		return err
	}
	renamed := renamer(m, from, to)
	edit := func(key, value []byte) ([]store.Change, error) {
		if node, _, _ := store.CutNode(key); string(node) == to {
			return nil, nil // It has just been moved here.
		}
		c, err := renamed(key, value)
		return changesFor(key, value, c), err
	}
	ranges := rangesOf(from, nodeSpaces)
	for _, space := range []store.Space{store.Held, store.DeadLetters, store.LetterIndex, store.Manifests} {
		ranges = append(ranges, store.Prefix(space.Key()))
	}
	return inParts(s, func(commit func([]store.Change) error) error {
		if err := inStrides(s, rangesOf(to, nodeSpaces), removeEntry, commit); err != nil {
			return err
		}
		return inStrides(s, ranges, edit, commit)
	})
}

// inParts makes all of the commits of write, or after an error or a crash none.
func inParts(s store.Store, write func(commit func([]store.Change) error) error) error {
	var undo store.UndoLog
	err := write(func(changes []store.Change) error {
		part, err := undo.Part(s, changes)
		if err != nil {
			return err
		}
		return s.Commit(part)
	})
	if last := undo.Finish(nil); err == nil && len(last) > 0 {
		err = s.Commit(last)
	}
	if err != nil {
		return errors.Join(err, store.RollBack(s, s.Commit))
	}
	return nil
}

// strideBytes is about how much inStrides reads for one commit.
const strideBytes = 1 << 20

// inStrides commits what edit makes of each entry in the ranges, a bounded amount at a time.
func inStrides(
	s store.Reader, ranges []store.Range, edit func(key, value []byte) ([]store.Change, error),
	commit func([]store.Change) error,
) error {
	for _, unread := range ranges {
		for more := true; more; {
			var changes []store.Change
			var size int
			var failure error
			more = false
			err := s.Scan(unread, func(key, value []byte) bool {
				if size >= strideBytes {
					unread.From, more = bytes.Clone(key), true
					return false
				}
				some, err := edit(key, value)
				changes, size, failure = append(changes, some...), size+len(key)+len(value), err
				return err == nil
			})
			if err = cmp.Or(err, failure); err == nil && len(changes) > 0 {
				err = commit(changes)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func copyEntry(key, value []byte) ([]store.Change, error) {
	return []store.Change{{Key: bytes.Clone(key), Value: bytes.Clone(value)}}, nil
}

func removeEntry(key, _ []byte) ([]store.Change, error) {
	return []store.Change{{Key: bytes.Clone(key)}}, nil
}

// changesFor returns copies of the changes that put c in the place of an entry. The zero Change removes it.
func changesFor(key, value []byte, c store.Change) (changes []store.Change) {
	moved := !bytes.Equal(c.Key, key)
	if moved {
		changes = append(changes, store.Change{Key: bytes.Clone(key)})
	}
	if c.Value != nil && (moved || !bytes.Equal(c.Value, value)) {
		changes = append(changes, store.Change{Key: bytes.Clone(c.Key), Value: bytes.Clone(c.Value)})
	}
	return changes
}
