package engine

import (
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
)

const idleKeys = "watermark = \"per_key\"\nidle_after = \"5s\""

// pass lets the wall clock run a second at a time, with every input connected.
func (b *harness) pass(d time.Duration) {
	for range d / time.Second {
		b.now += int64(time.Second)
		for i, in := range b.spec.Inputs {
			if in.IdleAfter > 0 {
				must.OK(b.t, b.Silence(i, true, nil, b.now))
			}
		}
	}
}

func (b *harness) keyClocks() (n int) {
	b.commit()
	must.OK(b.t, b.store.Scan(store.Prefix(store.Keyed.Of("in")), func(_, _ []byte) bool { n++; return true }))
	return n
}

func TestSilentKeysCostNothingUntilTheirWindowsClose(t *testing.T) {
	const keys = 3000
	b := newHarness(t, "[state]\ncache = \"1KiB\"\n"+single(idleKeys, "use = \"tally\"\nparams = { size = \"100s\" }"))
	b.wait(0, 0)
	b.sendKeys(0, keys, 1)
	b.pass(5 * time.Second)
	b.commit()
	before := b.store.reads.Load()
	if b.pass(93 * time.Second); b.store.reads.Load() > before+1 || b.Uncommitted() > 0 {
		t.Errorf("waiting took %d reads, and changed %d bytes", b.store.reads.Load()-before, b.Uncommitted())
	}
	b.expect("out")
	if b.pass(time.Second); len(b.got["out"]) != keys {
		t.Errorf("%d windows closed, want %d", len(b.got["out"]), keys)
	}
}

func TestAKeysClockIsForgottenWithItsState(t *testing.T) {
	for ttl, want := range map[string]int{`state_ttl = "32s"`: 0, "": 1} {
		b := newHarness(t, single(idleKeys, "use = \"tally\"\n"+ttl))
		b.wait(0, 0)
		b.send(0, reading{k: "a", t: 2})
		b.pass(31 * time.Second)
		if b.expect("out", window("a", 10, 1)); b.keyClocks() != 1 {
			t.Errorf("with %q, the clock went before the state", ttl)
		}
		b.pass(2 * time.Second)
		if n := b.stored(store.Keyed, store.Timers); n != want {
			t.Errorf("with %q, %d entries are left, want %d", ttl, n, want)
		}
	}
}

func TestClocksFromBeforeIdleAfterWasSetAreWatched(t *testing.T) {
	const keys = maxSwept + 10
	b := newHarness(t, single(`watermark = "per_key"`, `use = "tally"`))
	b.sendKeys(0, keys, 1)
	b.spec.Inputs[0].IdleAfter = 5 * time.Second
	b.restart()
	if b.pass(10 * time.Second); len(b.got["out"]) != keys {
		t.Errorf("%d windows closed, want %d", len(b.got["out"]), keys)
	}
}

func TestAKeyThatIsSilentOnOneInputDoesNotHoldAnother(t *testing.T) {
	const silent, other = 0, 1
	b := newHarness(t, "[input.a]\n"+idleKeys+`
[input.b]
watermark = "per_key"
[actor.both]
from = ["a", "b"]
use = "tally"
[output.out]
from = ["both"]
`)
	b.send(silent, reading{k: "a", t: 1, v: 14})
	b.pass(time.Minute)
	b.send(other, reading{k: "a", t: 21}, reading{k: "a", t: 30, v: 14})
	b.expect("out")
	b.pass(time.Second)
	b.expect("out", window("a", 30, 1))
}
