package manifest

import (
	"errors"
	"slices"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// CheckSwap returns an error if actors[i] cannot take over the running code's state. The two may have different names,
// since a swap is deliberate. All state written by code before the running one must be committed.
func (m *Manifest) CheckSwap(
	s store.Reader, p *pipeline.Pipeline, i int, running abi.Actor, actors []abi.Actor,
) (err error) {
	name := p.Actors[i].Name
	old, node := m.Nodes[name], describe(p, actors)[name]
	readable := slices.Concat(node.Versions, actors[i].Description().UpgradesFrom)
	if old.Uses = node.Uses; old.mayBeUpgraded(readable) {
		if old.Versions, err = storedVersions(s, name); err != nil {
			return err
		}
		old.Versions = append(old.Versions, running.Description().StateVersion)
	}
	if _, change := old.conflict(node, readable); change != "" {
		return errors.New("the module cannot take over the state: " + change)
	}
	return nil
}

// mayBeUpgraded reports whether every key may have been upgraded from the versions that are not readable. Only a scan
// of the keys can tell.
func (old Node) mayBeUpgraded(readable []uint32) bool {
	unreadable := func(v uint32) bool { return !slices.Contains(readable, v) }
	return len(old.Versions) > 1 && slices.ContainsFunc(old.Versions, unreadable)
}

// Swapped notes that actors[i] has taken over, and returns the change that stores that.
func (m *Manifest) Swapped(p *pipeline.Pipeline, i int, actors []abi.Actor) store.Change {
	name := p.Actors[i].Name
	node := describe(p, actors)[name]
	// An empty Uses matches both this code and the pipeline file's, which returns when the swap ends.
	node.Uses, node.Versions = "", union(m.Nodes[name].Versions, node.Versions)
	// A swap does not change the params, so untagged state has the layouts that the new code declares.
	if old := m.Nodes[name]; old.Tagged {
		node.Untagged = old.Untagged
	} else {
		node.Untagged = actors[i].Description().Layouts
	}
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
		if !state.OnlyClock() && !slices.Contains(versions, state.Version) {
			versions = append(versions, state.Version)
		}
		return err
	})
	return versions, err
}
