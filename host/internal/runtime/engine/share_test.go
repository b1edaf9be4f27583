package engine

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
	sdk "github.com/brume-edge/brume/sdk/go/actor"
)

// echo is stateless. Its field v tells it to misbehave, as tally's does.
type echo struct{ v sdk.Field }

func (a *echo) Setup(s *sdk.Setup) error {
	a.v = s.Field("v")
	return nil
}

func (a *echo) Receive(ctx *sdk.Context, rec sdk.Record) error {
	v, _ := rec.Int(a.v)
	if ctx.Emit().String("key", rec.Key()).Int("v", v).Send(); v == 13 {
		panic("unlucky")
	} else if v == 14 {
		return errors.New("refused")
	}
	return nil
}

// latch declares nothing, and has state only from a 15 until the next record.
type latch struct {
	echo
	set sdk.State[bool]
}

func (a *latch) Setup(s *sdk.Setup) error {
	a.set = sdk.NewState[bool](s, "set")
	return a.echo.Setup(s)
}

func (a *latch) Receive(ctx *sdk.Context, rec sdk.Record) error {
	if a.set.Get(ctx) {
		ctx.Emit().Bool("latched", true).Send()
	}
	if a.set.Clear(ctx); rec.Value(a.v).String() == "15" {
		a.set.Set(ctx, true)
	}
	return a.echo.Receive(ctx, rec)
}

// trail lists a key's values, and emits them at every 20 s of event time. Its state merges, but for a 15 in a part.
// A 16 goes to a collection, and a 17 sets a timer that is due at once.
type trail struct {
	echo
	values sdk.State[[]int64]
	aside  sdk.List[int64]
}

func (a *trail) Setup(s *sdk.Setup) error {
	a.values, a.aside = sdk.NewState[[]int64](s, "values"), sdk.NewList[int64](s, "aside")
	s.MergeWith(func(ctx *sdk.Context, part sdk.Part) error {
		added, ok := a.values.In(ctx, part)
		if slices.Contains(added, 15) {
			return errors.New("not this one")
		} else if ok {
			a.values.Set(ctx, append(a.values.Get(ctx), added...))
		}
		return nil
	})
	return a.echo.Setup(s)
}

func (a *trail) Receive(ctx *sdk.Context, rec sdk.Record) error {
	v, _ := rec.Int(a.v)
	a.values.Set(ctx, append(a.values.Get(ctx), v))
	ctx.SetTimer(sdk.Timer{Time: rec.Time().Truncate(20 * time.Second).Add(20 * time.Second)})
	switch v {
	case 16:
		a.aside.Push(ctx, int64(rec.Time()))
	case 17:
		ctx.SetTimer(sdk.Timer{Time: ctx.Watermark()})
	}
	return a.echo.Receive(ctx, rec)
}

func (a *trail) OnTimer(ctx *sdk.Context, _ sdk.Timer) error {
	aside, _ := a.aside.Pop(ctx)
	ctx.Emit().String("values", fmt.Sprint(a.values.Get(ctx))).Int("aside", aside).Send()
	a.values.Clear(ctx)
	return nil
}

func init() {
	testActors["echo"] = func() sdk.Actor { return &echo{} }
	testActors["latch"] = func() sdk.Actor { return &latch{} }
	testActors["trail"] = func() sdk.Actor { return &trail{} }
}

// A spy watches the calls of an actor's instances. Its clock moves only by their cost.
type spy struct {
	abi.Actor
	perRecord, perMerge time.Duration
	clock               atomic.Int64

	mu      sync.Mutex
	records map[*spiedInstance]int
	merges  int
}

type spiedInstance struct {
	abi.Instance
	spy *spy
}

func (s *spy) NewInstance() (abi.Instance, error) {
	in, err := s.Actor.NewInstance()
	return &spiedInstance{in, s}, err
}

func (in *spiedInstance) Process(call *abi.Call, effects *abi.Effects) error {
	s, merges := in.spy, min(len(call.Parts), 1)
	s.clock.Add(int64(len(call.Records))*int64(s.perRecord) + int64(merges)*int64(s.perMerge))
	s.mu.Lock()
	if s.merges += merges; len(call.Records) > 0 {
		s.records[in] += len(call.Records)
	}
	s.mu.Unlock()
	return in.Instance.Process(call, effects)
}

// loads returns how many records each instance has had since the last look, in ascending order.
func (s *spy) loads() []int {
	defer clear(s.records)
	return slices.Sorted(maps.Values(s.records))
}

// spyOn puts a spy on the first actor. With a cost for each record, the engine goes by the spy's clock.
func spyOn(b *harness, perRecord time.Duration) *spy {
	a := b.Engine.actors[0]
	s := &spy{Actor: a.impl, perRecord: perRecord, records: map[*spiedInstance]int{}}
	for _, w := range a.workers {
		w.close()
	}
	if a.impl = s; perRecord > 0 {
		b.cfg.Pace = func() time.Duration { return time.Duration(s.clock.Load()) }
	}
	return s
}

func sharedPipeline(use string, instances int, options ...string) string {
	return fmt.Sprintf("[input.in]\n%s\n[actor.job]\nfrom = [\"in\"]\nuse = %q\nparallelism = %d\nmax_traps = 1000\n"+
		"[output.out]\nfrom = [\"job\"]\n", strings.Join(options, "\n"), use, instances)
}

// inTurn returns n readings of one time, whose keys take turns.
func inTurn(n int, keys ...string) (readings []reading) {
	for i := range n {
		readings = append(readings, reading{k: keys[i%len(keys)], t: 100})
	}
	return readings
}

func wantLoads(t *testing.T, s *spy, want ...int) {
	t.Helper()
	if got := s.loads(); !slices.Equal(got, want) {
		t.Errorf("the instances had %v records, want %v", got, want)
	}
}

func TestRecordsAreSharedByLoad(t *testing.T) {
	eight := strings.Fields("m0 m1 m2 m3 m4 m5 m6 m7")
	for name, c := range map[string]struct {
		use  string
		keys []string
		want []int
	}{
		"eight keys with state":     {"number", eight, []int{60, 60, 60, 60}},
		"one key that cannot merge": {"number", []string{"a", "a", "a", "b"}, []int{60, 180}},
		"one stateless key":         {"echo", []string{"a"}, []int{60, 60, 60, 60}},
		"one key that has no state": {"latch", []string{"a"}, []int{60, 60, 60, 60}},
		"one key that merges":       {"trail", []string{"a"}, []int{60, 60, 60, 60}},
		"three keys that merge":     {"trail", []string{"a", "b", "c"}, []int{60, 60, 60, 60}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newHarness(t, sharedPipeline(c.use, 4))
			b.send(0, inTurn(240, c.keys...)...)
			s := spyOn(b, 0)
			b.send(0, inTurn(240, c.keys...)...)
			wantLoads(t, s, c.want...)
		})
	}
}

func TestAPinnedActorsKeysStayWithTheirInstances(t *testing.T) {
	b := newHarness(t, sharedPipeline("latch", 4))
	s := spyOn(b, time.Nanosecond)
	b.Engine.actors[0].desc.Pinned = true
	b.send(0, inTurn(10, "a")...)
	first := maps.Clone(s.records)
	b.send(0, inTurn(300, "b", "c", "d")...)
	clear(s.records)
	if b.send(0, inTurn(10, "a")...); len(first) != 1 || !maps.Equal(s.records, first) {
		t.Errorf("the key went to %v and then to %v", first, s.records)
	}
}

func TestAJobGoesToNoMoreInstancesThanItIsWorth(t *testing.T) {
	for _, use := range []string{"echo", "trail"} {
		b := newHarness(t, sharedPipeline(use, 4))
		s := spyOn(b, 100*time.Nanosecond)
		b.send(0, inTurn(100, "a")...)
		s.loads()
		b.send(0, inTurn(200, "a")...)
		wantLoads(t, s, 200)

		s.perRecord = time.Millisecond
		b.send(0, inTurn(200, "a")...)
		s.loads()
		// The first batch may have cost it a chance.
		b.Engine.actors[0].sharing.hot.rest = 0
		b.send(0, inTurn(200, "a")...)
		wantLoads(t, s, 50, 50, 50, 50)
	}
}

func TestMergingStopsWhenItCostsMoreThanItSaves(t *testing.T) {
	b := newHarness(t, sharedPipeline("trail", 2))
	s := spyOn(b, time.Millisecond)
	s.perMerge = time.Second
	for range 100 {
		b.send(0, inTurn(10, "a")...)
	}
	if s.merges == 0 || s.merges > 7 {
		t.Errorf("it merged in %d of 100 batches, want ever fewer", s.merges)
	}
}

func TestAHotKeyGivesTheResultsAndStateOfOneInstance(t *testing.T) {
	for seed := range uint64(90) {
		rng := rand.New(rand.NewPCG(seed, 7))
		use := []string{"echo", "latch", "trail"}[seed%3]
		watermark := fmt.Sprintf("watermark = %q", []string{"input", "per_key"}[rng.IntN(2)])
		var readings []reading
		for now := int64(100); len(readings) < 300; now += rng.Int64N(2) {
			r := reading{k: "hot", t: now - rng.Int64N(3)*rng.Int64N(2), v: rng.Int64N(10)}
			if rng.IntN(8) == 0 {
				r.k = string(rune('a' + rng.IntN(3)))
			}
			if rng.IntN(25) == 0 {
				r.v = 13 + rng.Int64N(5)
			}
			readings = append(readings, r)
		}
		one := newHarness(t, sharedPipeline(use, 1, watermark))
		one.send(0, readings...)

		b := newHarness(t, sharedPipeline(use, 2+rng.IntN(3), watermark))
		if seed%2 == 1 {
			b.limits, b.relieves = randomLimits(rng), true
			b.restart()
		}
		for part := range slices.Chunk(readings, 100) {
			sendInRandomBatches(b, rng, 0, part)
			if b.Rescale(0, 1+rng.IntN(5), nil); rng.IntN(2) == 0 {
				b.Swap(0, &Replacement{Actor: b.actors()[0], Verdict: func(error) {}})
			}
		}
		if got, want := keyedState(b), keyedState(one); !maps.Equal(got, want) {
			t.Fatalf("seed %d: the state is\n%q\nwant\n%q", seed, got, want)
		}
		must.OK(t, errors.Join(one.End(0, true, one.now), b.End(0, true, b.now)))
		for _, name := range []string{"out", "dead job"} {
			b.expect(name, one.got[name]...)
		}
	}
}

func keyedState(b *harness) map[string]string {
	b.commit()
	state := map[string]string{}
	must.OK(b.t, store.Each(b.store, store.Prefix(store.Keyed.Of("job")), func(key, value []byte) error {
		// When a key is found to have no more entries in collections depends on the batches.
		if s, err := store.ParseKeyState(value, nil); err != nil {
			return err
		} else if !s.Bare() {
			state[string(key)] = fmt.Sprint(s.Names, s.Values, s.Timers)
		}
		return nil
	}))
	return state
}

func TestAFailedMergeIsLoggedOnce(t *testing.T) {
	b := newHarness(t, sharedPipeline("trail", 2))
	for range 3 {
		b.send(0, append(inTurn(9, "a"), reading{k: "a", t: 100, v: 15})...)
	}
	if log := b.log.String(); strings.Count(log, "cannot merge: not this one") != 1 {
		t.Errorf("the log has %q", log)
	}
}
