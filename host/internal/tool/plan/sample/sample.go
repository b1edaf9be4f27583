// Package sample measures a pipeline's nodes by running files through the real decoder and engine.
package sample

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/decode"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/host/internal/tool/plan"
)

// maxMessages bounds what is read of one sample, and so the state that it leaves in memory.
const maxMessages = 1_000_000

// Measure runs a file for each of some inputs, by name, and returns what each node that
// got records did with them. No input or output of the pipeline is opened.
func Measure(
	ctx context.Context, a *app.App, spec *pipeline.Pipeline, files map[string]string,
) (map[string]plan.Measured, error) {
	spec, err := disconnect(spec, files)
	if err != nil {
		return nil, err
	}
	p, err := a.Assemble(ctx, spec, nil)
	if err != nil {
		return nil, err
	}
	defer p.Close()

	r := &run{store: store.NewMemory(), tallies: map[string]*tally{}, firstFailure: map[string]string{}}
	defer r.store.Close()
	var actors []abi.Actor
	for i, actor := range p.Actors {
		actors = append(actors, timedActor{actor, r.tally(spec.Actors[i].Name)})
	}
	if r.engine, err = engine.New(engine.Config{
		Pipeline: spec, Actors: actors, Store: r.store, Sink: r, Log: a.Log,
	}); err != nil {
		return nil, err
	}
	defer r.engine.Close()
	for i, in := range spec.Inputs {
		if files[in.Name] == "" {
			continue
		}
		options := in.Decoding()
		options.Fields, options.Log = r.engine.Fields(i), a.Log
		decoder, err := decode.New(options)
		if err = cmp.Or(err, p.Inputs[i].Start(stream.Resume{})); err != nil {
			return nil, fmt.Errorf("the sample for %s: %w", in.Name, err)
		}
		defer p.Inputs[i].Close(ctx)
		r.feeds = append(r.feeds, &feed{
			index: i, name: in.Name, input: p.Inputs[i], decoder: decoder, latest: record.NoTime,
		})
	}
	if err := r.all(ctx, len(spec.Inputs)); err != nil {
		return nil, err
	}
	return r.results(a)
}

// disconnect returns a pipeline that reads the samples, writes nowhere, and has one instance of each actor.
func disconnect(spec *pipeline.Pipeline, files map[string]string) (*pipeline.Pipeline, error) {
	p := *spec
	p.Inputs, p.Actors, p.Outputs = nil, nil, nil
	for _, original := range spec.Inputs {
		in := *original
		in.Component = pipeline.Component{Name: "stdin", Options: pipeline.Table{}}
		if file := files[in.Name]; file != "" {
			path, err := filepath.Abs(file)
			if err != nil {
				return nil, fmt.Errorf("the sample for %s: %w", in.Name, err)
			}
			literal := strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]").Replace(path)
			in.Component = pipeline.Component{
				Name: "file", Options: pipeline.Table{"paths": []any{literal}}, Timing: pipeline.Timing{Files: true},
			}
		}
		p.Inputs = append(p.Inputs, &in)
	}
	for _, original := range spec.Actors {
		actor := *original
		actor.Parallelism, actor.Auto = 1, false
		p.Actors = append(p.Actors, &actor)
	}
	return &p, nil
}

// A run is the engine's sink.
type run struct {
	engine       *engine.Engine
	store        *store.Memory
	feeds        []*feed
	batch        record.Batch
	tallies      map[string]*tally
	firstFailure map[string]string
}

// A feed is one sample on its way in.
type feed struct {
	index   int
	name    string
	input   stream.Input
	decoder *decode.Decoder
	latest  int64
	ended   bool
}

func (r *run) tally(node string) *tally {
	if r.tallies[node] == nil {
		r.tallies[node] = &tally{ports: map[string]*count{}}
	}
	return r.tallies[node]
}

func (r *run) Send(int, *record.Record) {}

func (r *run) DeadLetter(letter *store.DeadLetter) {
	r.firstFailure[letter.Node] = cmp.Or(r.firstFailure[letter.Node], letter.Cause)
}

// all reads from whichever sample is furthest behind in time, and then ends time.
func (r *run) all(ctx context.Context, inputs int) error {
	for {
		var next *feed
		for _, f := range r.feeds {
			if !f.ended && (next == nil || f.latest < next.latest) {
				next = f
			}
		}
		if next == nil {
			break
		}
		if err := cmp.Or(ctx.Err(), r.step(ctx, next)); err != nil {
			return fmt.Errorf("the sample for %s: %w", next.name, err)
		}
	}
	for i := range inputs {
		if err := r.engine.End(i, true, time.Now().UnixNano()); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) step(ctx context.Context, f *feed) error {
	delivery, err := f.input.Read(ctx)
	if f.ended = errors.Is(err, io.EOF); f.ended {
		return nil
	}
	if err != nil {
		return err
	}
	if delivery.Release != nil {
		defer delivery.Release()
	}
	t, start := r.tally(f.name), time.Now()
	if err := f.decoder.Decode(ctx, delivery.Messages, start.UnixNano(), &r.batch); err != nil {
		return err
	}
	t.spent += time.Since(start)
	t.decoded(delivery.Messages, &r.batch)
	for i := range r.batch.Records {
		f.latest = max(f.latest, r.batch.Records[i].Time)
	}
	f.ended = t.in >= maxMessages
	if err := r.engine.Step(f.index, &r.batch, start.UnixNano()); err != nil {
		return err
	}
	defer r.engine.Committed()
	return r.store.Commit(r.engine.Cut(nil))
}

func (r *run) results(a *app.App) (map[string]plan.Measured, error) {
	inputs, actors := r.engine.Stats()
	for _, f := range r.feeds {
		passed := inputs[f.index].Out
		if passed == 0 {
			return nil, fmt.Errorf("the sample for %s has no record that the input accepts: %s",
				f.name, cmp.Or(r.firstFailure[f.name], "it is empty"))
		}
		r.tally(f.name).port("").scale(passed)
	}
	measured := map[string]plan.Measured{}
	for _, stats := range append(inputs, actors...) {
		if stats.Errors > 0 {
			a.Log.Warn("some of the sample failed",
				"node", stats.Name, "records", stats.Errors, "first", r.firstFailure[stats.Name])
		}
		if t := r.tally(stats.Name); t.in > 0 {
			measured[stats.Name] = t.measured()
		}
	}
	return measured, nil
}
