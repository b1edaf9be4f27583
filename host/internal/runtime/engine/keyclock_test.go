package engine

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
)

func byDefault(actorOptions string) string {
	return "[input.in] # defaults\n[actor.a]\nfrom = [\"in\"]\nuse = \"tally\"\n" + actorOptions +
		"\n[output.out]\nfrom = [\"a\"]\n"
}

// tick lets the wall clock run, second by second, with every input connected or not.
func (b *harness) tick(seconds int, connected bool) {
	for range seconds {
		b.now += int64(time.Second)
		for i := range b.inputs {
			must.OK(b.t, b.Silence(i, connected, nil, b.now))
		}
	}
}

// tallies returns what tally makes of readings, in any order, if none is late.
func tallies(readings []reading, size int64, key func(reading) string) (want []string) {
	type pane struct {
		key string
		end int64
	}
	counts := map[pane]int64{}
	for _, r := range readings {
		counts[pane{key(r), r.t/size*size + size}]++
	}
	for p, n := range counts {
		want = append(want, window(p.key, p.end, n))
	}
	return slices.Sorted(slices.Values(want))
}

func (b *harness) expectInAnyOrder(output string, want []string) {
	b.t.Helper()
	slices.Sort(b.got[output])
	b.expect(output, want...)
}

const skewedPlant = `
[input.in] # defaults
[actor.own]
from = ["in"]
use = "tally"
[actor.lines]
from = ["in"]
use = "tally"
key = "v"
[actor.ordered]
from = ["in"]
use = "tally"
order = "time"
[actor.chained]
from = ["own"]
use = "tally"
params = { size = "30s" }
[actor.total]
from = ["own"]
use = "tally"
key = "odd"
params = { size = "30s" }
[output.by_device]
from = ["own"]
[output.by_line]
from = ["lines"]
[output.in_order]
from = ["ordered"]
[output.twice]
from = ["chained"]
[output.by_parity]
from = ["total"]
`

func TestDevicesWhoseClocksDisagreeAllGetTheirWindows(t *testing.T) {
	for seed := range uint64(25) {
		rng := rand.New(rand.NewPCG(seed, 7))
		b := newHarness(t, skewedPlant)
		b.spec.State.Cache = 1 << rng.IntN(16)
		b.restart()
		type device struct{ offset, every, last int64 }
		devices := make([]device, 2+rng.IntN(5))
		for i := range devices {
			devices[i] = device{1000 + rng.Int64N(300)*rng.Int64N(2), 1 + rng.Int64N(4), 20 + rng.Int64N(100)}
		}
		var all []reading
		for second := range int64(120) {
			var due []reading
			for i, d := range devices {
				if second%d.every == 0 && second <= d.last { // Each is out of order by less than the default max_delay.
					due = append(due, reading{
						k: fmt.Sprint("d", i), t: d.offset + second - rng.Int64N(2)*min(second, 2), v: int64(i % 2),
					})
				}
			}
			all = append(all, due...)
			sendInRandomBatches(b, rng, 0, due)
			b.tick(1, true)
		}
		b.tick(450, true) // No input ends: silence alone closes the last windows.

		t.Log("seed", seed)
		byDevice := tallies(all, 10, func(r reading) string { return r.k })
		var results []reading
		for _, text := range byDevice {
			var r reading
			_, err := fmt.Sscanf(text, `%s {"end":%d,"n":%d`, &r.k, &r.t, &r.v)
			must.OK(t, err)
			r.t--
			results = append(results, r)
		}
		b.expectInAnyOrder("by_device", byDevice)
		b.expectInAnyOrder("in_order", byDevice)
		b.expectInAnyOrder("by_line", tallies(all, 10, func(r reading) string { return fmt.Sprint(r.v) }))
		b.expectInAnyOrder("twice", tallies(results, 30, func(r reading) string { return r.k }))
		b.expectInAnyOrder("by_parity", tallies(results, 30, func(r reading) string { return fmt.Sprint(r.v % 2) }))
		if len(b.got) > 0 {
			t.Fatalf("set aside: %v", b.got)
		}
	}
}

func TestAClockThatJumpsAheadClosesOnlyItsOwnWindows(t *testing.T) {
	b := newHarness(t, byDefault(""))
	b.send(0, reading{k: "a", t: 1}, reading{k: "b", t: 1}, reading{k: "b", t: 3600})
	b.tick(9, true)
	b.send(0, reading{k: "a", t: 9}, reading{k: "a", t: 15})
	b.expect("out", window("b", 10, 1), window("a", 10, 2))
}

func TestTheDeviceWithTheFastestClockGetsItsLastWindow(t *testing.T) {
	b := newHarness(t, byDefault(""))
	b.send(0, reading{k: "fast", t: 3601})
	for second := range int64(16) {
		b.send(0, reading{k: "slow", t: second / 2})
		b.tick(1, true)
	}
	b.expect("out", window("fast", 3610, 1))
}

func TestAKeysSilenceCountsOnlyWhileConnected(t *testing.T) {
	b := newHarness(t, byDefault(""))
	b.send(0, reading{k: "a", t: 1})
	b.tick(600, false)
	b.tick(13, true)
	b.expect("out")
	b.tick(1, true)
	b.expect("out", window("a", 10, 1))
}

func TestSilenceMakesNoMoreLateThanTheWindowThatItClosed(t *testing.T) {
	b := newHarness(t, byDefault(""))
	b.send(0, reading{k: "a", t: 1})
	b.tick(600, true)
	b.restart()
	b.send(0, reading{k: "a", t: 4}, reading{k: "a", t: 12}, reading{k: "a", t: 600})
	b.expect("out", window("a", 10, 1), window("a", 20, 1))
	b.expect("dead a", "a it was late, 6s behind the watermark; raise the input's max_delay, or read the port a.late")
}

func TestWithNoIdleAfterAKeyStillFollowsTheOthers(t *testing.T) {
	b := newHarness(t, "[input.in] # defaults\nidle_after = \"0s\"\n"+byDefault("")[len("[input.in] # defaults\n"):])
	b.send(0, reading{k: "a", t: 1}, reading{k: "b", t: 1})
	b.tick(30, true)
	b.expect("out")
	b.send(0, reading{k: "b", t: 31})
	b.tick(10, true)
	b.expect("out", window("b", 10, 1), window("a", 10, 1))
}

func TestADeviceThatLostItsClockHoldsUpNoOther(t *testing.T) {
	const today = 1_700_000_000
	b := newHarness(t, byDefault("")+
		"[actor.all]\nfrom = [\"a\"]\nuse = \"tally\"\nkey = \"odd\"\n[output.all_out]\nfrom = [\"all\"]\n")
	for second := range int64(40) {
		if b.send(0, reading{k: "lost", t: second}); second == 0 {
			b.send(0, reading{k: "sound", t: today})
		}
		b.tick(1, true)
	}
	if !slices.Contains(b.got["out"], window("lost", 10, 10)) ||
		!slices.Contains(b.got["all_out"], window("1", today+10, 1)) {
		t.Errorf("got %q", b.got)
	}
}

func TestAKeysClockOutlivesItsWindowsForAWhile(t *testing.T) {
	b := newHarness(t, byDefault(""))
	b.send(0, reading{k: "order", t: 1}, reading{k: "device", t: 1}, reading{k: "device", t: 1000})
	b.tick(60, true)
	if n := b.stored(store.Keyed); n != 2 {
		t.Errorf("%d keys are remembered after a minute, want 2", n)
	}
	b.tick(3600, true)
	if n := b.stored(store.Keyed); n != 1 {
		t.Errorf("%d keys are remembered after an hour, want only the one that reported for long", n)
	}
	b.tick(2*3600, true)
	if n := b.stored(store.ActorSpaces...); n != 0 {
		t.Errorf("%d entries are left", n)
	}
}

func TestOpenWindowsCarryOverBetweenWatermarkOptions(t *testing.T) {
	for _, watermark := range []string{"input", "per_key"} {
		b := newHarness(t, single(fmt.Sprintf("watermark = %q", watermark), `use = "tally"`))
		b.send(0, reading{k: "a", t: 1}, reading{k: "a", t: 11}, reading{k: "silent", t: 12})
		b.expect("out", window("a", 10, 1))
		before := b.spec
		b.spec = newHarness(t, byDefault("")).spec
		b.restart()
		b.send(0, reading{k: "a", t: 2}, reading{k: "a", t: 13})
		b.tick(20, true)
		b.expectInAnyOrder("out", []string{window("a", 20, 2), window("silent", 20, 1)})
		if late := b.got["dead a"]; len(late) != 1 {
			t.Errorf("from %s, the late records are %q", watermark, late)
		}

		b.send(0, reading{k: "a", t: 41})
		b.spec = before
		b.restart()
		b.send(0, reading{k: "a", t: 42}, reading{k: "a", t: 50})
		b.expect("out", window("a", 50, 2))
	}
}

func TestAChannelsOutageIsNotItsDevicesSilence(t *testing.T) {
	site := newHarness(t, "[input.in] # defaults\n[output.up] # channel\nfrom = [\"in\"]\n")
	cloud := newHarness(t, "[input.in] # channel\n"+byDefault("")[len("[input.in] # defaults\n"):])
	run := func(seconds int, linked bool) {
		for range seconds {
			site.tick(1, true)
			if linked && len(site.carried) > 0 {
				must.OK(t, cloud.Receive(0, site.carried, cloud.now))
				site.carried = nil
			}
			cloud.tick(1, true)
		}
	}
	site.send(0, reading{k: "fast", t: 3601}, reading{k: "slow", t: 1})
	run(1, true)
	site.send(0, reading{k: "slow", t: 2})
	run(600, false)
	cloud.expect("out")
	run(40, true)
	cloud.expectInAnyOrder("out", []string{window("fast", 3610, 1), window("slow", 10, 2)})
}

// skewedLine sends a reading a second from two devices with one key, of which one has a clock that is ten minutes slow.
func (b *harness) skewedLine(from, to int64) (sent []reading) {
	for second := from; second < to; second++ {
		due := []reading{{k: "fast", t: 600 + second}, {k: "slow", t: second}}
		b.send(0, due...)
		b.tick(1, true)
		sent = append(sent, due...)
	}
	return sent
}

func TestASlowDeviceIsStillWaitedForAfterAnOutage(t *testing.T) {
	const weekend = 2 * 24 * 3600
	outages := map[string]struct {
		seconds int64
		pass    func(*harness)
	}{
		"a dead uplink": {400, func(b *harness) { b.tick(400, false) }},
		"a power cut":   {400, func(b *harness) { b.now += int64(400 * time.Second); b.restart() }},
		"a break":       {400, func(b *harness) { b.tick(400, true) }},
		"a weekend":     {weekend, func(b *harness) { b.now += weekend * int64(time.Second); b.restart() }},
	}
	for name, outage := range outages {
		for option, key := range map[string]func(reading) string{
			`key = "v"`:      func(reading) string { return "0" },
			`order = "time"`: func(r reading) string { return r.k },
		} {
			t.Run(name+", "+option, func(t *testing.T) {
				b := newHarness(t, byDefault(option))
				sent := b.skewedLine(0, 25)
				outage.pass(b)
				sent = append(sent, b.skewedLine(25+outage.seconds, 50+outage.seconds)...)
				b.tick(700, true)
				b.expect("dead a")
				b.expectInAnyOrder("out", tallies(sent, 10, key))
			})
		}
	}
}

func TestADeviceThatHasStoppedIsNotWaitedForLong(t *testing.T) {
	b := newHarness(t, byDefault(`key = "v"`))
	b.skewedLine(0, 1)
	for second := range int64(320) {
		b.send(0, reading{k: "fast", t: 601 + second})
		b.tick(1, true)
	}
	if !slices.Contains(b.got["out"], window("0", 900, 10)) {
		t.Errorf("got %q", b.got)
	}
}

func TestSilenceAddsUpAcrossOutages(t *testing.T) {
	for _, option := range []string{"", `order = "time"`} {
		b := newHarness(t, byDefault(option+"\nparams = { size = \"1h\" }"))
		b.send(0, reading{k: "stopped", t: 1})
		connect := func(times int) {
			for range times { // The link never lasts as long as the window.
				b.tick(600, true)
				b.tick(600, false)
				b.restart()
			}
		}
		connect(5)
		b.expect("out")
		connect(6)
		b.expect("out", window("stopped", 3600, 1))
	}
}

func TestWindowsThatNoSilenceCanCloseCauseNoWrites(t *testing.T) {
	b := newHarness(t, strings.Replace(byDefault(""), "\n", "\nidle_after = \"0s\"\n", 1))
	b.send(0, reading{k: "a", t: 1})
	b.commit()
	if b.tick(600, true); b.Uncommitted() > 0 {
		t.Errorf("%d bytes changed while nothing happened", b.Uncommitted())
	}
}

func TestASilentKeysWindowClosesAfterAnInputIsAdded(t *testing.T) {
	b := newHarness(t, single("", `use = "tally"`))
	b.send(0, reading{k: "silent", t: 1})
	text := strings.Replace(byDefault(""), `["in"]`, `["in", "added"]`, 1) + "[input.added] # defaults\n"
	b.spec = newHarness(t, text).spec
	b.restart()
	b.tick(30, true)
	b.expect("out", window("silent", 10, 1))
}

func TestALongWindowThatSilenceClosedIsNotEmittedAgain(t *testing.T) {
	b := newHarness(t, byDefault(`params = { size = "2h" }`))
	b.tick(1, true)
	b.send(0, reading{k: "a", t: 1})
	b.tick(7300, true)
	b.send(0, reading{k: "a", t: 2})
	b.tick(7300, true)
	b.expect("out", window("a", 7200, 1))
	if late := b.got["dead a"]; len(late) != 1 {
		t.Errorf("the late records are %q", late)
	}
}

func TestADeviceThatOneRunsFilesLeaveOutCountsInTheNext(t *testing.T) {
	b := newHarness(t, strings.Replace(byDefault(""), "# defaults", "# file", 1))
	run := func(rows ...reading) {
		b.now += int64(24 * time.Hour)
		b.restart()
		b.LookAhead(0, new(Lookahead))
		b.send(0, rows...)
		must.OK(t, b.End(0, false, b.now))
	}
	run(reading{k: "a", t: 1}, reading{k: "b", t: 1})
	run(reading{k: "b", t: 1000})
	b.expect("out", window("b", 10, 1), window("a", 10, 1))
	run(reading{k: "a", t: 11}, reading{k: "a", t: 1001}, reading{k: "b", t: 1001})
	b.expect("dead a")
	b.expect("out", window("a", 20, 1))
}
