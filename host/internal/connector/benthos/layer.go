// Package benthos is the adapter for Benthos. It checks a pipeline's components and turns them into inputs, outputs
// and actors whose callers know nothing of Benthos. A stock component is Benthos's, and a native one comes from the
// connector registry.
package benthos

import (
	"cmp"
	"errors"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"

	"github.com/redpanda-data/benthos/v4/public/bloblang"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/encode"
)

// Options configure a Layer. Only Connectors is required: the rest default to the process's streams and to no log.
type Options struct {
	Connectors *connector.Registry
	// Log should already name the pipeline. The Layer adds the node.
	Log    *slog.Logger
	Stdin  io.Reader
	Stdout io.Writer
	// StateDir becomes that of connector.Env.
	StateDir func() (string, error)
}

// A Layer makes the nodes of one pipeline. Its methods check all that they can
// and return either a result or problems. They have no side effects: nothing
// connects, listens or runs before Start, Open or NewInstance.
type Layer struct {
	pipeline *pipeline.Pipeline
	options  Options
	catalog  *catalog
	bloblang func() *bloblang.Environment
}

// New returns the Layer for a pipeline.
func New(p *pipeline.Pipeline, o Options) *Layer {
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	o.Stdin, o.Stdout = cmp.Or[io.Reader](o.Stdin, os.Stdin), cmp.Or[io.Writer](o.Stdout, os.Stdout)
	return &Layer{
		pipeline: p, options: o, catalog: newCatalog(o.Connectors),
		bloblang: sync.OnceValue(folder(p.Dir).bloblang),
	}
}

func (l *Layer) newNode(name string) *node {
	return &node{Layer: l, fail: func(error) {}, env: connector.Env{
		Pipeline: l.pipeline.Name, Node: name, Dir: l.pipeline.Dir,
		Log: l.options.Log.With("node", name), Stdin: l.options.Stdin, Stdout: l.options.Stdout,
		Redact: l.pipeline.Redact, StateDir: l.options.StateDir,
		ReadFile: func(file string, limit int) ([]byte, error) {
			return l.pipeline.ReadFile(l.pipeline.OptionWith(name, file), file, limit)
		},
	}}
}

// Input returns the stream of an input. Native components are returned as
// they are, without the cost of Benthos's wrapper around each message.
func (l *Layer) Input(in *pipeline.Input) (stream.Input, pipeline.Problems) {
	n := l.newNode(in.Name)
	n.env.Format = in.Format
	c := n.newChecker()
	config := c.linted(connector.KindInput, in.Path(), in.Component.Table())
	c.compare(l.options.Connectors.Inputs[in.Component.Name].Check, in.Path(in.Component.Name))
	switch {
	case c.problems != nil:
		return nil, c.problems.Sorted()
	case c.input != nil:
		return c.input, nil
	}
	return &stockInput{node: n, config: config, finite: !c.endless}, nil
}

// Output returns the stream of an output.
func (l *Layer) Output(out *pipeline.Output) (stream.Output, pipeline.Problems) {
	n := l.newNode(out.Name)
	n.env.Format, n.env.Fields, n.env.IDField = out.Format, out.Fields, out.IDField
	n.env.Inputs = l.pipeline.Inputs
	c := n.newChecker()
	c.bestEffort = out.BestEffort
	config := c.linted(connector.KindOutput, out.Path(), out.Component.Table())
	native, isNative := l.options.Connectors.Outputs[out.Component.Name]
	c.compare(native.Check, out.Path(out.Component.Name))
	if !isNative {
		if _, err := encode.New(n.env.Encoding("")); err != nil {
			c.blame(out.Path(), err)
		}
	}
	switch {
	case c.problems != nil:
		return nil, c.problems.Sorted()
	case c.output != nil:
		return c.output, nil
	}
	return n.newStockOutput(config), nil
}

// Actor returns an actor that has a mapping or processors.
func (l *Layer) Actor(a *pipeline.Actor) (abi.Actor, pipeline.Problems) {
	n := l.newNode(a.Name)
	c := n.newChecker()
	actor := &benthosActor{timeout: a.Timeout, redact: l.pipeline.Redact}
	switch {
	case a.Mapping != "":
		if executor := c.mapping(a.Path("mapping"), a.Mapping); executor != nil {
			m := newMapping(a.Mapping, executor, n.env.Log)
			actor.name, actor.newStep = "mapping", func() (step, error) { return m, nil }
			actor.stateless = !ordered().MatchString(a.Mapping)
		}
	case a.Processors != nil:
		var configs []any
		for i, table := range a.Processors {
			configs = append(configs, c.linted(connector.KindProcessor, element(a.Path("processors"), i), table))
		}
		actor.name, actor.newStep = "processors", func() (step, error) { return n.newProcessors(configs, a.Timeout) }
	default:
		c.fail(a.Path(), "has neither a mapping nor processors")
	}
	if c.problems != nil {
		return nil, c.problems.Sorted()
	}
	return actor, nil
}

// compare runs a native component's check against the other nodes, if it has one.
func (c *checker) compare(check func(*pipeline.Pipeline, connector.Env) error, path []string) {
	if check == nil {
		return
	}
	if err := check(c.pipeline, c.env); err != nil {
		c.failOption(path, err)
	}
}

// blame reports a component's refusal of its options, unless variables that are not set may explain it.
func (c *checker) blame(path []string, err error) {
	if unresolved := c.pipeline.Unresolved(path); unresolved != nil {
		c.problems = append(c.problems, unresolved...)
		return
	}
	c.failOption(path, err)
}

// failOption reports an error at path, or at the option below it that the error names.
func (c *checker) failOption(path []string, err error) {
	if option, ok := errors.AsType[*connector.OptionError](err); ok {
		path, err = pipeline.Below(path, strings.Split(option.Option, ".")...), option.Err
	}
	c.fail(path, "%v", err)
}
