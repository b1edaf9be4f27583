package admin

import (
	"errors"
	"fmt"
	"testing"

	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
)

// editable returns a store in which the actor "big" takes several commits to move.
func editable(t *testing.T) (*store.Memory, *manifest.Manifest) {
	s := store.NewMemory()
	m := must.Get(manifest.Load(s))(t)
	m.ID, m.Nodes["big"], m.Nodes["small"] = "id", manifest.Node{Kind: manifest.Actor},
		manifest.Node{Kind: manifest.Actor}
	changes := []store.Change{
		m.Change(), {Key: append(store.Keyed.Of("small"), "only"...), Value: []byte("x")},
		{Key: store.DeadLetterKey(1), Value: (&store.DeadLetter{Node: "big"}).Append(nil)},
	}
	for i := range 300 {
		changes = append(changes, store.Change{Key: fmt.Append(store.Keyed.Of("big"), i), Value: make([]byte, 10_000)})
	}
	must.OK(t, s.Commit(changes))
	return s, m
}

// entriesOf leaves out the manifest, which gets random identities.
func entriesOf(t *testing.T, s store.Reader, r store.Range) map[string]string {
	all := map[string]string{}
	must.OK(t, store.Each(s, r, func(key, value []byte) error {
		if store.Space(key[0]) != store.Manifests {
			all[string(key)] = fmt.Sprintf("%d %.20q", len(value), value)
		}
		return nil
	}))
	return all
}

func TestEditsAreAsPreviewedAndCanBeReverted(t *testing.T) {
	s, m := editable(t)
	before := entriesOf(t, s, store.Range{})
	edits := Edits{Drop: []string{"small"}, Rename: []Renaming{{From: "big", To: "small"}}, Keep: []string{"small"}}
	_, err := Edits{Rename: edits.Rename}.Preview(s)
	must.Fail(t, err, "small has data in the store already")
	preview, small := must.Get(edits.Preview(s))(t), store.Prefix(store.Keyed.Of("small"))
	previewed := entriesOf(t, preview, small)
	must.Equal(t, len(entriesOf(t, preview, store.Prefix(store.Keyed.Of("big")))), 0)
	nodes := must.Get(manifest.Load(preview))(t).Nodes

	editor := NewEditor(s, m)
	defer editor.Close()
	must.OK(t, editor.Apply(edits))
	must.Equal(t, len(previewed), 300)
	must.Equal(t, entriesOf(t, s, small), previewed)
	must.Equal(t, must.Get(manifest.Load(s))(t).Nodes, nodes)
	must.OK(t, editor.Revert())
	must.Equal(t, entriesOf(t, s, store.Range{}), before)
	must.Equal(t, must.Get(s.Get(store.Manifests.Key()))(t), m.Change().Value)
}

// A crashing store takes only so many commits.
type crashing struct {
	store.Store
	left int
}

func (c *crashing) Commit(changes []store.Change) error {
	if c.left--; c.left < 0 {
		return errors.New("crashed")
	}
	return c.Store.Commit(changes)
}

func TestARenameInPartsIsWholeOrUndoneAfterACrash(t *testing.T) {
	want, _ := editable(t)
	before := entriesOf(t, want, store.Range{})
	must.OK(t, want.Commit(must.Get(RenameChanges(want, "big", "large", ""))(t)))
	for commits := 0; ; commits++ {
		s, m := editable(t)
		editor := NewEditor(&crashing{s, commits}, m)
		err := editor.Apply(Edits{Rename: []Renaming{{From: "big", To: "large"}}})
		editor.Close()
		must.OK(t, store.RollBack(s, s.Commit))
		if err == nil {
			if must.Equal(t, entriesOf(t, s, store.Range{}), entriesOf(t, want, store.Range{})); commits < 4 {
				t.Errorf("it took only %d commits", commits)
			}
			return
		}
		must.Equal(t, entriesOf(t, s, store.Range{}), before)
		must.Equal(t, must.Get(s.Get(store.Manifests.Key()))(t), m.Change().Value)
	}
}
