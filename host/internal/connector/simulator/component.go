// Package simulator is an input of synthetic readings, shaped like those of the
// manufacturing equipment in the DEBS 2012 Grand Challenge.
package simulator

import (
	"errors"
	"fmt"
	"math"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// Input describes the simulator input.
func Input() connector.Input {
	return connector.Input{
		Name: "simulator",
		Spec: service.NewConfigSpec().
			Summary("Generates synthetic JSON readings with the 56 fields of the DEBS 2012 manufacturing data.").
			Fields(
				service.NewIntField("seed").Default(1).
					Description("The same seed gives the same readings."),
				service.NewIntField("machines").Default(1).
					Description("How many machines report at each time. "+
						"With more than one, readings have the field `machine`."),
				service.NewIntField("count").Default(0).
					Description("How many readings to generate, over all machines. 0 never ends."),
				service.NewDurationField("interval").Default("10ms").
					Description("The event time between two readings of a machine."),
				service.NewFloatField("speed").Default(1.0).
					Description("The pace, as a multiple of real time. 0 is as fast as possible."),
				service.NewStringField("start").Default("2012-02-22T00:00:00Z").
					Description("The time of the first reading, or `now`."),
			),
		Capabilities: connector.Capabilities{
			Delivery: connector.ExactlyOnce, HasPosition: true, Migration: connector.Movable,
			Finite: connector.HasCount, Peek: connector.AsItIs,
		},
		New: newSimulator,
		StandIn: connector.StandIn{Generate: func(options pipeline.Table, now int64) {
			if options["speed"] = 0.0; options["start"] == "now" {
				options["start"] = string(record.AppendTime(nil, now))
			}
		}},
	}
}

func newSimulator(conf *service.ParsedConfig, env connector.Env) (stream.Input, error) {
	var problems []error
	check := func(option string, err error, ok bool, want string) {
		if err == nil && !ok {
			err = errors.New(want)
		}
		if err != nil {
			problems = append(problems, &connector.OptionError{Option: option, Err: err})
		}
	}
	seed, err := conf.FieldInt("seed")
	check("seed", err, true, "")
	machines, err := conf.FieldInt("machines")
	check("machines", err, machines >= 1, "must be at least 1")
	count, err := conf.FieldInt("count")
	check("count", err, count >= 0, "must be a number of readings, or 0 for no end")
	interval, err := conf.FieldDuration("interval")
	check("interval", err, interval > 0, `must be more than 0, such as "10ms"; to go faster, set speed`)
	speed, err := conf.FieldFloat("speed")
	check("speed", err, speed >= 0 && !math.IsInf(speed, 0),
		"must be a multiple of real time, or 0 for as fast as possible")
	startText, err := conf.FieldString("start")
	start, timeErr := record.ParseTime([]byte(startText))
	if startText == "now" {
		start, timeErr = record.NoTime, nil
	}
	check("start", err, timeErr == nil, `must be a time such as "2024-01-31T06:00:00Z", or "now"`)
	if name := env.Format.Name; name != "" && name != record.FormatJSON && name != record.FormatRaw {
		problems = append(problems, fmt.Errorf("the simulator generates JSON; remove format = %q", name))
	}
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	return &simulator{
		plant:  plant{seed: uint64(seed), machines: int64(machines), start: start, interval: int64(interval)},
		count:  int64(count),
		speed:  speed,
		log:    env.Log,
		source: &record.Source{Name: "simulator", Unit: "reading"},
	}, nil
}
