package conformance

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/actor/abi"
)

func TestTrapsHaveAReasonAndASuspect(t *testing.T) {
	eachGuest(t, func(t *testing.T, newGuest abi.NewGuest) {
		for _, c := range []struct {
			reason   string
			suspect  int
			readings []reading
		}{
			{"out of coffee", 1, []reading{do("get"), do("panic", name("out of coffee"), arg("2")), do("get")}},
			{"the timer panicked", -1, []reading{event(10, panics), do("get").at(10)}},
			{"the timer panicked", 1, []reading{do("get").at(10), event(10, panics)}},
			{"1024 timers", 0, []reading{timerOp("timers", "wall", 1, abi.MaxTimers+1)}},
			{"limit of 1024 bytes", 0, []reading{do("put", name(long[:abi.MaxEntryKey+1]), arg(`""`))}},
			{"new key of 1025 bytes", 1, []reading{do("get"), do("route", name(long[:1025]))}},
		} {
			m := start(t, newGuest, enough)
			m.send(do("set", arg("1")))
			err := m.instance.Process(m.call(c.readings...), new(abi.Effects))
			if trap, ok := errors.AsType[*abi.Trap](err); !ok || !strings.Contains(err.Error(), c.reason) ||
				trap.Suspect != c.suspect {
				t.Errorf("got %v (%#v), want %q with suspect %d", err, trap, c.reason, c.suspect)
			}
			m.replace()
			m.send(do("get"), timerOp("timers", "wall", 1, abi.MaxTimers))
			m.expect(`k {"cell":1}`)
		}
	})
}

func TestUpgrade(t *testing.T) {
	eachGuest(t, func(t *testing.T, newGuest abi.NewGuest) {
		m := start(t, newGuest, enough)
		m.send(do("set", arg("4")), wall(0, plain), do("set", arg("5")).of("idle"), do("set", arg("6")).of("new"))
		m.keys[m.key("k")].Version, m.keys[m.key("idle")].Version = 1, 1
		m.send(do("get"), do("get").of("new"))
		m.send(do("get"), do("get").of("idle"))
		m.expect(`k wall@0 {"id":0,"at":0,"cell":41}`,
			`k {"cell":41}`, `new {"cell":6}`, `k {"cell":41}`, `idle {"cell":51}`)
	})
}

func TestAValueCrossesOnceAndOnlyIfChanged(t *testing.T) {
	eachGuest(t, func(t *testing.T, newGuest abi.NewGuest) {
		m := start(t, newGuest, enough)
		m.send(do("set", arg("1")), do("set", arg("2")), do("set").of("unset"))
		m.send(do("set", arg("2")), do("get"))
		if m.writes != 1 {
			t.Errorf("%d values crossed", m.writes)
		}
	})
}

func TestCountersAndLog(t *testing.T) {
	eachGuest(t, func(t *testing.T, newGuest abi.NewGuest) {
		m := start(t, newGuest, enough)
		m.send(do("count", `"at":2`), do("count", `"at":3`).of("b"))
		for level := range 4 {
			m.send(do("count", `"at":10`), do("log", name("line"), `"id":`+strconv.Itoa(level)))
		}
		if m.counts["seen"] != 45 || m.counts["unused"] != 0 {
			t.Errorf("the counts are %v", m.counts)
		}
		got := regexp.MustCompile(`time=\S+ `).ReplaceAllString(m.log.String(), "")
		if want := "level=DEBUG msg=line\nlevel=INFO msg=line\nlevel=WARN msg=line\nlevel=ERROR msg=line\n"; got !=
			want {
			t.Errorf("the log is\n%s", got)
		}
	})
}

// busy uses every part of an SDK that takes memory and need not allocate.
var busy = slices.Repeat([]reading{
	do("swap", name("x"), arg(`"`+long[:200]+`"`)), do("kinds"), do("route", name("new")),
	do("about"), event(1, plain).at(1),
	do("number", `"at":1`), do("delete", name("a")), do("lookup", name("a")),
	do("read", name("int"), arg(`"5"`)), do("count", `"at":1`),
}, 100)

// TestFlatMemory moves more than each guest's memory limit through it.
func TestFlatMemory(t *testing.T) {
	eachGuest(t, func(t *testing.T, newGuest abi.NewGuest) {
		m := start(t, newGuest, enough)
		call := m.call(busy...)
		var effects abi.Effects
		for range 500 {
			if err := m.instance.Process(call, &effects); err != nil || len(effects.Emits) != 700 {
				t.Fatalf("%d emits, %v", len(effects.Emits), err)
			}
		}
	})
}

func TestRustAllocatesNothingOnceWarm(t *testing.T) {
	m := start(t, moduleOf(t, "conformance/rust").guest(0), enough)
	var counts []string
	for range 4 {
		m.send(append(slices.Clone(busy), do("allocations"))...)
		counts = append(counts, m.lines[len(m.lines)-1])
	}
	if counts[1] != counts[3] || counts[1] == "k 0" {
		t.Errorf("the allocations after each batch: %q", counts)
	}
}
