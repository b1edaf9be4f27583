package manifest

import (
	"maps"
	"slices"
)

// A Decision is one that the user must make about a node's data before a version can run. It can always be dropped.
type Decision struct {
	Node string
	Kind Kind
	// Keep says that the actor's state can be used as it is.
	Keep bool
	// RenameTo lists, for a node that the pipeline no longer has, its new nodes of the same kind.
	RenameTo []string
}

// Decisions returns one for each node that Update has found a problem with.
func (m *Manifest) Decisions() []Decision { return m.decisions }

// ask notes a decision. A node with several problems can be kept only if each of them allows that.
func (m *Manifest) ask(d Decision) {
	if last := len(m.decisions) - 1; last >= 0 && m.decisions[last].Node == d.Node {
		m.decisions[last].Keep = m.decisions[last].Keep && d.Keep
		return
	}
	m.decisions = append(m.decisions, d)
}

// newcomers lists the nodes of a kind that the manifest lacks.
func (m *Manifest) newcomers(nodes map[string]Node, kind Kind) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(nodes)), func(name string) bool {
		_, known := m.Nodes[name]
		return known || nodes[name].Kind != kind
	})
}
