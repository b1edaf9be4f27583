package app

import (
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/brume-edge/brume/host/internal/abi"
	"github.com/brume-edge/brume/host/internal/pipeline"
	"github.com/brume-edge/brume/host/internal/store"
	"github.com/brume-edge/brume/host/internal/wire"
)

const overrideVersion = 1

// An override is what was changed about an actor while it ran. It is stored as a version byte
// and JSON under the actor's name, with each of its modules under that and the module's digest.
type override struct {
	// Node is the digest of the node as the file had it. The override lasts until that changes.
	Node        string `json:"node"`
	Parallelism int    `json:"parallelism,omitempty"`
	Module      string `json:"module,omitempty"`
	// Candidate is a module that waits for its first records.
	Candidate string `json:"candidate,omitempty"`
}

func overrideKey(node, module string) []byte { return append(store.Overrides.Of(node), module...) }

func (o override) change(node string) store.Change {
	text, _ := json.Marshal(o) // It holds only strings and a number.
	return store.Change{Key: overrideKey(node, ""), Value: append([]byte{overrideVersion}, text...)}
}

// nodeDigest covers what the file says of a node, and the module that it names. It lists the
// options itself, so that one which a later Brume adds doesn't make every node look changed.
func nodeDigest(node *pipeline.Actor, module string) string {
	code, _ := json.Marshal(node.Params) // Only NaN fails, and digests as nothing.
	return digestOf(fmt.Appendf(code, "%q %q %q %q %v %q %t %d %d %d %d %d", filepath.Base(node.Wasm), node.Use, node.Mapping, module,
		node.From, node.Key, node.OrderByTime, node.Parallelism, node.Memory, node.Timeout, node.StateTTL, node.MaxTraps))
}

// loadOverrides puts swapped modules in the place of the file's, and returns each actor's candidate, if any.
func (l *Live) loadOverrides() (candidates []abi.Actor, err error) {
	candidates = make([]abi.Actor, len(l.Spec.Actors))
	current := map[string]bool{}
	for i, node := range l.Spec.Actors {
		o, err := l.readOverride(node.Name)
		if err != nil {
			return nil, err
		}
		log := l.loaded.log.With("node", node.Name)
		digest := nodeDigest(node, l.loaded.digests[i])
		if o.Node != digest || node.SHA256 != "" && o.Module+o.Candidate != "" {
			if o.Node != "" {
				log.Info("the node has changed in the file, which ends what was changed through the API")
			}
			l.override = append(l.override, override{Node: digest})
			continue
		}
		l.override = append(l.override, o)
		for _, module := range []string{"", o.Module, o.Candidate} {
			current[string(overrideKey(node.Name, module))] = true
		}
		if log.Info("going on with what was changed through the API", "parallelism", o.Parallelism, "module", o.Module); o.Module != "" {
			if l.code[i], err = l.storedActor(i, o.Module); err != nil {
				return nil, err
			}
			l.loaded.Actors[i].Close()
		}
		if o.Candidate != "" {
			if candidates[i], err = l.storedActor(i, o.Candidate); err != nil {
				return nil, err
			}
		}
	}
	all, err := store.Removal(l.Store, store.Prefix(store.Overrides.Key()))
	for _, removal := range all {
		if !current[string(removal.Key)] {
			l.stale = append(l.stale, removal)
		}
	}
	return candidates, err
}

func (l *Live) readOverride(node string) (o override, err error) {
	stored, err := l.Store.Get(overrideKey(node, ""))
	if stored == nil {
		return o, err
	}
	text, err := wire.Body(stored, overrideVersion)
	if err != nil {
		return o, err
	}
	return o, json.Unmarshal(text, &o)
}

func (l *Live) storedActor(i int, digest string) (abi.Actor, error) {
	node := l.Spec.Actors[i]
	stored, err := l.Store.Get(overrideKey(node.Name, digest))
	if err != nil {
		return nil, err
	}
	wasm, err := wire.Body(stored, overrideVersion)
	if err != nil {
		return nil, err
	}
	code, err := l.moduleActor(i, wasm)
	if err != nil {
		return nil, fmt.Errorf("actor.%s: the module that was swapped in no longer loads; change the node in the file to end the swap: %w", node.Name, err)
	}
	return code, nil
}
