package fleet

import (
	"bufio"
	"bytes"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/app/admin"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/state/outbox"
	"github.com/brume-edge/brume/host/internal/state/savepoint"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// restoreSize is about the length of one commit that puts state back.
const restoreSize = 1 << 20

// survey returns a store's nodes, and the number of its last dead letter.
func survey(s store.Reader) (nodes map[string]manifest.Identity, lastLetter uint64, _ error) {
	m, err := manifest.Load(s)
	if err != nil {
		return nil, 0, err
	}
	nodes = map[string]manifest.Identity{}
	for name := range m.Nodes {
		nodes[name] = identityOf(m, name)
	}
	letters, err := outbox.OpenLetters(s, 0)
	if err != nil {
		return nil, 0, err
	}
	return nodes, letters.Last, nil
}

func identityOf(m *manifest.Manifest, node string) (i manifest.Identity) {
	i.ID, i.Name = m.Identify(node)
	return i
}

// renamed returns the earlier name of each node that has got a new one.
func renamed(m *manifest.Manifest, before map[string]manifest.Identity) map[string]string {
	earlier := map[string]string{}
	for name := range m.Nodes {
		for was, identity := range before {
			if was != name && identity == identityOf(m, name) {
				earlier[name] = was
			}
		}
	}
	return earlier
}

// writeSnapshot saves the manifest, and the state of the actors that next removes or reshapes. Most releases do
// neither.
func writeSnapshot(path string, s store.Reader, next *app.Pipeline) error {
	m, err := manifest.Load(s)
	if err != nil {
		return err
	}
	actors, staying := m.Reshaped(next.Spec, next.Actors), app.NodeNames(next.Spec)
	for name, node := range m.Nodes {
		if node.Kind == manifest.Actor && !node.Parked && !slices.Contains(staying, name) {
			actors = append(actors, name)
		}
	}
	if err := os.RemoveAll(path); err != nil || len(actors) == 0 {
		return err
	}
	part := subset{s, [][]byte{store.Manifests.Key()}}
	for _, name := range actors {
		for _, space := range store.ActorSpaces {
			part.prefixes = append(part.prefixes, space.Of(name))
		}
	}
	slices.SortFunc(part.prefixes, bytes.Compare)
	return savepoint.WriteFile(path, part)
}

// A subset is a store to savepoint.Write, which scans all of it once.
type subset struct {
	store.Reader
	prefixes [][]byte
}

func (s subset) Scan(_ store.Range, visit func(key, value []byte) bool) error {
	more := true
	for _, prefix := range s.prefixes {
		err := s.Reader.Scan(store.Prefix(prefix), func(key, value []byte) bool {
			more = visit(key, value)
			return more
		})
		if err != nil || !more {
			return err
		}
	}
	return nil
}

// mend makes a store fit p again, after a later release has run on it. State that p can read stays as it is. After a
// crash it can be called again.
func mend(s store.Store, p *app.Pipeline, before map[string]manifest.Identity, snapshot string) error {
	m, err := manifest.Load(s)
	if err != nil {
		return err
	}
	for name, was := range renamed(m, before) {
		// If the old name has got data of its own, that stays.
		if err := rename(s, name, was); err != nil && !errors.As(err, new(admin.InvalidChange)) {
			return err
		}
	}
	if err := clearMisfits(s, p, before); err != nil {
		return err
	}
	switch err := restoreSnapshot(s, snapshot); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case errors.Is(err, savepoint.ErrDamaged), errors.Is(err, savepoint.ErrCut), errors.Is(err, savepoint.ErrNotOne):
		p.Log().Error("the state that was saved for a return is lost, so its actors start afresh", "error", err)
		return nil
	case err != nil:
		return err
	}
	return clearMisfits(s, p, before) // The snapshot may be that of a release between the two, which is no longer held.
}

func rename(s store.Store, from, to string) error {
	changes, err := admin.RenameChanges(s, from, to, "")
	if err != nil {
		return err
	}
	return s.Commit(changes)
}

// clearMisfits removes what p cannot read, and the state of the actors that the later release has added. No backlog is
// removed: it waits for a release that has its output.
func clearMisfits(s store.Store, p *app.Pipeline, before map[string]manifest.Identity) error {
	m, err := manifest.Load(s)
	if err != nil {
		return err
	}
	misfits, err := m.Misfits(s, p.Spec, p.Actors)
	if err != nil {
		return err
	}
	for name, node := range m.Nodes {
		_, known := before[name]
		misfit, absent := slices.Contains(misfits, name), !slices.Contains(app.NodeNames(p.Spec), name)
		switch {
		case node.Kind == manifest.Output && (misfit || absent):
			err = parkBacklog(s, p, name, misfit)
		case misfit || absent && !known && node.Kind == manifest.Actor:
			_, err = admin.Drop(s, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func parkBacklog(s store.Store, p *app.Pipeline, name string, nameTaken bool) error {
	if has, err := manifest.HasData(s, name, manifest.Output); err != nil || !has {
		return err
	}
	parked := name
	if nameTaken {
		m, err := manifest.Load(s)
		if err != nil {
			return err
		}
		parked = "unsent-" + identityOf(m, name).ID
		if err := rename(s, name, parked); err != nil {
			return err
		}
	}
	p.Log().Warn("a backlog stays in the store, until a release has an output named "+parked, "node", name)
	return nil
}

// restoreSnapshot puts back the actors that the manifest lacks. They enter that last, and so only when they are whole.
func restoreSnapshot(s store.Store, path string) error {
	m, err := manifest.Load(s)
	if err != nil {
		return err
	}
	saved, restored := store.NewMemory(), map[string]bool{}
	err = readSnapshot(path, func(key, value []byte) error { // Nothing is written until all of it has been checked.
		if node, _, ok := store.CutNode(key); !ok {
			return saved.Commit([]store.Change{{Key: bytes.Clone(key), Value: bytes.Clone(value)}})
		} else if _, present := m.Nodes[string(node)]; !present {
			restored[string(node)] = true
		}
		return nil
	})
	if err != nil || len(restored) == 0 {
		return err
	}
	old, err := manifest.Load(saved)
	if err != nil {
		return err
	}
	var changes []store.Change
	var size int
	err = readSnapshot(path, func(key, value []byte) (err error) {
		if node, _, _ := store.CutNode(key); restored[string(node)] {
			changes = append(changes, store.Change{Key: bytes.Clone(key), Value: bytes.Clone(value)})
			if size += len(key) + len(value); size >= restoreSize {
				changes, size, err = nil, 0, s.Commit(changes)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	for name := range restored {
		m.Nodes[name] = old.Nodes[name]
	}
	return s.Commit(append(changes, m.Change()))
}

func readSnapshot(path string, visit func(key, value []byte) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return savepoint.Read(bufio.NewReader(file), visit)
}
