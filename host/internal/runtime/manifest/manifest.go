// Package manifest records what a pipeline looked like when it stored its data,
// and notices the edits that would strand that data or misread it.
package manifest

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// version 2 added Tagged and Untagged.
const version = 2

// A Manifest is stored as a version byte and JSON.
type Manifest struct {
	// ID tells this store from every other.
	ID    string          `json:"id"`
	Nodes map[string]Node `json:"nodes"`
	// Identities holds those that differ from the default, which is ID and the node's name. They outlast their nodes.
	Identities map[string]Identity `json:"identities,omitempty"`

	// cleanup holds the changes from Update that Save must commit with the manifest.
	cleanup   []store.Change
	decisions []Decision
}

// Kind is "input", "actor" or "output".
type Kind string

// The kinds of node.
const (
	Input  Kind = "input"
	Actor  Kind = "actor"
	Output Kind = "output"
)

// Spaces returns where a node of this kind keeps its data.
func (k Kind) Spaces() []store.Space {
	return map[Kind][]store.Space{Input: store.InputSpaces, Actor: store.ActorSpaces, Output: store.OutputSpaces}[k]
}

// A Node is what a node's stored data depends on.
type Node struct {
	Kind Kind `json:"kind"`
	// Uses names an input's or output's component, or the actor as it describes itself.
	Uses string `json:"uses,omitempty"`
	// Keys lists the ways in which its records are keyed.
	Keys []string `json:"keys,omitempty"`
	// Params has a digest of each param that shapes state: params may be secret.
	Params map[string]string `json:"params,omitempty"`
	// Versions lists the state versions that its keys may have.
	Versions []uint32 `json:"versions,omitempty"`
	// Tagged is set if the actor stores layout tags with its state. Untagged has the layouts of any state that it
	// stored before it did.
	Tagged   bool        `json:"tagged,omitempty"`
	Untagged abi.Layouts `json:"untagged,omitempty"`
	// Accepted says that the user has chosen to keep the data whatever has changed.
	Accepted bool `json:"accepted,omitempty"`
	// Parked says that the pipeline went back to a version without this node, whose data waits for a later one.
	Parked bool `json:"parked,omitempty"`
}

// Load reads a store's manifest, or makes one with a new ID if it has none.
func Load(s store.Reader) (*Manifest, error) {
	stored, err := s.Get(store.Manifests.Key())
	if err != nil {
		return nil, err
	}
	m := &Manifest{Nodes: map[string]Node{}, Identities: map[string]Identity{}}
	if stored == nil {
		m.ID = newID()
		return m, nil
	}
	text, err := wire.BodyUpTo(stored, version)
	if err != nil {
		return nil, err
	}
	return m, json.Unmarshal(text, m)
}

// Change returns the change that stores the manifest.
func (m *Manifest) Change() store.Change {
	text, _ := json.Marshal(m) // It holds only strings and numbers.
	return store.Change{Key: store.Manifests.Key(), Value: append([]byte{version}, text...)}
}

// Save stores the manifest, unless the store has it already.
func (m *Manifest) Save(s store.Store) error {
	change := m.Change()
	stored, err := s.Get(change.Key)
	if err != nil || bytes.Equal(stored, change.Value) {
		return err
	}
	if err = s.Commit(append(m.cleanup, change)); err == nil {
		m.cleanup = nil // A later Save would put outputs' cursors back.
	}
	return err
}

func describe(p *pipeline.Pipeline, actors []abi.Actor) map[string]Node {
	nodes := map[string]Node{}
	for _, in := range p.Inputs {
		nodes[in.Name] = Node{Kind: Input, Uses: in.Component.Name, Keys: []string{strings.Join(in.Key, ", ")}}
	}
	for i, a := range p.Actors {
		desc := actors[i].Description()
		node := Node{Kind: Actor, Uses: desc.Name, Params: map[string]string{}, Versions: []uint32{desc.StateVersion}}
		node.Tagged = len(desc.Layouts) > 0
		for _, port := range a.From {
			node.Keys = append(node.Keys, nodes[port.Node].Keys...)
		}
		if len(a.Key) > 0 {
			node.Keys = []string{strings.Join(a.Key, ", ")}
		}
		slices.Sort(node.Keys)
		node.Keys = slices.Compact(node.Keys)
		for _, param := range desc.Params {
			if param.ShapesState {
				node.Params[param.Name] = digest(a.Params, param)
			}
		}
		nodes[a.Name] = node
	}
	for _, out := range p.Outputs {
		nodes[out.Name] = Node{Kind: Output, Uses: out.Component.Name}
	}
	return nodes
}

func digest(params pipeline.Table, param abi.Param) string {
	text := []byte(param.Default)
	if value, ok := params[param.Name]; ok {
		text, _ = json.Marshal(value) // Only NaN fails, and digests as nothing.
	}
	return digestOf(text)
}

func digestOf(text []byte) string {
	// A number reads the same whether or not it came from the environment, as text.
	sum := sha256.Sum256(bytes.Trim(text, `"`))
	return hex.EncodeToString(sum[:8])
}
