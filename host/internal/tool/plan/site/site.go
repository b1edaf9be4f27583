// Package site reads a site file: the machines that a pipeline may run on, the delays
// between them, the streams that enter it, and what is known of its parts.
package site

import (
	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

// Bounds on a site file.
const (
	MaxMachines = 128
	MaxStreams  = 4096
)

// A Site is a checked site file. Its lists are in the file's order.
type Site struct {
	Machines []Machine
	Cloud    int
	// Delay[a][b] is the milliseconds one way from machine a to machine b.
	Delay   [][]float64
	Streams []Stream
	// Vertices are the pipeline's inputs, actors and outputs, each after those that it reads.
	Vertices []*Vertex

	form *pipeline.Form
}

// A Machine is what the file calls a node. Its limits are +Inf if the file gives none.
type Machine struct {
	Name string
	// Bandwidth is in bytes a second, sent and received together, and Capacity in cores.
	Bandwidth, Capacity float64

	// region is its name in the file of delays.
	region string
}

// A Stream is a source of records for one input.
type Stream struct {
	Name string
	// Input is a place in Vertices, and Origin one in Machines.
	Input, Origin int
	// Rate is in records a second, and Size in bytes a record.
	Rate, Size float64
	// Keys lists the keys that it holds. With none, it may hold any.
	Keys []string
}

// The kinds of vertex, as the tables of both files name them.
const (
	Input  = "input"
	Actor  = "actor"
	Output = "output"
)

// A Vertex is a node of the pipeline.
type Vertex struct {
	Kind, Name string
	From       []Edge
	// Pin lists the machines that it may run on, or is nil for all. AtOrigin keeps it at each stream's origin.
	Pin      []int
	AtOrigin bool
	// Copies is the most machines that it may run on.
	Copies int
	// Stateful says that it must see all of a key's records, and Rekeys that those it emits have other keys.
	Stateful, Rekeys bool
	// Keyed says that it has a key option.
	Keyed bool
	Profile
}

// An Edge names a port of the vertex at that place in Site.Vertices.
type Edge struct {
	Vertex int
	Port   string
}

// A Profile says what a vertex does with a record. What is not known is nil or absent.
type Profile struct {
	// Cost is in nanoseconds of one core.
	Cost *float64
	// Ports is by name; the main port's is empty.
	Ports map[string]Yield
}

// A Yield is what one port emits: Selectivity records for each that the vertex gets, of Size bytes each.
type Yield struct{ Selectivity, Size *float64 }

// Problem blames a key of the file.
func (s *Site) Problem(path []string, format string, args ...any) pipeline.Problem {
	return s.form.Problem(path, format, args...)
}
