package operators

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/linked"
	"github.com/brume-edge/brume/host/internal/actor/table"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/decode"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/plugins"
)

// A message is what an input reads. The zero values are the first input, and a wall clock that stands still.
type message struct {
	input int
	record.Message
	// now is the wall clock when the engine gets it, and waited is how long before that it was read.
	now    int64
	waited time.Duration
}

// sample returns a message with the key k, the time t and more members, such as `"v":1`.
func sample(key string, t int64, members ...string) message {
	head := fmt.Sprintf(`"k":%q,"t":%q`, key, stamp(t))
	return message{
		Message: record.Message{Payload: []byte("{" + strings.Join(append([]string{head}, members...), ",") + "}")},
	}
}

func stamp(t int64) string { return time.Unix(0, t).UTC().Format(time.RFC3339Nano) }

// An emitted record has reached an output.
type emitted struct {
	key     string
	time    int64
	payload string // "tombstone" for one
	meta    string // "name=value " for each item
}

// outputs has each output's records, and under "dead" the cause of each failure that nothing read.
type outputs map[string][]emitted

// A trial is a pipeline and all that it reads.
type trial struct {
	// text is a pipeline whose inputs and outputs name no component. Inputs have the key k and the time t.
	text     string
	messages []message
	// keepsState says that some state rightly outlasts the input.
	keepsState bool
	// guest, if set, takes the place of the linked standard actors.
	guest func(use string) abi.NewGuest
}

// eachSeed runs a test with each of n seeds, which its name gives.
func eachSeed(t *testing.T, n int, test func(t *testing.T, rng *rand.Rand)) {
	for seed := range n {
		if !t.Run(fmt.Sprint(seed), func(t *testing.T) { test(t, rand.New(rand.NewPCG(uint64(seed), 0))) }) {
			return
		}
	}
}

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

// run returns what the pipeline emits by the final end of its inputs. It runs it once undisturbed and
// twice roughly, and fails the test if those differ or any leaves state behind.
func (tr trial) run(t *testing.T, rng *rand.Rand) outputs {
	t.Helper()
	calm := tr.play(t, nil)
	for range 2 {
		calm.mustEqual(t, tr, tr.play(t, rng))
	}
	return calm
}

func (want outputs) mustEqual(t *testing.T, tr trial, got outputs) {
	t.Helper()
	for _, name := range slices.Concat(slices.Collect(maps.Keys(want)), slices.Collect(maps.Keys(got))) {
		tr.compare(t, "output "+name+" of another run", got[name], want[name], sameButForMerging)
	}
}

// compare fails the test at the first difference.
func (tr trial) compare(t *testing.T, what string, got, want []emitted, same func(got, want emitted) bool) {
	t.Helper()
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) || !same(got[i], want[i]) {
			t.Fatalf("%s has %d records for %d, and differs at %d:\n got %v\nwant %v\n%s",
				what, len(got), len(want), i, got[i:min(i+2, len(got))], want[i:min(i+2, len(want))], tr.text)
		}
	}
}

// byKey sorts records by key, and keeps the order within each.
func byKey(records []emitted) []emitted {
	return slices.SortedStableFunc(slices.Values(records), func(a, b emitted) int { return cmp.Compare(a.key, b.key) })
}

// A host runs an engine on a store in memory, and is its sink.
type host struct {
	trial
	t      testing.TB
	rng    *rand.Rand // nil for an undisturbed run
	spec   *pipeline.Pipeline
	disk   *store.Memory
	engine *engine.Engine
	// A crash goes back to the progress of the last commit. committing is the one that is being written.
	progress, committed progress
	committing          *commit
}

// progress is how many messages have been read, and what they have led to.
type progress struct {
	read int
	got  outputs
}

func (p progress) clone() progress { return progress{p.read, maps.Clone(p.got)} }

type commit struct {
	progress
	changes []store.Change
}

// play runs the trial once: in the largest batches if rng is nil, and otherwise roughly.
func (tr trial) play(t testing.TB, rng *rand.Rand) outputs {
	t.Helper()
	h := newHost(t, tr, rng)
	defer func() { h.engine.Close() }()
	largest, crashes := len(tr.messages), 0
	if rng != nil {
		largest, crashes = pick(rng, 1, 4, 40), 6
	}
	for h.progress.read < len(tr.messages) {
		if rng == nil {
			h.step(largest)
			continue
		}
		h.step(1 + rng.IntN(largest))
		switch roll := rng.IntN(100); {
		case roll < 30:
			h.advance()
		case roll < 33:
			h.commit()
			h.restart()
		case roll < 38 && crashes > 0:
			crashes--
			h.restart()
		}
	}
	for input := range h.spec.Inputs {
		h.must(h.engine.End(input, true, tr.messages[len(tr.messages)-1].now))
	}
	if h.commit(); !tr.keepsState {
		h.mustBeEmpty()
	}
	return h.progress.got
}

func newHost(t testing.TB, tr trial, rng *rand.Rand) *host {
	var file strings.Builder
	for line := range strings.Lines(tr.text) {
		if file.WriteString(line); strings.HasPrefix(line, "[input.") {
			file.WriteString("stdin = {}\nkey = \"k\"\ntime = \"t\"\nmax_ahead = \"0s\"\n")
		} else if strings.HasPrefix(line, "[output.") {
			file.WriteString("stdout = {}\n")
		}
	}
	spec, problems := pipeline.Parser{}.Parse("test.toml", []byte(file.String()))
	h := &host{trial: tr, t: t, rng: rng, spec: spec, disk: store.NewMemory(), committed: progress{got: outputs{}}}
	h.must(problems.Err())
	h.restart()
	return h
}

func (h *host) must(err error) {
	if h.t.Helper(); err != nil {
		h.t.Fatalf("%v\n%s", err, h.text)
	}
}

// restart loses all that is not committed, and goes on with another parallelism and cache.
func (h *host) restart() {
	if h.engine != nil {
		h.engine.Close()
	}
	h.progress, h.committing = h.committed.clone(), nil
	cfg := engine.Config{Pipeline: h.spec, Store: h.disk, Sink: h, Log: slog.New(slog.DiscardHandler)}
	for _, node := range h.spec.Actors {
		if h.rng != nil {
			node.Parallelism, h.spec.State.Cache = 1+h.rng.IntN(4), pick[int64](h.rng, 1, 2000, 1<<20)
		}
		setup, guest := abi.Config{Params: node.Params}, linked.Guest(plugins.Standard()[node.Use])
		if h.guest != nil {
			guest = h.guest(node.Use)
		}
		setup.OpenTable = func(f abi.TableFile) (abi.Table, error) { return table.Open(h.spec, node, f, cfg.Log) }
		for _, port := range node.From {
			setup.Sources = append(setup.Sources, port.String())
		}
		actor, err := abi.Load(guest, setup)
		h.must(err)
		if problems := actor.Description().Problems; len(problems) > 0 {
			h.must(fmt.Errorf("actor.%s: %v", node.Name, problems))
		}
		cfg.Actors = append(cfg.Actors, actor)
	}
	h.must(engine.Check(h.spec, cfg.Actors).Err())
	var err error
	h.engine, err = engine.New(cfg)
	h.must(err)
}

// step runs a batch of up to n messages, which were read from one input at one time.
func (h *host) step(n int) {
	next := h.messages[h.progress.read:]
	var read []record.Message
	for _, m := range next[:min(n, len(next))] {
		if m.input != next[0].input || m.now != next[0].now || m.waited != next[0].waited {
			break
		}
		read = append(read, m.Message)
	}
	h.progress.read += len(read)
	h.must(h.engine.Step(next[0].input, h.decode(next[0].input, read, next[0].now-int64(next[0].waited)), next[0].now))
}

func (h *host) decode(input int, read []record.Message, arrival int64) *record.Batch {
	in := h.spec.Inputs[input]
	decoder, err := decode.New(decode.Options{
		Format: in.Format, Key: in.Key, Time: in.Time, Fields: h.engine.Fields(input),
	})
	h.must(err)
	var batch record.Batch
	h.must(decoder.Decode(h.t.Context(), read, arrival, &batch))
	return &batch
}

// advance takes the commit one stage further: it cuts, or lands what was cut.
func (h *host) advance() {
	if h.committing == nil {
		h.committing = &commit{h.progress.clone(), h.engine.Cut(nil)}
		return
	}
	h.must(h.disk.Commit(h.committing.changes))
	h.engine.Committed()
	h.committed, h.committing = h.committing.progress, nil
}

func (h *host) commit() {
	if h.committing != nil {
		h.advance()
	}
	h.advance()
	h.advance()
}

// silenceClock starts the index's entry for a key's clock.
const silenceClock = 3

func (h *host) mustBeEmpty() {
	for _, node := range h.spec.Actors {
		for _, space := range store.ActorSpaces {
			h.must(store.Each(h.disk, store.Prefix(space.Of(node.Name)), func(key, value []byte) error {
				if state, err := store.ParseKeyState(value, nil); space == store.Keyed && err == nil &&
					state.OnlyClock() {
					return nil // It tells a later run what is late.
				}
				if _, rest, _ := store.CutNode(key); space == store.Timers && rest[0] == silenceClock {
					return nil
				}
				return fmt.Errorf("all has closed, but the store holds %q = %q", key, value)
			}))
		}
	}
}

func (h *host) Send(output int, rec *record.Record) {
	payload, err := rec.Bytes()
	h.must(err)
	e := emitted{key: string(rec.Key), time: rec.Time, payload: string(payload)}
	if payload == nil {
		e.payload = "tombstone"
	}
	for _, item := range rec.Meta {
		e.meta += item.Name + "=" + string(item.Value) + " "
	}
	name := h.spec.Outputs[output].Name
	h.progress.got[name] = append(h.progress.got[name], e)
}

func (h *host) DeadLetter(letter *store.DeadLetter) {
	h.progress.got["dead"] = append(h.progress.got["dead"], emitted{key: string(letter.Key), payload: letter.Cause})
}
