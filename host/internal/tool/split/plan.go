package split

import "encoding/json"

// A MicroWorkflow is one group, as plan.json has it.
type MicroWorkflow struct {
	Name     string   `json:"name"`
	Vertices []string `json:"vertices"`
	// Edges are those within the group.
	Edges [][2]string `json:"edges"`
	// Consumer lists the vertices that have an edge from another group, or none from anywhere.
	Consumer []string `json:"consumer"`
	// Producer lists the vertices that have an edge to another group, or none to anywhere.
	Producer []string `json:"producer"`
}

// ends reports, for each vertex, whether its group's consumer feeds it and whether it feeds the producer.
func (c *cut) ends() (consumed, produced []bool) {
	type edges struct{ inner, outer bool }
	in, out := make([]edges, len(c.of)), make([]edges, len(c.of))
	for _, e := range c.Edges {
		if c.of[e.From] == c.of[e.To] {
			out[e.From].inner, in[e.To].inner = true, true
		} else {
			out[e.From].outer, in[e.To].outer = true, true
		}
	}
	consumed, produced = make([]bool, len(c.of)), make([]bool, len(c.of))
	for v := range c.of {
		consumed[v], produced[v] = in[v].outer || !in[v].inner, out[v].outer || !out[v].inner
	}
	return consumed, produced
}

func (c *cut) microWorkflows() []MicroWorkflow {
	all := make([]MicroWorkflow, len(c.groups))
	for i, name := range c.groups {
		all[i] = MicroWorkflow{Name: name, Edges: [][2]string{}}
	}
	consumed, produced := c.ends()
	for v, vertex := range c.Vertices {
		m := &all[c.of[v]]
		if m.Vertices = append(m.Vertices, vertex.Name); consumed[v] {
			m.Consumer = append(m.Consumer, vertex.Name)
		}
		if produced[v] {
			m.Producer = append(m.Producer, vertex.Name)
		}
	}
	for _, e := range c.Edges {
		if m := &all[c.of[e.From]]; c.of[e.From] == c.of[e.To] {
			m.Edges = append(m.Edges, [2]string{c.Vertices[e.From].Name, c.Vertices[e.To].Name})
		}
	}
	return all
}

func planJSON(all []MicroWorkflow) []byte {
	text, _ := json.MarshalIndent(map[string][]MicroWorkflow{"micro_workflows": all}, "", "  ") // It holds only text.
	return append(text, '\n')
}
