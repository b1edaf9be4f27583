// Package pipeline reads a pipeline file into a checked graph.
package pipeline

import (
	"time"

	"github.com/brume-edge/brume/host/internal/config/pack"
	"github.com/brume-edge/brume/host/internal/core/record"
)

// A Pipeline is a checked pipeline file, with its defaults filled in, its
// variables replaced, and its paths resolved.
type Pipeline struct {
	// File is the path as the user gave it, and Dir its absolute folder.
	File, Dir string
	// Name defaults to the file's name without its extension.
	Name  string
	State State
	// Inputs and Outputs are in the file's order. Each actor comes after those that it reads.
	Inputs  []*Input
	Actors  []*Actor
	Outputs []*Output
	// Executable is the packed file that the pipeline came from, if it did, and Pack what that holds.
	Executable string
	Pack       *pack.Pack

	doc        Document
	unresolved []unresolved
	secrets    []string
	// files is shared by copies of the Pipeline.
	files *fileList
}

// State is the [state] table.
type State struct {
	Dir string
	// Store is "local", "kafka", "memory", or empty to let the inputs decide.
	Store          string
	CommitInterval time.Duration
	// HasCommitInterval says that the file sets one, if only of 0.
	HasCommitInterval bool
	// Cache bounds the bytes of keyed state that are held in memory.
	Cache int64
	// MaxDeadLetters bounds the bytes of dead letters in the store. Zero leaves that to the size of the disk.
	MaxDeadLetters int64
	// Final says that time ends with the inputs, as --final does.
	Final bool

	// The rest is for the store "kafka". Host is empty if one is to be made up.
	Host           string
	Standbys       int
	SessionTimeout time.Duration
}

// InKafka reports whether hosts share the state.
func (s State) InKafka() bool { return s.Store == "kafka" }

// A Table is a TOML table whose keys belong to someone else: a component's
// options or an actor's params. Its values are string, int64, float64, bool,
// time.Time, []any and Table.
type Table map[string]any

// A Component is a Benthos input, output or processor with its options.
type Component struct {
	Name    string
	Options Table
	// Value stands in place of Options for the few components that take a list or text, such as fallback.
	Value any
	// Timing is set for an input.
	Timing Timing
}

// Table returns the component as it is written: a table with its name as the only key.
func (c Component) Table() Table {
	if c.Value != nil {
		return Table{c.Name: c.Value}
	}
	return Table{c.Name: c.Options}
}

// IsChannel reports whether the component is one end of a channel between micro-workflows.
func (c Component) IsChannel() bool { return c.Name == "channel" }

// The ports that the host knows by name.
const (
	ErrorsPort = "errors"
	LatePort   = "late"
)

// A Port is one of a node's streams of records. The main one has no name.
type Port struct{ Node, Name string }

func (p Port) String() string {
	if p.Name == "" {
		return p.Node
	}
	return p.Node + "." + p.Name
}

// Input is an [input.NAME] table.
type Input struct {
	Name, Group string
	Component   Component
	Format      record.Format
	Each        string
	Key         []string

	Time, TimeFormat string
	// MoreTime has the fields after the first, where time is a list.
	MoreTime  []string
	TimeZone  *time.Location
	Watermark Watermark
	MaxDelay  time.Duration
	// AnyOrder is set for files with no max_delay: the watermark waits for every row that is yet to be read.
	AnyOrder bool
	// IdleAfter and MaxAhead are off at 0.
	IdleAfter, KeyIdleAfter, MaxAhead time.Duration
	// MaxLead is how many records the input may read while its watermark is ahead
	// of an input that it merges with.
	MaxLead int

	Dedupe    string
	DedupeFor time.Duration
}

// Actor is an [actor.NAME] table. Exactly one of Wasm, Script, Use, Mapping and Processors is set.
type Actor struct {
	Name, Group string
	From        []Port
	// Via names the input that brings a node's records, if they come through a repartition topic. No file sets it.
	Via map[string]string

	Wasm, Script, Use, Mapping string
	Processors                 []Table

	Source, SHA256 string
	Params         Table
	Key            []string
	// OrderByTime is order = "time".
	OrderByTime bool

	// Parallelism is the number of instances at the start.
	Parallelism int
	// Auto is parallelism = "auto". MaxParallelism is 0 when the host is to count its cores.
	Auto                           bool
	MinParallelism, MaxParallelism int
	LatencyTarget                  time.Duration

	Memory  int64
	Timeout time.Duration
	// StateTTL is off at 0.
	StateTTL time.Duration
	// MaxTraps is how many records in a row may crash the actor before the pipeline stops.
	MaxTraps int
}

// Output is an [output.NAME] table.
type Output struct {
	Name, Group string
	From        []Port
	Component   Component
	Format      record.Format
	Fields      []string
	IDField     string
	// MaxBacklog is 0 when the host is to choose.
	MaxBacklog int64
	// DropOldest is when_full = "drop_oldest".
	DropOldest bool
	// BestEffort is delivery = "best_effort".
	BestEffort bool
	Eager      bool
	// WatermarkEvery is for a channel. At 0 watermarks travel only with records.
	WatermarkEvery time.Duration
	// Scatters marks a channel that is a repartition topic. The file cannot set it.
	Scatters bool
}
