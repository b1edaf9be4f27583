package host

import (
	"cmp"
	"fmt"
	"regexp"

	"github.com/redpanda-data/benthos/v4/public/service"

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
		Name: name, Spec: specOf(in.Options),
		Capabilities: connector.Capabilities{
			Delivery: connector.AtLeastOnce, HasPosition: true, StampsTime: in.StampsTime,
		},
		New: func(conf *service.ParsedConfig, env connector.Env) (stream.Input, error) {
			reader, err := construct(in.New, in.Options, conf, env)
			if err != nil {
				return nil, err
			}
			return newReaderInput(reader, env, stream.Traits{Finite: in.Finite, Replayable: in.Replayable}), nil
		},
	}
	if in.Finite {
		described.Finite = connector.Always
	}
	return described
}

func (out Output) describe(name string) connector.Output {
	return connector.Output{
		Name: name, Spec: specOf(out.Options), Capabilities: connector.Capabilities{Delivery: connector.AtLeastOnce},
		New: func(conf *service.ParsedConfig, env connector.Env) (stream.Output, error) {
			if _, err := encode.New(env.Encoding("")); err != nil {
				return nil, err
			}
			writer, err := construct(out.New, out.Options, conf, env)
			if err != nil {
				return nil, err
			}
			return &writerOutput{writer: writer, env: env}, nil
		},
	}
}

func specOf(options []Option) *service.ConfigSpec {
	spec := service.NewConfigSpec()
	if len(options) == 0 {
		return spec.Field(service.NewObjectField("").Default(map[string]any{}))
	}
	for _, o := range options {
		field := newField[o.Type](o.Name).Description(o.Help)
		if !o.Required {
			field = field.Optional()
		}
		spec = spec.Field(field)
	}
	return spec
}

var newField = [...]func(name string) *service.ConfigField{
	TextOption: service.NewStringField, TextsOption: service.NewStringListField, IntOption: service.NewIntField,
	FloatOption: service.NewFloatField, BoolOption: service.NewBoolField,
	// Only its example tells the checks that a field is a duration.
	DurationOption: func(name string) *service.ConfigField { return service.NewDurationField(name).Example("1s") },
}

// construct calls the New of an Input or Output.
func construct[T any](
	build func(Config) (T, error), declared []Option, conf *service.ParsedConfig, env connector.Env,
) (made T, err error) {
	c := Config{Node: env.Node, Dir: env.Dir, Log: env.Log, options: &connector.Options{Conf: conf}}
	for _, o := range declared {
		// Benthos lets any list be left out.
		if o.Required && o.Type == TextsOption && len(c.Texts(o.Name)) == 0 {
			return made, c.Errorf(o.Name, "give at least one. %s", o.Help)
		}
	}
	made, err = build(c)
	return made, cmp.Or(c.options.Err, err)
}
