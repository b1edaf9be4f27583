package actor

import (
	"slices"
	"strconv"
	"time"
)

// Setup is where an actor reads its params and declares what it uses.
// Nothing on it fails: Brume reports every problem together, each with its line.
type Setup struct {
	ctx  *Context
	done bool

	name, summary     string
	sources           []string
	fields            []string
	identifiers       []int
	payload, metadata bool
	ports, optional   []string
	tables            []tableFile
	counters, losses  []string
	counts            []int64
	wallClockOnly     bool

	outages      bool
	expected     []string
	expectWithin time.Duration

	values, collections []string
	states              []keyedValue
	stateVersion        uint32
	upgradesFrom        []int
	merge               func(*Context, Part) error
	layouts             []layout
	// untagged has the parts of each layout in state that was written without it.
	untagged [][]string

	params   Param
	problems []problem
}

type problem struct{ param, message string }

// Describe gives the name and the one-line summary that brume inspect shows.
func (s *Setup) Describe(name, summary string) { s.name, s.summary = name, summary }

// Sources returns the node's from list, such as ["left", "sorted.late"].
func (s *Setup) Sources() []string { return slices.Clone(s.sources) }

// Field declares a field to read. Its name is matched literally first, then as
// a dotted path; "@name" reads metadata. An empty name gives the zero Field.
func (s *Setup) Field(name string) Field { return s.field(name, false) }

// Identifier is like Field, for one that is copied or made a key rather than calculated with. It keeps its
// spelling, so that the devices 1.10 and 1.1 stay apart: a number that would be a float comes as [KindJSON].
func (s *Setup) Identifier(name string) Field { return s.field(name, true) }

func (s *Setup) field(name string, identifier bool) Field {
	if s.mustBeOpen(name); name == "" {
		return Field{}
	}
	for i, declared := range s.fields {
		if declared == name && slices.Contains(s.identifiers, i) == identifier {
			return Field{uint32(i + 1)}
		}
	}
	if identifier {
		s.identifiers = append(s.identifiers, len(s.fields))
	}
	s.fields = append(s.fields, name)
	return Field{uint32(len(s.fields))}
}

// Port declares a port, which other nodes read as "node.name". Records on "late" are counted as late.
func (s *Setup) Port(name string) Port { return Port{s.declare(&s.ports, name)} }

// OptionalPort declares a port whose records go to the main one while no node reads it.
func (s *Setup) OptionalPort(name string) Port {
	s.declare(&s.optional, name)
	return s.Port(name)
}

// Counter declares a counter.
func (s *Setup) Counter(name string) Counter { return Counter{s.declare(&s.counters, name)} }

// LossCounter declares a counter of results that are cut short or missed, as at one of the
// actor's bounds. When it goes up Brume warns, and the run's exit status is not 0.
func (s *Setup) LossCounter(name string) Counter {
	s.declare(&s.losses, name)
	return s.Counter(name)
}

// NeedPayload asks for [Record.Payload], which costs a copy of each record.
func (s *Setup) NeedPayload() { s.payload = true }

// NeedMetadata asks for [Record.Meta].
func (s *Setup) NeedMetadata() { s.metadata = true }

// WallClockOnly promises that a [TimerHandler] sets no event timers, so that
// merged inputs need not keep pace with each other for its sake.
func (s *Setup) WallClockOnly() { s.wallClockOnly = true }

// StateVersion numbers the layout of the actor's state, which is 0 by default.
// Brume refuses to run it on state of any other version than those in
// upgradesFrom, and calls an [Upgrader] for each key that has one of those.
func (s *Setup) StateVersion(version int, upgradesFrom ...int) {
	s.stateVersion, s.upgradesFrom = uint32(version), upgradesFrom
}

func (s *Setup) mustBeOpen(name string) {
	if s.done {
		panic(strconv.Quote(name) + " is declared after Setup has returned")
	}
}

// declare returns 1 + the index of a name in a list, or 0 for no name.
func (s *Setup) declare(names *[]string, name string) uint32 {
	s.mustBeOpen(name)
	if name != "" && !slices.Contains(*names, name) {
		*names = append(*names, name)
	}
	return uint32(slices.Index(*names, name) + 1)
}

// declareState returns the index of a keyed value or collection, whose name must be its own.
func (s *Setup) declareState(names *[]string, name string) uint32 {
	if name == "" || slices.Contains(s.values, name) || slices.Contains(s.collections, name) {
		panic("state " + strconv.Quote(name) + " needs a name of its own")
	}
	return s.declare(names, name) - 1
}

func (s *Setup) run(c *Context, message []byte) {
	given, _ := cutValue(slices.Clone(message))
	s.ctx = c
	s.params = Param{setup: s, value: given.Get("params")}
	for source := range given.Get("sources").Items() {
		s.sources = append(s.sources, source.text)
	}
	for list := range given.Get("untagged").Items() {
		var parts []string
		for part := range list.Items() {
			parts = append(parts, part.text)
		}
		s.untagged = append(s.untagged, parts)
	}
	if err := c.actor.Setup(s); err != nil {
		s.problems = append(s.problems, problem{message: err.Error()})
	}
	// The host checks the names of the params themselves.
	for _, p := range s.params.children {
		p.refuseUnknown()
	}
	s.counts, s.done = make([]int64, len(s.counters)), true
	c.encoder.layouts, c.decoder.layouts = s.layouts, s.layouts
}

func (s *Setup) describe(dst []byte) []byte {
	e := new(Emitter)
	names := func(member string, names []string) {
		e.List(member)
		for _, name := range names {
			e.String("", name)
		}
		e.End()
	}
	e.String("name", s.name).String("summary", s.summary)
	names("fields", s.fields)
	if len(s.identifiers) > 0 {
		e.List("identifiers")
		for _, i := range s.identifiers {
			e.Int("", int64(i))
		}
		e.End()
	}
	names("values", s.values)
	names("collections", s.collections)
	names("ports", s.ports)
	if len(s.optional) > 0 {
		names("optional_ports", s.optional)
	}
	if len(s.tables) > 0 {
		e.List("tables")
		for _, t := range s.tables {
			e.Table("").String("param", t.param).String("column", t.column)
			names("options", t.options)
			e.End()
		}
		e.End()
	}
	names("counters", s.counters)
	if len(s.losses) > 0 {
		names("losses", s.losses)
	}
	if len(s.layouts) > 0 {
		e.List("layouts")
		for i := range s.layouts {
			names("", s.layouts[i].parts)
		}
		e.End()
	}
	if s.stateless() {
		e.Bool("stateless", true)
	}
	if s.merge != nil {
		e.Bool("merges", true)
	}
	if s.outages {
		e.Bool("outages", true)
	}
	if len(s.expected) > 0 {
		e.Int("expect_within", int64(s.expectWithin))
		names("expect", s.expected)
	}
	e.Bool("payload", s.payload).Bool("metadata", s.metadata)
	e.Bool("event_timers", s.ctx.timerHandler != nil && !s.wallClockOnly)
	e.Int("state_version", int64(s.stateVersion)).List("upgrades_from")
	for _, version := range s.upgradesFrom {
		e.Int("", int64(version))
	}
	e.End().List("params")
	for _, p := range s.params.children {
		e.Table("").String("name", p.name).String("type", p.typeName()).String("help", p.help)
		if p.fallback.Present() {
			e.Value("default", p.fallback)
		}
		e.Bool("required", p.required).Bool("shapes_state", p.shapesState).End()
	}
	e.End().List("problems")
	for _, p := range s.problems {
		e.Table("").String("param", p.param).String("message", p.message).End()
	}
	e.End()
	return appendValue(dst, Value{kind: KindTable, text: stringOf(e.body)})
}
