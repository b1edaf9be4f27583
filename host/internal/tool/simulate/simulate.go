// Package simulate plays a device: it sends a file's records, or synthetic readings, to an output at a set pace.
// It does so with an ordinary pipeline in memory, whose input it holds back.
package simulate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector/benthos"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/decode"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// DefaultInterval is the time between two records unless something else sets it.
const DefaultInterval = 100 * time.Millisecond

// deliveryGrace is how long after the stop time the output may take to deliver what it holds.
const deliveryGrace = 10 * time.Second

// Options are the flags of `brume simulate`, which docs/testing.md describes.
type Options struct {
	// File is "-" for standard input, and empty for synthetic readings.
	File                                          string
	InputFormat, Each, Time, TimeFormat, TimeZone string
	Key, SetInput                                 []string

	Machines, Seed int
	Start          string

	To, Output                     string
	Format, Schema, SchemaRegistry string
	Set                            []string

	Pace
}

// Pace says when records are sent, and until when.
type Pace struct {
	Interval time.Duration
	// Speed divides every wait. At 0 there is none.
	Speed float64
	Loop  bool
	// Count, For and Until are off at their zero values.
	Count int64
	For   time.Duration
	Until time.Time
	// Stamp names a field to set to the time at which each record is due.
	Stamp string
}

// A Simulation can be run once.
type Simulation struct {
	pipeline *app.Pipeline
	pacer    *pacer
}

// New checks the options, and connects to nothing. Its error is pipeline.Problems.
func New(ctx context.Context, a *app.App, o Options) (*Simulation, error) {
	parser := a.Connectors.Parser(a.LookupEnv)
	spec, problems := o.spec(parser)
	if len(problems) > 0 {
		return nil, asFlags(problems)
	}
	source := spec.Inputs[0]
	decoder, err := decode.New(decode.Options{
		Format: source.Format, Each: source.Each, Time: source.Time, TimeFormat: source.TimeFormat,
		TimeZone: source.TimeZone, Log: a.Log,
	})
	if err != nil {
		return nil, problemf("%v", err)
	}
	layer := benthos.New(spec, benthos.Options{Connectors: a.Connectors, Log: a.Log, Stdin: a.Stdin})
	paced := &pacer{Pace: o.Pace, decoder: decoder, recorded: source.Time != "" || o.File == ""}
	paced.open = func() (stream.Input, error) {
		input, problems := layer.Input(source)
		if len(problems) > 0 {
			return nil, asFlags(problems)
		}
		return input, input.Start(stream.Resume{})
	}
	if o.File == "" && o.Interval == 0 {
		paced.Speed = 0
	}
	if o.Output != "" {
		if spec, problems = borrowOutput(o.Output, parser); len(problems) > 0 {
			return nil, problems
		}
	}
	p, err := a.Assemble(ctx, join(*spec, source), nil)
	if err != nil {
		return nil, asFlags(err.(pipeline.Problems)) //nolint:errorlint // Assemble promises the type.
	}
	p.Inputs[0] = paced
	return &Simulation{p, paced}, nil
}

// join returns a pipeline from what the pacer has decoded already to the one output of spec.
func join(spec pipeline.Pipeline, source *pipeline.Input) *pipeline.Pipeline {
	in, out := *source, *spec.Outputs[0]
	if in.Each, in.Time = "", ""; in.Format.Name != record.FormatRaw {
		in.Format = record.Format{MaxSize: in.Format.MaxSize, MaxDepth: in.Format.MaxDepth}
	}
	if in.Name == out.Name {
		in.Name += "-in"
	}
	out.From, out.MaxBacklog, out.DropOldest = []pipeline.Port{{Node: in.Name}}, 0, false
	spec.Name, spec.State.Store, spec.State.CommitInterval = name, "memory", 0
	spec.Inputs, spec.Actors, spec.Outputs = []*pipeline.Input{&in}, nil, []*pipeline.Output{&out}
	return &spec
}

// Run returns when the output has every record, when ctx ends, or a little after the stop time.
func (s *Simulation) Run(ctx context.Context) error {
	if s.pacer.begin(); !s.pacer.stop.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, s.pacer.stop.Add(deliveryGrace))
		defer cancel()
	}
	err := app.Run(ctx, []*app.Pipeline{s.pipeline}, nil)
	if errors.Is(err, json.ErrNotJSON) { // --format is the output's.
		return fmt.Errorf("%w, with --input-format", err)
	}
	return err
}

// Status says how far a simulation has got.
type Status struct {
	Elapsed                        time.Duration
	Sent, Undelivered, DeadLetters int64
	// Progress is from 0 to 1, or negative if there is no end in sight.
	Progress float64
}

// Status may be called from any goroutine.
func (s *Simulation) Status() Status {
	status, started := s.pipeline.Status()
	if !started {
		return Status{Progress: -1}
	}
	out := status.Outputs[0]
	return Status{status.Elapsed, out.Sent, out.Records, status.DeadLetters, s.pacer.progress()}
}

func (o Options) interval() time.Duration { return cmp.Or(o.Interval, DefaultInterval) }
