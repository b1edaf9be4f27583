package cases

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/encode"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/state/store"
)

const (
	// maxHeld bounds the bytes that wait to be compared.
	maxHeld = 64 << 20
	// maxWakes bounds the times that timers fire in one step, and maxLooks those that silence is measured.
	maxWakes, maxLooks = 1_000_000, 100_000
)

// A world is what one case runs in. It is the engine's Sink.
type world struct {
	*Runner
	engine *engine.Engine
	store  *store.Memory
	now    int64

	inputs   []input
	encoders []*encode.Encoder
	// records has what each output got since the last check.
	records [][]item
	letters []item
	held    int
}

func newWorld(r *Runner, c *Case) (*world, error) {
	w := &world{Runner: r, store: store.NewMemory(), now: c.clock, inputs: make([]input, len(r.spec.Inputs))}
	for _, s := range c.steps {
		if f := s.feed; f != nil && f.source.Partition != "" &&
			!slices.Contains(w.inputs[f.input].partitions, f.source.Partition) {
			w.inputs[f.input].partitions = append(w.inputs[f.input].partitions, f.source.Partition)
		}
	}
	for _, out := range r.spec.Outputs {
		encoder, err := encode.New(encode.Options{Format: jsonFormat(out.Format), Fields: out.Fields})
		if err != nil {
			return nil, err
		}
		w.encoders = append(w.encoders, encoder)
	}
	w.forget()
	return w, w.start()
}

func (w *world) forget() { w.records, w.letters, w.held = make([][]item, len(w.encoders)), nil, 0 }

func (w *world) start() (err error) {
	w.engine, err = engine.New(engine.Config{
		Pipeline: w.spec, Actors: w.loaded.Actors, Store: w.store, Sink: w, Log: w.app.Log, Final: true,
	})
	if err != nil {
		return err
	}
	for i := range w.inputs {
		if w.inputs[i].ended = false; w.inputs[i].partitions != nil {
			w.engine.SetPartitions(i, w.inputs[i].partitions)
		}
	}
	return w.tick()
}

func (w *world) stop() {
	if w.engine != nil {
		w.engine.Close()
		w.engine = nil
	}
}

func (w *world) do(ctx context.Context, s *step) (err error) {
	until := w.now + int64(s.advance)
	switch {
	case until < w.now || until == record.EndOfTime:
		return errors.New("the clock would pass the year 2262")
	case s.feed != nil:
		err = w.feed(ctx, s.feed)
	case s.restart:
		w.stop()
		w.now = until
		err = w.start()
	}
	for _, i := range s.end {
		w.inputs[i].ended = true
		err = cmp.Or(err, w.engine.End(i, true, w.now))
	}
	if err == nil {
		err = w.advance(ctx, until)
	}
	if err != nil {
		return err
	}
	return w.commit()
}

func (w *world) commit() error {
	if w.held > maxHeld {
		return fmt.Errorf("more than %d MiB has come out since the last check; send less", maxHeld>>20)
	}
	err := w.store.Commit(w.engine.Cut(nil))
	w.engine.Committed()
	return err
}

// advance stops the clock wherever a running pipeline would wake up.
func (w *world) advance(ctx context.Context, until int64) error {
	look := max(int64(engine.SilenceTick(w.spec)), (until-w.now)/maxLooks)
	for range maxWakes + maxLooks {
		if err := cmp.Or(ctx.Err(), w.tick()); err != nil || w.now == until || w.held > maxHeld {
			return err
		}
		wake := w.engine.NextWake()
		if wake <= w.now {
			wake = w.now + int64(time.Millisecond)
		}
		w.now = min(wake, w.now+min(look, until-w.now))
	}
	return fmt.Errorf("timers fired more than %d times; advance the clock by less", maxWakes)
}

func (w *world) tick() error {
	if w.engine.NextWake() <= w.now {
		if err := w.engine.Tick(w.now); err != nil {
			return err
		}
	}
	for i := range w.spec.Inputs {
		if w.engine.Awaited(i) && !w.inputs[i].ended {
			if err := w.engine.Silence(i, true, nil, w.now); err != nil {
				return err
			}
		}
	}
	return nil
}

// Send implements engine.Sink.
func (w *world) Send(output int, rec *record.Record) {
	payload, err := rec.Bytes()
	if err == nil {
		payload, err = w.encoders[output].Message(context.Background(), nil, payload, nil)
	}
	if err != nil {
		w.DeadLetter(&store.DeadLetter{
			Node: w.spec.Outputs[output].Name, Cause: err.Error(), Key: rec.Key, Time: rec.Time, Payload: rec.Payload,
		})
		return
	}
	w.records[output] = w.hold(w.records[output], payload)
}

// DeadLetter implements engine.Sink.
func (w *world) DeadLetter(letter *store.DeadLetter) {
	w.letters = w.hold(w.letters, letter.AppendJSON(nil))
}

func (w *world) hold(items []item, payload []byte) []item {
	const overhead = 64
	if w.held += len(payload) + overhead; w.held > maxHeld {
		return items
	}
	return append(items, newItem(payload, 0))
}
