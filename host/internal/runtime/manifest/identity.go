package manifest

import (
	"crypto/rand"
	"encoding/hex"
)

// An Identity is how the outside world knows an input or output. MQTT client ids and
// Kafka's transactional ids are made from it, and each record's brume_id has its name.
type Identity struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

func newID() string {
	id := make([]byte, 8)
	rand.Read(id)
	return hex.EncodeToString(id)
}

// Identify returns the two parts of a node's Identity.
func (m *Manifest) Identify(node string) (id, name string) {
	if identity, ok := m.Identities[node]; ok {
		return identity.ID, identity.Name
	}
	return m.ID, node
}

// Retire gives a new Identity to the next node with this name. An output that numbers its records from 1 again needs
// one, or Kafka would drop them as repeats.
func (m *Manifest) Retire(node string) { m.Identities[node] = Identity{newID(), node} }

// Renew gives a node a new ID, and returns it.
func (m *Manifest) Renew(node string) string {
	_, name := m.Identify(node)
	m.Identities[node] = Identity{newID(), name}
	return m.Identities[node].ID
}

// Rename moves a node to another name, with its Identity.
func (m *Manifest) Rename(from, to string) {
	node, known := m.Nodes[from]
	delete(m.Nodes, from)
	if delete(m.Nodes, to); known {
		m.Nodes[to] = node
	}
	id, name := m.Identify(from)
	m.Identities[to] = Identity{id, name}
	m.Retire(from)
}

// Fork gives a copy of a store new identities, for every node or for all but its inputs.
func (m *Manifest) Fork(keepInputs bool) {
	identities := map[string]Identity{}
	for name, node := range m.Nodes {
		if keepInputs && node.Kind == Input {
			id, first := m.Identify(name)
			identities[name] = Identity{id, first}
		}
	}
	m.ID, m.Identities = newID(), identities
}
