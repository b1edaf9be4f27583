package host

import (
	"fmt"
	"regexp"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/encode"
	"github.com/brume-edge/brume/host/internal/wiring"
)

// connectors returns a registry of the built-in components and the program's own.
func connectors(inputs map[string]Input, outputs map[string]Output) *connector.Registry {
	var entries []connector.Entry
	for name, in := range inputs {
		entries = append(entries, in.describe(checkedName(name)))
	}
	for name, out := range outputs {
		entries = append(entries, out.describe(checkedName(name)))
	}
	return wiring.Connectors(entries...)
}

// componentName is Benthos's rule.
var componentName = regexp.MustCompile(`^[a-z0-9]+(_[a-z0-9]+)*$`)

// checkedName also refuses the two components that the engine and the state in Kafka are built on.
func checkedName(name string) string {
	if !componentName.MatchString(name) || name == "channel" || name == "kafka" {
		panic(fmt.Sprintf("host: a component cannot be named %q; "+
			"use lower-case words joined by underscores, other than channel and kafka", name))
	}
	return name
}

func (in Input) describe(name string) connector.Input {
	described := connector.Input{
		Name: name, Spec: connector.SpecOf(declare(in.Options)...),
		Capabilities: connector.Capabilities{
			Delivery: connector.AtLeastOnce, HasPosition: true, StampsTime: in.StampsTime,
		},
		New: connector.WithOptions(func(o *connector.Options, env connector.Env) (stream.Input, error) {
			reader, err := construct(in.New, in.Options, o, env)
			if err != nil {
				return nil, err
			}
			return newReaderInput(reader, env, stream.Traits{Finite: in.Finite, Replayable: in.Replayable}), nil
		}),
	}
	if in.Finite {
		described.Finite = connector.Always
	}
	return described
}

func (out Output) describe(name string) connector.Output {
	return connector.Output{
		Name: name, Spec: connector.SpecOf(declare(out.Options)...),
		Capabilities: connector.Capabilities{Delivery: connector.AtLeastOnce},
		New: connector.WithOptions(func(o *connector.Options, env connector.Env) (stream.Output, error) {
			if _, err := encode.New(env.Encoding("")); err != nil {
				return nil, err
			}
			writer, err := construct(out.New, out.Options, o, env)
			if err != nil {
				return nil, err
			}
			return &writerOutput{writer: writer, env: env}, nil
		}),
	}
}

func declare(options []Option) (declared []connector.Option) {
	types := [...]string{
		TextOption: "text", TextsOption: "texts", IntOption: "int", FloatOption: "float", BoolOption: "bool",
		DurationOption: "duration",
	}
	for _, o := range options {
		declared = append(declared, connector.Option{
			Name: o.Name, Help: o.Help, Type: types[o.Type], Required: o.Required,
		})
	}
	return declared
}

// construct calls the New of an Input or Output.
func construct[T any](
	build func(Config) (T, error), declared []Option, options *connector.Options, env connector.Env,
) (made T, err error) {
	c := Config{Node: env.Node, Dir: env.Dir, Log: env.Log, options: options}
	for _, o := range declared {
		// Benthos lets any list be left out.
		if o.Required && o.Type == TextsOption && len(c.Texts(o.Name)) == 0 {
			return made, c.Errorf(o.Name, "give at least one. %s", o.Help)
		}
	}
	return build(c)
}
