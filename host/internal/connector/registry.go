// Package connector is the registry of inputs, outputs and processors, and holds what they share.
//
// Each folder below it is one connector, whose component.go describes its components: their names, options, help and
// Capabilities. Package wiring lists them.
package connector

import (
	"maps"
	"slices"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

// A Kind is a sort of component.
type Kind string

// The kinds of component that a pipeline can hold.
const (
	KindInput     Kind = "input"
	KindOutput    Kind = "output"
	KindProcessor Kind = "processor"
	KindScanner   Kind = "scanner"
)

// Kinds lists every Kind.
func Kinds() []Kind { return []Kind{KindInput, KindOutput, KindProcessor, KindScanner} }

// A Registry knows the components that a host's pipelines may use. It does not change once it is made.
type Registry struct {
	// Inputs, Outputs and Processors are the native components, by name. They replace stock ones of the same name.
	Inputs     map[string]Input
	Outputs    map[string]Output
	Processors map[string]Processor

	capabilities map[componentName]Capabilities
}

type componentName struct {
	kind Kind
	name string
}

// An Entry is an Input, an Output, a Processor, or Stock.
type Entry interface{ addTo(*Registry) }

// Stock has the capabilities of components that Benthos describes and makes, by kind and name.
type Stock map[Kind]map[string]Capabilities

func (s Stock) addTo(r *Registry) {
	for kind, byName := range s {
		for name, capabilities := range byName {
			r.capabilities[componentName{kind, name}] = capabilities
		}
	}
}

func (in Input) addTo(r *Registry) {
	r.Inputs[in.Name], r.capabilities[componentName{KindInput, in.Name}] = in, in.Capabilities
}

func (out Output) addTo(r *Registry) {
	r.Outputs[out.Name], r.capabilities[componentName{KindOutput, out.Name}] = out, out.Capabilities
}

func (p Processor) addTo(r *Registry) {
	r.Processors[p.Name], r.capabilities[componentName{KindProcessor, p.Name}] = p, p.Capabilities
}

// NewRegistry returns a registry of the entries. A later one replaces an earlier one of the same kind and name.
func NewRegistry(entries ...Entry) *Registry {
	r := &Registry{
		Inputs: map[string]Input{}, Outputs: map[string]Output{}, Processors: map[string]Processor{},
		capabilities: map[componentName]Capabilities{},
	}
	for _, entry := range entries {
		entry.addTo(r)
	}
	return r
}

// Capabilities returns those of a component. One that is not known has the zero value.
func (r *Registry) Capabilities(kind Kind, name string) Capabilities {
	return r.capabilities[componentName{kind, name}]
}

// Names lists, in order, the components of a kind whose capabilities are known.
func (r *Registry) Names(kind Kind) (names []string) {
	for c := range maps.Keys(r.capabilities) {
		if c.kind == kind {
			names = append(names, c.name)
		}
	}
	slices.Sort(names)
	return names
}

// Role returns the role of an option in any component of that name, or 0.
func (r *Registry) Role(component, option string) Role {
	for _, kind := range Kinds() {
		if role := r.Capabilities(kind, component).Roles[option]; role != 0 {
			return role
		}
	}
	return 0
}

// Parser returns a parser of pipeline files that use these components.
func (r *Registry) Parser(lookupEnv func(string) (string, bool)) pipeline.Parser {
	parser := pipeline.Parser{LookupEnv: lookupEnv, Timing: r.Timing}
	for c, capabilities := range r.capabilities {
		if capabilities.Bare {
			parser.Bare = append(parser.Bare, c.name)
		}
	}
	return parser
}

// Timing sums up an input and those inside it, for the defaults of its time options.
func (r *Registry) Timing(input pipeline.Component) pipeline.Timing {
	c, inner := r.Capabilities(KindInput, input.Name), input.Inputs()
	timing := pipeline.Timing{Files: c.ReadsFiles.Holds(input.Options), Stamped: c.StampsTime}
	if len(inner) > 0 {
		timing.Files = c.Finite.Holds(input.Options)
	}
	for _, nested := range inner {
		t := r.Timing(nested)
		timing.Files, timing.Stamped = timing.Files && t.Files, timing.Stamped || t.Stamped
	}
	return timing
}

// Finite reports whether an input ends by itself, as far as its options show.
func (r *Registry) Finite(input pipeline.Component) bool {
	endless := func(nested pipeline.Component) bool { return !r.Finite(nested) }
	return r.Capabilities(KindInput, input.Name).Finite.Holds(input.Options) &&
		!slices.ContainsFunc(input.Inputs(), endless)
}

// ReadsStdin reports whether an input, or one inside it, reads the process's standard input.
func (r *Registry) ReadsStdin(input pipeline.Component) bool {
	return r.Capabilities(KindInput, input.Name).ReadsStdin || slices.ContainsFunc(input.Inputs(), r.ReadsStdin)
}

// UsesHostKey reports whether an input, or one inside it, needs the key that Brume made for this host.
func (r *Registry) UsesHostKey(input pipeline.Component) bool {
	return r.Capabilities(KindInput, input.Name).UsesHostKey.Holds(input.Options) ||
		slices.ContainsFunc(input.Inputs(), r.UsesHostKey)
}
