// Package admin shows, checks and changes the store of a pipeline that is not running.
package admin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/state/outbox"
	"github.com/brume-edge/brume/host/internal/state/override"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// An InvalidChange says that what was asked for does not fit what the store holds. Nothing has changed.
type InvalidChange string

func (r InvalidChange) Error() string { return string(r) }

func refuse(format string, args ...any) error { return InvalidChange(fmt.Sprintf(format, args...)) }

// NoSuchNode is the InvalidChange for a name that the store does not know.
type NoSuchNode struct{ error }

func (e NoSuchNode) Unwrap() error { return e.error }

func find(m *manifest.Manifest, name string) (manifest.Node, error) {
	node, ok := m.Nodes[name]
	if !ok {
		return node, NoSuchNode{
			refuse("the store has no node %q%s", name, suggest.Hint(name, slices.Sorted(maps.Keys(m.Nodes)))),
		}
	}
	return node, nil
}

// A Summary says what a store holds.
type Summary struct {
	ID    string  `json:"id,omitempty"`
	Nodes []*Node `json:"nodes"`
}

// A Node says what a store holds for one node.
type Node struct {
	Name string `json:"name"`
	// Kind is empty if only dead letters are left of it.
	Kind   manifest.Kind `json:"kind,omitempty"`
	Keys   int64         `json:"keys"`
	Timers int64         `json:"timers"`
	// Held counts the records that wait for order = "time", and Backlog those that wait for an output.
	Held        int64 `json:"held"`
	Backlog     int64 `json:"backlog"`
	DeadLetters int64 `json:"dead_letters"`
	// Bytes counts its keys and values, dead letters included.
	Bytes     int64  `json:"bytes"`
	Watermark string `json:"watermark,omitempty"`
	// The rest are overrides, made while it ran. Module and Candidate are digests.
	Parallelism int    `json:"parallelism,omitempty"`
	Module      string `json:"module,omitempty"`
	Candidate   string `json:"candidate,omitempty"`
}

var kinds = []manifest.Kind{manifest.Input, manifest.Actor, manifest.Output, ""}

// Summarize reads the whole store.
func Summarize(s store.Reader) (Summary, error) {
	m, err := manifest.Load(s)
	if err != nil {
		return Summary{}, err
	}
	nodes := map[string]*Node{}
	for name, node := range m.Nodes {
		nodes[name] = &Node{Name: name, Kind: node.Kind}
	}
	err = outbox.EachLetter(s, 0, func(_ uint64, size int64, letter *store.DeadLetter) bool {
		if nodes[letter.Node] == nil {
			nodes[letter.Node] = &Node{Name: letter.Node}
		}
		nodes[letter.Node].DeadLetters++
		nodes[letter.Node].Bytes += size
		return true
	})
	if err != nil {
		return Summary{}, err
	}
	summary := Summary{ID: m.ID, Nodes: slices.AppendSeq([]*Node{}, maps.Values(nodes))}
	slices.SortFunc(summary.Nodes, func(a, b *Node) int {
		return cmp.Or(slices.Index(kinds, a.Kind)-slices.Index(kinds, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	for _, node := range summary.Nodes {
		if err := node.measure(s); err != nil {
			return Summary{}, fmt.Errorf("%s.%s: %w", node.Kind, node.Name, err)
		}
	}
	return summary, nil
}

// spaces lists the key spaces of the node's kind, and that of overrides, which the manifest does not count as data.
func (n *Node) spaces() []store.Space { return append(slices.Clone(n.Kind.Spaces()), store.Overrides) }

func (n *Node) measure(s store.Reader) error {
	for _, space := range n.spaces() {
		if err := store.Each(s, store.Prefix(space.Of(n.Name)), n.count); err != nil {
			return err
		}
	}
	switch n.Kind {
	case manifest.Input:
		watermark, err := engine.StoredWatermark(s, n.Name)
		if watermark != record.NoTime {
			n.Watermark = string(record.AppendTime(nil, watermark))
		}
		return err
	case manifest.Actor:
		o, err := override.Read(s, n.Name)
		n.Parallelism, n.Module, n.Candidate = o.Parallelism, o.Module, o.Candidate
		return err
	case manifest.Output:
		queue, err := outbox.Open(s, outbox.Options{Output: n.Name})
		if err != nil {
			return err
		}
		n.Backlog = queue.Backlog().Records
	}
	return nil
}

func (n *Node) count(key, value []byte) error {
	n.Bytes += int64(len(key) + len(value))
	switch store.Space(key[0]) {
	case store.Held:
		n.Held++
	case store.Keyed:
		state, err := store.ParseKeyState(value, nil)
		n.Keys, n.Timers = n.Keys+1, n.Timers+int64(len(state.Timers))
		return err
	}
	return nil
}
