package engine

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/linked"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
)

// single is a pipeline of one input, with the given options, and one actor.
func single(input, actor string) string {
	return fmt.Sprintf("[input.in]\n%s\n[actor.a]\nfrom = [\"in\"]\n%s\n[output.out]\nfrom = [\"a\"]\n", input, actor)
}

const twoInputs = `
[input.fast]
max_lead = 3
[input.slow]
idle_after = "1m"
[actor.a]
from = ["fast", "slow"]
use = "tally"
[output.out]
from = ["a"]
`

// wait lets the wall clock run, with the input connected and these partitions behind.
func (b *harness) wait(input int, d time.Duration, behind ...string) {
	must.OK(b.t, b.Silence(input, true, behind, b.now))
	b.now += int64(d)
	must.OK(b.t, b.Silence(input, true, behind, b.now))
}

func TestWallTimersSurviveARestart(t *testing.T) {
	b := newHarness(t, single("", `use = "alarm"`))
	b.send(0, reading{k: "a"})
	b.restart()
	due := b.now + int64(time.Minute)
	if got := b.NextWake(); got != due {
		t.Fatalf("NextWake is %d, want %d", got, due)
	}
	must.OK(t, b.Tick(due-1))
	b.expect("out")
	must.OK(t, b.Tick(due))
	must.OK(t, b.Tick(due+1))
	b.expect("out", `a {"silent":true}`)
	if n := b.stored(store.ActorSpaces...); n != 0 {
		t.Errorf("%d entries are left", n)
	}
}

func TestWindowsStayOpenUnlessTheEndIsFinal(t *testing.T) {
	b := newHarness(t, single("", `use = "tally"`))
	b.send(0, reading{k: "a", t: 1})
	must.OK(t, b.End(0, false, b.now))
	if _, actors := b.Stats(); !actors[0].Waiting {
		t.Error("the open window is not reported")
	}
	b.restart()
	b.send(0, reading{k: "a", t: 2})
	must.OK(t, b.End(0, true, b.now))
	b.expect("out", window("a", 10, 2))
}

func TestAMergeWaitsForItsSlowestInput(t *testing.T) {
	b := newHarness(t, twoInputs)
	b.send(0, reading{k: "a", t: 1}, reading{k: "a", t: 15}, reading{k: "a", t: 25})
	b.expect("out")
	if b.WaitsFor(0) != 1 || b.WaitsFor(1) != -1 {
		t.Errorf("the inputs wait for %d and %d, want the fast one to wait for the slow one",
			b.WaitsFor(0), b.WaitsFor(1))
	}
	b.send(1, reading{k: "a", t: 2}, reading{k: "a", t: 12})
	b.expect("out", window("a", 10, 2))
	b.send(1, reading{k: "a", t: 26})
	if b.expect("out", window("a", 20, 2)); b.WaitsFor(0) != -1 {
		t.Error("the fast input still waits")
	}
}

func TestAnInputThatNeverSpeaksStopsHoldingTheOthers(t *testing.T) {
	b := newHarness(t, twoInputs)
	b.send(0, reading{k: "a", t: 1}, reading{k: "a", t: 15})
	b.wait(1, 59*time.Second)
	b.expect("out")
	b.wait(1, time.Second)
	b.expect("out", window("a", 10, 1))
}

func TestASilentPartitionStopsHoldingTheOthers(t *testing.T) {
	b := newHarness(t, single(`idle_after = "1m"`, `use = "tally"`))
	b.SetPartitions(0, []string{"0", "1"})
	b.send(0, reading{k: "a", t: 1, in: "0"}, reading{k: "a", t: 15, in: "0"})
	b.wait(0, time.Hour, "0", "1")
	b.expect("out")
	b.wait(0, time.Minute, "0")
	b.expect("out", window("a", 10, 1))
	b.send(0, reading{k: "a", t: 3, in: "1"})
	if _, actors := b.Stats(); actors[0].Late != 1 {
		t.Errorf("%d records are counted as late", actors[0].Late)
	}
}

func TestSilenceCountsOnlyWhileConnected(t *testing.T) {
	for _, watermark := range []string{"input", "per_key"} {
		b := newHarness(t, single(fmt.Sprintf("idle_after = \"5s\"\nwatermark = %q", watermark), `use = "tally"`))
		b.send(0, reading{k: "a", t: 1})
		b.now += int64(time.Hour)
		must.OK(t, b.Silence(0, false, nil, b.now))
		b.wait(0, 8*time.Second)
		b.expect("out")
		b.wait(0, time.Second)
		b.expect("out", window("a", 10, 1))
	}
}

func TestMaxAheadAppliesOnceTheClockIsSet(t *testing.T) {
	const year2099 = 4070908800
	b := newHarness(t, single("", `use = "tally"`))
	b.send(0, reading{k: "a", t: 1}, reading{k: "a", t: year2099}, reading{k: "a", t: 2}, reading{k: "a", t: 10})
	b.expect("out", window("a", 10, 2))
	if got := b.got["dead in"]; len(got) != 1 || !strings.Contains(got[0], "max_ahead") {
		t.Errorf("set aside: %q", got)
	}
	b.now = int64(time.Hour)
	b.send(0, reading{k: "a", t: 1800000000})
	b.expect("out", window("a", 20, 1))
}

func TestDedupeRemembersIDsForAWhile(t *testing.T) {
	b := newHarness(t, deduped)
	passed := func(readings ...reading) int {
		delete(b.got, "out")
		b.send(0, readings...)
		return len(b.got["out"])
	}
	if n := passed(reading{k: "a", t: 1, v: 1}, reading{k: "b", t: 1, v: 1}, reading{k: "a", t: 1, v: 1}); n != 2 {
		t.Errorf("%d passed, want one for each key", n)
	}
	b.restart()
	if n := passed(reading{k: "a", t: 1, v: 1}, reading{k: "a", t: 500, v: 1}); n != 1 {
		t.Errorf("%d passed, want only the counter that has wrapped", n)
	}
	for i := range int64(1000) {
		passed(reading{k: "a", t: 500 + i, v: 2 + i})
		b.advance()
	}
	if n := b.stored(store.SeenIDs, store.SeenOrder); n > 2*101 {
		t.Errorf("%d entries are kept for 100 ids", n)
	}
}

func TestAnUnchangedStateNeedsNoWrite(t *testing.T) {
	b := newHarness(t, single("", `use = "tally"`))
	b.send(0, reading{k: "a", t: 1})
	b.commit()
	if b.send(0, reading{k: "a", t: 2, v: 14}, reading{k: "b", t: 3, v: 14}); b.Uncommitted() != 0 {
		t.Errorf("%d bytes wait for a commit", b.Uncommitted())
	}
}

func TestTheCacheStaysWithinItsBudget(t *testing.T) {
	b := newHarness(t, "[state]\ncache = \"1MiB\"\n"+single("", `use = "number"`))
	for round := range 2 {
		for chunk := range 20 {
			var readings []reading
			for i := range 1000 {
				readings = append(readings, reading{k: fmt.Sprint(chunk, "-", i)})
			}
			b.send(0, readings...)
			if b.commit(); b.cache.size > 1<<20 {
				t.Fatalf("the cache holds %d bytes", b.cache.size)
			}
		}
		for _, got := range b.got["out"] {
			if !strings.Contains(got, fmt.Sprintf(`"n":%d,`, round+1)) {
				t.Fatalf("round %d gave %s", round, got)
			}
		}
		clear(b.got)
	}
}

func TestAnActorThatAlwaysTrapsStopsThePipeline(t *testing.T) {
	b := newHarness(t, single("", "use = \"tally\"\nmax_traps = 3"))
	bad := reading{k: "a", v: 13}
	b.send(0, bad, bad, reading{k: "a"}, bad, bad)
	if err := b.try(0, bad); err == nil || !strings.Contains(err.Error(), "crashed 3 times in a row") {
		t.Errorf("got %v", err)
	}
}

func TestNarrowingATrapCanBeHalted(t *testing.T) {
	b := newHarness(t, single("", `use = "tally"`))
	stop := errors.New("told to stop")
	b.cfg.Halted = func() error { return stop }
	b.send(0, reading{k: "a"})
	if err := b.try(0, reading{k: "a"}, reading{k: "a", v: 13}); !errors.Is(err, stop) {
		t.Errorf("got %v", err)
	}
}

func TestAFieldThatNeverAppearsIsReported(t *testing.T) {
	b := newHarness(t, single("", `use = "number"`)+"[actor.b]\nfrom = [\"a\"]\nuse = \"tally\"\n")
	b.send(0, reading{k: "a"})
	must.OK(t, b.End(0, true, b.now))
	if log := b.log.String(); !strings.Contains(log, `the field \"v\"`) || !strings.Contains(log, "n, t, from") {
		t.Errorf("logged %s", log)
	}
}

func TestPerKeyWatermarksAreRefusedAfterRekeying(t *testing.T) {
	b := newHarness(t, single(`watermark = "per_key"`, "use = \"tally\"\nkey = \"v\""))
	if problems := Check(b.spec, b.actors()); len(problems) != 1 || !strings.Contains(problems.Error(), "other keys") {
		t.Errorf("got %v", problems)
	}
}

// swap proposes one of the test actors in place of the first, and returns where its verdict goes.
func (b *harness) swap(use string) *[]error {
	actor, err := abi.Load(linked.Guest(testActors[use]), abi.Config{Sources: []string{"in"}})
	must.OK(b.t, err)
	verdicts := new([]error)
	b.Swap(0, &Replacement{Actor: actor, Verdict: func(err error) { *verdicts = append(*verdicts, err) }})
	return verdicts
}

func TestSwapsAndRescalesKeepTheState(t *testing.T) {
	b := newHarness(t, single("", `use = "number"`))
	b.send(0, reading{k: "a"})

	refused := b.swap("tally")
	b.send(0, reading{k: "a", v: 13})
	if len(*refused) != 1 || (*refused)[0] == nil || len(b.got["dead a"]) > 0 {
		t.Errorf("code that traps at once got %v, and set aside %v", *refused, b.got["dead a"])
	}

	withdrawn, taken := b.swap("number"), b.swap("tally")
	b.Rescale(0, 3, nil)
	b.send(0, reading{k: "a", t: 1}, reading{k: "a", t: 2, v: 14}, reading{k: "a", t: 10})
	if !slices.Equal(*withdrawn, []error{ErrWithdrawn}) || !slices.Equal(*taken, []error{nil}) {
		t.Errorf("the verdicts are %v and %v", *withdrawn, *taken)
	}
	b.expect("dead a", "a refused")

	b.swap("number")
	b.Rescale(0, 2, nil)
	b.send(0, reading{k: "a", t: 11})
	b.expect("out", `a {"n":1,"t":0,"from":"in"}`, `a {"n":2,"t":0,"from":"in"}`,
		window("a", 10, 1), `a {"n":3,"t":11,"from":"in"}`)
}

func TestTapsAndQueriesSeeUncommittedWork(t *testing.T) {
	b := newHarness(t, single("", `use = "tally"`))
	var ports []string
	b.AddTap(&Tap{Node: "a", See: func(port string, _ *record.Record) { ports = append(ports, port) }})
	b.send(0, reading{k: "a", t: 1}, reading{k: "a", t: 10}, reading{k: "a", t: 2}, reading{k: "a", t: 11, v: 14})
	if !slices.Equal(ports, []string{"", "errors", "late"}) {
		t.Errorf("the tap saw %q", ports)
	}
	b.expect("dead a", "a it was late, 8s behind the watermark; raise the input's max_delay, or read the port a.late",
		"a refused")
	if entries, err := b.KeyEntries(0, []byte("a"), 10); len(entries) != 2 {
		t.Errorf("got %q, %v; want the key's timers and its open window", entries, err)
	}
}

func TestAChannelStandsInForItsNode(t *testing.T) {
	const downstream = "[actor.second]\nfrom = [\"a\", \"a.late\"]\nuse = \"tally\"\nparams = { size = \"20s\" }\n" +
		"[output.out]\nfrom = [\"second\"]\n"
	for seed := range uint64(20) {
		rng := rand.New(rand.NewPCG(seed, 4))
		readings := randomReadings(rng, 14)
		watermark := fmt.Sprintf("watermark = %q\n", []string{"input", "per_key"}[seed%2])
		upstream := "[input.in]\nmax_delay = \"10s\"\n" + watermark + "[actor.a]\nfrom = [\"in\"]\nuse = \"tally\"\n"
		whole := newHarness(t, upstream+downstream)
		sender := newHarness(t, upstream+"[output.link] # channel\nfrom = [\"a\", \"a.late\"]\n")
		receiver := newHarness(t, "[input.a] # channel\n"+watermark+downstream)
		pass := func() {
			must.OK(t, receiver.Receive(0, sender.carried, receiver.now))
			sender.carried = nil
			receiver.restart()
		}

		whole.send(0, readings...)
		sendInRandomBatches(sender, rng, 0, readings[:140])
		sender.now += int64(time.Second)
		sender.send(0, readings[140:]...)
		pass()
		slices.Sort(whole.got["out"])
		if slices.Sort(receiver.got["out"]); seed%2 == 0 && !slices.Equal(receiver.got["out"], whole.got["out"]) {
			t.Fatalf("seed %d: before the end got %v, want %v", seed, receiver.got["out"], whole.got["out"])
		}

		for range 2 {
			must.OK(t, sender.End(0, true, sender.now))
			sender.restart()
		}
		if ends := slices.IndexFunc(sender.carried, func(c record.Carried) bool {
			return c.Kind == record.CarriedEnd
		}); ends != len(sender.carried)-1 {
			t.Fatalf("the end is item %d of %d", ends, len(sender.carried))
		}
		pass()
		must.OK(t, whole.End(0, true, whole.now))
		must.OK(t, receiver.End(0, true, receiver.now))
		slices.Sort(receiver.got["out"])
		receiver.expect("out", slices.Sorted(slices.Values(whole.got["out"]))...)
	}
}
