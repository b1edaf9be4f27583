package admin

import (
	"bytes"

	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// Preview refuses what Apply would, and otherwise returns the store as Apply would leave it. It changes nothing, so
// the pipeline may be running. Only the manifest, and ranges within one node's data, are read as edited.
func (e Edits) Preview(s store.Reader) (store.Reader, error) {
	m, err := manifest.Load(s)
	if err != nil {
		return nil, err
	}
	p := &preview{s, m, map[string]string{}}
	for _, name := range e.Drop {
		if _, err := find(m, name); err != nil {
			return nil, err
		}
		delete(m.Nodes, name)
		p.sources[name] = noNode
	}
	for _, r := range e.Rename {
		if err := checkRename(p, m, r.From, r.To, r.Kind); err != nil {
			return nil, err
		}
		m.Rename(r.From, r.To)
		p.sources[r.To], p.sources[r.From] = p.source(r.From), noNode
	}
	for _, name := range e.Keep {
		if err := accept(m, name); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// noNode is a name that no node can have.
const noNode = ""

type preview struct {
	stored   store.Reader
	manifest *manifest.Manifest
	// sources says, for each node that is edited, under which name its data is stored now.
	sources map[string]string
}

func (p *preview) source(node string) string {
	if source, edited := p.sources[node]; edited {
		return source
	}
	return node
}

func withNode(key []byte, node string) []byte {
	_, rest, _ := store.CutNode(key)
	return append(store.Space(key[0]).Of(node), rest...)
}

func (p *preview) Get(key []byte) ([]byte, error) {
	if node, _, ok := store.CutNode(key); ok {
		key = withNode(key, p.source(string(node)))
	} else if bytes.Equal(key, store.Manifests.Key()) {
		return p.manifest.Change().Value, nil
	}
	return p.stored.Get(key)
}

func (p *preview) Scan(r store.Range, visit func(key, value []byte) bool) error {
	node, _, ok := store.CutNode(r.From)
	source := p.source(string(node))
	if !ok || source == string(node) {
		return p.stored.Scan(r, visit)
	}
	there := store.Prefix(store.Space(r.From[0]).Of(source))
	there.From, there.Reverse = withNode(r.From, source), r.Reverse
	return p.stored.Scan(there, func(key, value []byte) bool {
		key = withNode(key, string(node))
		return !r.Holds(key) || visit(key, value)
	})
}
