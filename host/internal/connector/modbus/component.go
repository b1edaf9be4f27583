// Package modbus is an input that polls a Modbus device, and makes one record of each poll.
package modbus

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/modbus/bus"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// Input describes the modbus input.
func Input() connector.Input {
	return connector.Input{
		Name: "modbus",
		Spec: service.NewConfigSpec().
			Summary(
				"Polls a Modbus device over TCP or a serial line. Each poll is one record, with a field for each tag.").
			Fields(
				service.NewStringField("url").
					Description("`tcp://HOST:502`; `rtu:///dev/ttyUSB0?baud=19200&parity=even&stop_bits=1`; or "+
						"`rtu+tcp://HOST:PORT` for a converter that passes on serial frames. "+
						"Inputs with the same address share the line."),
				service.NewIntField("unit").Default(1).
					Description("The device's number on its line or behind its gateway, also called slave id."),
				service.NewStringField("device").Optional().
					Description("The records' field `device`. Default: the input's name."),
				service.NewDurationField("every").Default("1s").Description("The time from one poll to the next."),
				service.NewDurationField("timeout").Default("1s").
					Description("How long the device may take to answer one request."),
				service.NewObjectListField("tags", tagFields()...).Optional().Description("The values to read."),
				service.NewStringField("tags_from").Optional().
					Description("A CSV file with a row for each tag, and a column for each of a tag's options."),
				service.NewStringField("numbering").Optional().
					Description("How addresses are written: `from_0`, as on the wire; `from_1`; or `modicon`, where "+
						"40001 is the first holding register. Default: `from_0`."),
				service.NewStringField("order").Default("ABCD").
					Description("The byte order of tags that have none of their own."),
				service.NewIntField("max_gap").Default(16).Advanced().
					Description("How many unused registers a request may cover to save another, if the device "+
						"allows it. 0 reads nothing but the tags."),
			),
		// It does not declare StampsTime, since its times come from the host's clock, and in order.
		Capabilities: connector.Capabilities{
			Delivery: connector.BestEffort, Migration: connector.Movable,
			Roles: map[string]connector.Role{"url": connector.DeviceURL}, Peek: peek,
		},
		New: connector.WithOptions(newInput), Check: noteTagFile,
	}
}

func tagFields() []*service.ConfigField {
	return []*service.ConfigField{
		service.NewStringField("name").Description("The field of the record."),
		service.NewIntField("address").Description("Its first address, counted from 0 unless `numbering` is set."),
		service.NewStringField("table").Optional().Description("`holding` (default), `input`, `coil` or `discrete`."),
		service.NewStringField("type").Optional().
			Description("`uint16` (default), `int16`, `uint32`, `int32`, `uint64`, `int64`, `float32`, `float64`, " +
				"`bool` or `text`."),
		service.NewStringField("order").Optional().
			Description("The bytes as they arrive, with A the most significant: `ABCD`, `CDAB`, `BADC` or `DCBA`, " +
				"for a value of any size; or a letter for each byte."),
		service.NewIntField("bit").Optional().
			Description("Takes one bit as true or false. 0 is the least significant."),
		service.NewIntField("length").Optional().Description("The registers of a `text`, with two characters in each."),
		service.NewFloatField("scale").Optional().Description("Multiplies the value."),
		service.NewFloatField("offset").Optional().Description("Is added after `scale`."),
	}
}

// peek leaves a serial port to its lock. Behind a converter, nothing keeps two clients from taking each other's
// answers.
func peek(options pipeline.Table) error {
	url, _ := options["url"].(string)
	if a, _ := bus.ParseURL(url); a.RTU && a.Host != "" {
		return connector.ErrMayDisturb
	}
	return nil
}

// noteTagFile has the file packed even if a variable is not set, when the input is never made.
func noteTagFile(p *pipeline.Pipeline, env connector.Env) error {
	for _, in := range p.Inputs {
		if name, _ := in.Component.Options["tags_from"].(string); in.Name == env.Node && name != "" {
			_, _ = env.ReadFile(name, maxTagFile) // Making the input reports a failure.
		}
	}
	return nil
}

func newInput(o *connector.Options, env connector.Env) (stream.Input, error) {
	file := tagFile{name: o.Text("tags_from")}
	if file.name != "" {
		var err error
		if file.data, err = env.ReadFile(file.name, maxTagFile); err != nil {
			o.Fail("tags_from", "%v", err)
		}
	}
	address, err := bus.ParseURL(o.Text("url"))
	if err != nil {
		o.Fail("url", "%v", err)
	}
	unit := connector.Read(o, o.Conf.FieldInt, "unit")
	if address.RTU && (unit < 1 || unit > 247) {
		o.Fail("unit", "must be from 1 to 247 on a serial line")
	} else if unit < 0 || unit > 255 {
		o.Fail("unit", "must be from 0 to 255")
	}
	every, timeout := o.Duration("every"), o.Duration("timeout")
	if every < time.Millisecond {
		o.Fail("every", `must be "1ms" or more`)
	}
	maxGap := connector.Read(o, o.Conf.FieldInt, "max_gap")
	if maxGap < 0 {
		o.Fail("max_gap", "must be 0 or more")
	}
	tags := readTags(o, file, unit, env.Log)
	if name := env.Format.Name; name != "" && name != record.FormatJSON {
		return nil, fmt.Errorf("it makes its own records; remove format = %q", name)
	}
	if o.Err != nil {
		return nil, o.Err
	}
	return &input{
		address: address, unit: byte(unit), timeout: timeout, log: env.Log,
		name: cmp.Or(o.Text("device"), env.Node), tags: tags, plan: newPlan(tags, maxGap),
		schedule: schedule{every: every},
	}, nil
}

// readTags returns the tags in the pipeline file, and then those in the CSV file.
func readTags(o *connector.Options, file tagFile, unit int, log *slog.Logger) []*point {
	list := tagList{numbering: o.Text("numbering"), order: o.Text("order"), names: map[string]bool{}}
	if err := list.check(); err != nil {
		o.Fail(err.Option, "%v", err.Err)
		return nil
	}
	for i, conf := range connector.Read(o, o.Conf.FieldObjectList, "tags") {
		written := writtenTag{}
		for _, option := range tagOptions {
			if value, err := conf.FieldAny(option); err == nil && value != nil {
				written[option] = fmt.Sprint(value)
			}
		}
		if err := list.add(written, false); err != nil {
			o.Fail(fmt.Sprintf("tags.%d.%s", i, err.Option), "%v", err.Err)
		}
	}
	if file.name != "" && o.Err == nil {
		if err := list.addFile(file, unit, log); err != nil {
			o.Fail("tags_from", "%v", err)
		}
	}
	if len(list.points) == 0 {
		o.Fail("tags", `there is nothing to read; add tags = [{ name = "temp", address = 0 }], or tags_from`)
	}
	return list.points
}

func unknown(option, word string, known []string) *connector.OptionError {
	return wrong(option, "unknown %s %q%s", option, word, suggest.Hint(word, known))
}

func wrong(option, format string, args ...any) *connector.OptionError {
	return &connector.OptionError{Option: option, Err: fmt.Errorf(format, args...)}
}
