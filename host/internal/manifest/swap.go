package manifest

import (
	"errors"
	"slices"

	"github.com/brume-edge/brume/host/internal/abi"
	"github.com/brume-edge/brume/host/internal/pipeline"
	"github.com/brume-edge/brume/host/internal/store"
)

// CheckSwap says why actors[i] cannot take over the state of the running code, or returns nil.
// It need not have the same name: a swap is deliberate.
func (m *Manifest) CheckSwap(p *pipeline.Pipeline, i int, actors []abi.Actor) error {
	name := p.Actors[i].Name
	old, node := m.Nodes[name], describe(p, actors)[name]
	old.Uses = node.Uses
	if _, change := old.conflict(node, slices.Concat(node.Versions, actors[i].Description().UpgradesFrom)); change != "" {
		return errors.New("the module cannot take over the state: " + change)
	}
	return nil
}

// Swapped notes that actors[i] has taken over, and returns the change that stores that.
func (m *Manifest) Swapped(p *pipeline.Pipeline, i int, actors []abi.Actor) store.Change {
	name := p.Actors[i].Name
	node := describe(p, actors)[name]
	// With no name, it conflicts neither with this code nor with the file's, which comes back when the swap ends.
	node.Uses, node.Versions = "", union(m.Nodes[name].Versions, node.Versions)
	m.Nodes[name] = node
	return m.Change()
}

func union(a, b []uint32) []uint32 {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// storedVersions returns the state versions that an actor's keys really have.
func storedVersions(s store.Reader, name string) (versions []uint32, err error) {
	err = store.Each(s, store.Prefix(store.Keyed.Of(name)), func(_, value []byte) error {
		state, err := store.ParseKeyState(value, nil)
		if !slices.Contains(versions, state.Version) {
			versions = append(versions, state.Version)
		}
		return err
	})
	return versions, err
}
