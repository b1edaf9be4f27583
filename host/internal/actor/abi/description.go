package abi

import (
	"encoding/json"
	"slices"
)

// A Description is what an actor says about itself, given its params.
type Description struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`

	// Fields are extracted for the actor. Payload and Metadata ask for those parts of each record too.
	Fields   []string `json:"fields"`
	Payload  bool     `json:"payload"`
	Metadata bool     `json:"metadata"`
	// Identifiers are the indexes of the Fields that keep their spelling.
	Identifiers []uint32 `json:"identifiers,omitempty"`

	Values      []string `json:"values"`
	Collections []string `json:"collections"`
	Ports       []string `json:"ports"`
	Counters    []string `json:"counters"`
	// OptionalPorts are those of Ports whose records go to the main port while no node reads them.
	OptionalPorts []string `json:"optional_ports,omitempty"`
	// Tables are numbered after the Collections.
	Tables []TableFile `json:"tables,omitempty"`
	// Losses are those of Counters that count results which are cut short or missed.
	Losses []string `json:"losses"`
	// EventTimers says that it sets event-time timers, and so waits for watermarks.
	EventTimers bool `json:"event_timers"`
	// Outages asks for Call.Resumed.
	Outages bool `json:"outages,omitempty"`
	// Expect has keys that get an ExpectedTimer unless they have a record within ExpectWithin nanoseconds of the start.
	Expect       []string `json:"expect,omitempty"`
	ExpectWithin int64    `json:"expect_within,omitempty"`

	// Stateless says that it has no state and no timers, so any instance may have any record.
	Stateless bool `json:"stateless,omitempty"`
	// Merges says that it takes Call.Partial and Call.Parts.
	Merges bool `json:"merges,omitempty"`
	// Pinned says that its instances remember things, so a key must stay with one. No guest can say so.
	Pinned bool `json:"-"`

	StateVersion uint32   `json:"state_version"`
	UpgradesFrom []uint32 `json:"upgrades_from"`
	// Layouts name the parts of its state that correspond to a list in its params. It stores their tags with the state.
	Layouts Layouts `json:"layouts"`

	Params []Param `json:"params"`
	// Problems are its objections to the params. An actor with any is not run.
	Problems []Problem `json:"problems"`
}

// Layouts has the names of the parts in each of an actor's layouts.
type Layouts [][]string

// Equal reports whether both have the same parts in the same order.
func (l Layouts) Equal(other Layouts) bool { return slices.EqualFunc(l, other, slices.Equal) }

// A Param is one param that an actor takes.
type Param struct {
	Name string `json:"name"`
	// Type is text, int, float, bool, duration, list or table.
	Type     string `json:"type"`
	Help     string `json:"help"`
	Required bool   `json:"required"`
	// Default is JSON, or empty if there is none.
	Default json.RawMessage `json:"default,omitempty"`
	// ShapesState says that state written under one value is wrong under another.
	ShapesState bool `json:"shapes_state"`
}

// A Problem is something wrong with an actor's params.
type Problem struct {
	// Param is a dotted path below params, such as "pairs.0.x", or empty.
	Param   string `json:"param"`
	Message string `json:"message"`
}
