// Package workflow holds a workflow as a graph, and reads one from Pegasus DAX or WfFormat.
package workflow

import "slices"

// A Graph has no edge twice. Its vertices and edges are in the order of its file.
type Graph struct {
	Name     string
	Vertices []Vertex
	Edges    []Edge

	index map[string]int
	edges map[[2]int]struct{}
}

// A Vertex is a task of an imported workflow, or a node of a pipeline.
type Vertex struct {
	// Name is unique. Task says what it runs, and other vertices may run the same.
	Name, Task string
	// Seconds is its run time, or 0 if that is unknown.
	Seconds float64
}

// An Edge joins two vertices, by index.
type Edge struct {
	From, To int
	// Bytes is the size of the files that pass along it, or 0 if that is unknown.
	Bytes float64
}

// New returns an empty graph.
func New(name string) *Graph {
	return &Graph{Name: name, index: map[string]int{}, edges: map[[2]int]struct{}{}}
}

// Add adds a vertex, unless its name is taken.
func (g *Graph) Add(v Vertex) (added bool) {
	if _, taken := g.index[v.Name]; taken {
		return false
	}
	g.index[v.Name], g.Vertices = len(g.Vertices), append(g.Vertices, v)
	return true
}

// Find returns the index of the vertex with that name.
func (g *Graph) Find(name string) (v int, found bool) {
	v, found = g.index[name]
	return v, found
}

// Join adds an edge, unless it is there.
func (g *Graph) Join(from, to int) {
	if _, known := g.edges[[2]int{from, to}]; !known {
		g.edges[[2]int{from, to}], g.Edges = struct{}{}, append(g.Edges, Edge{From: from, To: to})
	}
}

// Neighbours lists, for each vertex, those that have an edge to it and those that it has an edge to.
func (g *Graph) Neighbours() (parents, children [][]int) {
	parents, children = make([][]int, len(g.Vertices)), make([][]int, len(g.Vertices))
	for _, e := range g.Edges {
		parents[e.To], children[e.From] = append(parents[e.To], e.From), append(children[e.From], e.To)
	}
	return parents, children
}

// Cycles returns cycles that share no vertex, each in the direction of its edges.
// There is at least one if the graph has any.
func (g *Graph) Cycles() (cycles [][]int) {
	parents, children := g.Neighbours()
	waiting := make([]int, len(g.Vertices))
	var ready []int
	for v := range waiting {
		if waiting[v] = len(parents[v]); waiting[v] == 0 {
			ready = append(ready, v)
		}
	}
	for i := 0; i < len(ready); i++ {
		for _, child := range children[ready[i]] {
			if waiting[child]--; waiting[child] == 0 {
				ready = append(ready, child)
			}
		}
	}
	// Each vertex that still waits has a parent that does, so a walk through those meets itself or an earlier walk.
	seen := make([]bool, len(g.Vertices))
	for v := range waiting {
		var walk []int
		for waiting[v] > 0 && !seen[v] {
			seen[v], walk = true, append(walk, v)
			v = parents[v][slices.IndexFunc(parents[v], func(p int) bool { return waiting[p] > 0 })]
		}
		if start := slices.Index(walk, v); start >= 0 {
			slices.Reverse(walk[start+1:])
			cycles = append(cycles, walk[start:])
		}
	}
	return cycles
}
