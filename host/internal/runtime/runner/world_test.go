package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/linked"
	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/rig"
	sdk "github.com/brume-edge/brume/sdk/go/actor"
)

// summer emits each key's running sum of v, unless v is 0.
type summer struct {
	v   sdk.Field
	sum sdk.State[int64]
}

func (a *summer) Setup(s *sdk.Setup) error {
	a.v, a.sum = s.Field("v"), sdk.NewState[int64](s, "sum")
	return nil
}

func (a *summer) Receive(ctx *sdk.Context, rec sdk.Record) error {
	v, err := rec.Int(a.v)
	if err != nil || v == 0 {
		return err
	}
	a.sum.Set(ctx, a.sum.Get(ctx)+v)
	ctx.Emit().String("k", rec.Key()).Int("sum", a.sum.Get(ctx)).Send()
	return nil
}

// A world is all that outlives a process: the disk, the senders and the receivers.
// Everything that the process does to it is a step, at which it can fail or die.
type world struct {
	t        *testing.T
	spec     *pipeline.Pipeline
	disk     *store.Memory
	log      rig.Capture
	onFlash  bool
	partSize int64

	mu  sync.Mutex
	rng *rand.Rand
	// The process dies at step crashAt, if that isn't 0. One step in flaky fails, if that isn't 0.
	steps, crashAt, flaky int
	dead, diskFull        bool
	writes                int

	inputs  []*sender
	outputs []*receiver
}

// newWorld takes a pipeline whose nodes need not name a component or an actor. An input
// named file is replayable, and an output named kafka knows how far it has got.
func newWorld(t *testing.T, seed uint64, text string) *world {
	text = strings.NewReplacer("[input.file]", "[input.file]\nfile = {}\nkey = \"k\"",
		"[input.mqtt]", "[input.mqtt]\nmqtt = {}\nkey = \"k\"",
		"[actor.sum]", "[actor.sum]\nuse = \"sum\"", "[output.kafka]", "[output.kafka]\nkafka = {}",
		"[output.http]", "[output.http]\nhttp_client = {}").Replace(text)
	timing := func(c pipeline.Component) pipeline.Timing { return pipeline.Timing{Files: c.Name == "file"} }
	spec, problems := pipeline.Parser{Timing: timing}.Parse("test.toml", []byte(text))
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	w := &world{t: t, spec: spec, disk: store.NewMemory(), rng: rand.New(rand.NewPCG(seed, 0))}
	for _, in := range spec.Inputs {
		w.inputs = append(w.inputs, &sender{world: w, replayable: in.Name == "file", more: make(chan struct{}, 1)})
	}
	for _, out := range spec.Outputs {
		w.outputs = append(w.outputs, &receiver{world: w, remembers: out.Name == "kafka"})
	}
	return w
}

var (
	errDead  = stream.Fatal(&store.DamageError{Cause: errors.New("the power is off")})
	errFlaky = errors.New("a passing failure")
)

// step is called with the lock held.
func (w *world) step() error {
	if w.steps++; w.steps == w.crashAt {
		w.dead = true
	}
	switch {
	case w.dead:
		return errDead
	case w.flaky > 0 && w.rng.IntN(w.flaky) == 0:
		return errFlaky
	}
	return nil
}

// with runs f while nothing else touches the world.
func (w *world) with(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

type disk struct {
	*store.Memory
	w *world
}

// Commit can fail before it writes, or after.
func (d disk) Commit(changes []store.Change) (err error) {
	d.w.with(func() {
		if err = d.w.step(); d.w.diskFull {
			err = errors.New("no space left on device")
		}
		if err == nil {
			d.w.writes++
			err = errors.Join(d.Memory.Commit(changes), d.w.step())
		}
	})
	return err
}

func (w *world) config() Config {
	w.steps, w.dead = 0, false
	cfg := Config{
		Pipeline: w.spec, Store: disk{w.disk, w}, Resume: stream.Resume{StoreID: "0123456789abcdef", Durable: true},
		MaxBacklog: 1 << 30, OnFlash: w.onFlash, partSize: w.partSize, Log: slog.New(slog.NewTextHandler(&w.log, nil)),
	}
	for range w.spec.Actors {
		actor, err := abi.Load(linked.Guest(func() sdk.Actor { return &summer{} }), abi.Config{})
		if err != nil {
			w.t.Fatal(err)
		}
		cfg.Actors = append(cfg.Actors, actor)
	}
	for _, in := range w.inputs {
		cfg.Inputs = append(cfg.Inputs, in)
	}
	for _, out := range w.outputs {
		cfg.Outputs = append(cfg.Outputs, out)
	}
	return cfg
}

func (w *world) newRunner(cfg Config) *Runner {
	r, err := New(cfg)
	if err != nil {
		w.t.Fatal(err)
	}
	return r
}

// start runs the pipeline until the returned function stops it.
func (w *world) start() (r *Runner, stop func()) {
	r = w.newRunner(w.config())
	ctx, cancel := context.WithCancel(context.Background())
	result := make(chan error, 1)
	go func() { result <- r.Run(ctx) }()
	return r, func() {
		cancel()
		if err := <-result; err != nil {
			w.t.Errorf("Run: %v", err)
		}
	}
}

// A sender is a file, or a broker that sends again what was not acknowledged.
type sender struct {
	*world
	replayable bool
	messages   []string
	// batch is the most messages in a delivery, or 0 for a few.
	batch int
	// endless makes Read wait for more at the end.
	endless bool
	// end, if set, takes the place of io.EOF.
	end         error
	more        chan struct{}
	next, acked int
}

func (s *sender) send(messages ...string) {
	s.with(func() { s.messages = append(s.messages, messages...) })
	chans.Nudge(s.more)
}

func (s *sender) Traits() stream.Traits {
	return stream.Traits{Replayable: s.replayable, Finite: !s.endless}
}
func (s *sender) Status() stream.Status       { return stream.Status{Connected: true} }
func (s *sender) Close(context.Context) error { return nil }

func (s *sender) Start(resume stream.Resume) error {
	if s.next = s.acked; s.replayable {
		s.next, _ = strconv.Atoi(string(resume.Position))
	}
	return nil
}

func (s *sender) Read(ctx context.Context) (d stream.Delivery, err error) {
	for {
		if d, err = s.take(); !s.endless || !errors.Is(err, io.EOF) {
			return d, err
		}
		select {
		case <-s.more:
		case <-ctx.Done():
			return d, ctx.Err()
		}
	}
}

func (s *sender) take() (d stream.Delivery, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.step(); err != nil {
		return d, err
	}
	if s.next == len(s.messages) {
		return d, cmp.Or(s.end, io.EOF)
	}
	from, to := s.next, min(s.next+cmp.Or(s.batch, 1+s.rng.IntN(6)), len(s.messages))
	for _, text := range s.messages[from:to] {
		d.Messages = append(d.Messages, record.Message{Payload: []byte(text)})
	}
	if s.next = to; s.replayable {
		d.Position = fmt.Append(nil, to)
		return d, nil
	}
	d.Ack = func() {
		s.with(func() {
			if _ = s.step(); s.dead {
				return
			}
			if s.acked != from {
				s.t.Errorf("messages from %d were acknowledged after those up to %d", from, s.acked)
			}
			s.acked = to
		})
	}
	return d, nil
}

// A receiver takes records one at a time. It refuses a sum of 666 for good.
type receiver struct {
	*world
	remembers, down bool
	seqs            []uint64
	payloads        []string
}

func (r *receiver) Close(context.Context) error { return nil }

func (r *receiver) Open(context.Context, stream.Resume) (p stream.Progress, err error) {
	r.with(func() {
		if err = r.step(); r.down {
			err = errors.New("the uplink is down")
		}
		if r.remembers && len(r.seqs) > 0 {
			p.Through = r.seqs[len(r.seqs)-1]
		}
	})
	return p, err
}

// Write can fail before a record arrives, or after it has and before the process knows.
func (r *receiver) Write(_ context.Context, records []stream.Outgoing) (p stream.Progress, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, out := range records {
		if err := r.step(); err != nil || r.down {
			return p, errors.Join(err, errFlaky)
		}
		if strings.HasSuffix(string(out.Payload), ":666}") {
			return p, &stream.Refusal{Seq: out.Seq, Cause: errors.New("too large")}
		}
		r.seqs, r.payloads = append(r.seqs, out.Seq), append(r.payloads, string(out.Payload))
		if err := r.step(); err != nil {
			return p, err
		}
		p.Through = out.Seq
	}
	return p, nil
}

func (r *receiver) count() (n int) {
	r.with(func() { n = len(r.payloads) })
	return n
}
