package engine

import (
	"bytes"
	"slices"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// KeyEntries returns one key's entries as the store would hold them after a commit: its
// keyed state, if it has any, then up to limit entries of its collections.
func (e *Engine) KeyEntries(actor int, key []byte, limit int) (entries []store.Change, err error) {
	a := e.actors[actor]
	defer e.cache.trim()
	entry, err := a.table.get(key)
	if err != nil || len(entry.state()) == 0 {
		return nil, err
	}
	entries = append(entries, store.Change{
		Key: store.AppendKeyedKey(a.table.prefix, key), Value: bytes.Clone(entry.state()),
	})
	var state store.KeyState
	a.table.read(entry, &state)
	all := store.Prefix(store.AppendScoped(store.Collections.Of(a.name), key))
	e.residents.release(string(all.From))
	for state.Collections && len(entries) <= limit {
		next, err := e.draft.Seek(all)
		if next.Key == nil || err != nil {
			return entries, err
		}
		entries, all.From = append(entries, next), append(bytes.Clone(next.Key), 0)
	}
	return entries, nil
}

// A Tap sees the records that one node sends, or that one output gets. See blocks the pipeline, and must not keep them.
type Tap struct {
	Node string
	See  func(port string, rec *record.Record)
}

// AddTap starts a tap, and reports whether there is such a node.
func (e *Engine) AddTap(tap *Tap) bool {
	if e.nodes[tap.Node] == nil && e.outputIndex(tap.Node) < 0 {
		return false
	}
	e.taps = append(e.taps, tap)
	return true
}

func (e *Engine) outputIndex(name string) int {
	return slices.IndexFunc(e.cfg.Pipeline.Outputs, func(out *pipeline.Output) bool { return out.Name == name })
}

// RemoveTap ends a tap.
func (e *Engine) RemoveTap(tap *Tap) {
	e.taps = slices.DeleteFunc(e.taps, func(t *Tap) bool { return t == tap })
}

// tapped reports whether there is a tap, which also sees the ports that no node reads.
func (e *Engine) tapped() bool { return len(e.taps) > 0 }

func (e *Engine) serveTaps() {
	for _, tap := range e.taps {
		n := e.nodes[tap.Node]
		if n == nil {
			for rec := range e.outputs[e.outputIndex(tap.Node)].all {
				tap.See("", rec.Record)
			}
			continue
		}
		for _, port := range append([]*port{&n.main, &n.errors}, n.named...) {
			for r := port.reader(); len(r.records) > 0; r.advance() {
				tap.See(port.name, &r.records[0])
			}
		}
	}
}
