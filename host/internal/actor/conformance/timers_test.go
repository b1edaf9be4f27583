package conformance

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/linked"
	"github.com/brume-edge/brume/host/internal/core/record"
	inGo "github.com/brume-edge/brume/sdk/conformance/go"
)

// What the conformance actor does, after reporting it, on a timer with each id.
const (
	plain     = 0
	periodic  = 1 // sets itself again, 10 later
	backdates = 2 // sets a plain event timer 5 earlier
	cancels   = 3 // cancels the victim of the same clock and time
	resets    = 4 // cancels the victim and sets it again
	fails     = 5
	panics    = 6
	victim    = 9
)

func timerOp(op, clock string, at, id int) reading {
	return do(op, name(clock), fmt.Sprint(`"at":`, at), fmt.Sprint(`"id":`, id))
}
func event(at, id int) reading { return timerOp("timer", "event", at, id) }
func wall(at, id int) reading  { return timerOp("timer", "wall", at, id) }

var timerScripts = []script{
	{"due timers fire in order before the record", []reading{
		event(20, victim), event(20, plain), event(20, plain), event(10, victim), event(21, plain),
		do("get").at(9), do("set", arg("1")).at(20), do("get").at(21),
	}, []string{
		"k record@9 {}",
		`k event@10 {"id":9,"at":10,"watermark":10}`,
		`k event@20 {"id":0,"at":20,"watermark":20}`,
		`k event@20 {"id":9,"at":20,"watermark":20}`,
		`k event@21 {"id":0,"at":21,"watermark":21,"cell":1}`,
		`k record@21 {"cell":1}`,
	}},
	{"other keys fire at the end", []reading{
		event(10, plain).of("a"), event(5, plain).of("b"), do("get").at(10),
	}, []string{
		"k record@10 {}", `a event@10 {"id":0,"at":10,"watermark":10}`, `b event@5 {"id":0,"at":5,"watermark":5}`,
	}},
	{"a timer set by a timer fires in the same call", []reading{
		event(10, periodic), event(25, plain), do("get").at(30),
	}, []string{
		`k event@10 {"id":1,"at":10,"watermark":10}`,
		`k event@20 {"id":1,"at":20,"watermark":20}`,
		`k event@25 {"id":0,"at":25,"watermark":25}`,
		`k event@30 {"id":1,"at":30,"watermark":30}`,
		"k record@30 {}",
	}},
	{"a timer in the past keeps the record's cause and watermark",
		[]reading{event(35, periodic).at(50), do("get").at(51)}, []string{
			`k record@50 {"id":1,"at":35,"watermark":50}`,
			`k record@50 {"id":1,"at":45,"watermark":50}`, "k record@51 {}",
		}},
	{"a timer in the past keeps the timer's cause and watermark",
		[]reading{event(10, backdates), do("get").at(50)}, []string{
			`k event@10 {"id":2,"at":10,"watermark":10}`, `k event@10 {"id":0,"at":5,"watermark":10}`, "k record@50 {}",
		}},
	{"cancelled timers do not fire", []reading{
		event(10, victim), event(10, cancels), event(12, plain), timerOp("cancel", "wall", 12, plain),
		event(11, plain), timerOp("cancel", "event", 11, plain), do("get").at(50),
	}, []string{
		`k event@10 {"id":3,"at":10,"watermark":10}`, `k event@12 {"id":0,"at":12,"watermark":12}`, "k record@50 {}",
	}},
	{"a timer can fail", []reading{event(10, fails), do("get").at(10)}, []string{
		`k event@10 {"id":5,"at":10,"watermark":10}`, "k event@10 rejected: the timer failed", "k record@10 {}",
	}},
}

func playWallClockTimers(m *model) {
	m.now = 100
	m.send(wall(101, plain), wall(60, resets), wall(60, victim), wall(50, periodic),
		wall(70, cancels), wall(70, victim),
		wall(100, backdates).of("b"), do("get").at(200))
	m.expect("k record@200 {}")

	m.send(do("get"))
	m.expect(
		`k wall@50 {"id":1,"at":50}`, `k wall@60 {"id":4,"at":60}`, `k wall@70 {"id":3,"at":70}`,
		`b wall@100 {"id":2,"at":100}`,
		"k {}", `b event@95 {"id":0,"at":95,"watermark":95}`)

	m.send()
	m.expect(`k wall@60 {"id":1,"at":60}`, `k wall@60 {"id":9,"at":60}`)
}

func TestWallClockTimers(t *testing.T) {
	eachGuest(t, func(t *testing.T, newGuest abi.NewGuest) {
		m := start(t, newGuest, enough)
		playWallClockTimers(m)
		want := []record.Timer{{Time: 70, ID: periodic, Clock: record.WallClock}, {Time: 101, Clock: record.WallClock}}
		if got := m.keys[m.key("k")].Timers; !slices.Equal(got, want) {
			t.Errorf("the timers are %v, want %v", got, want)
		}
	})
}

func playEnding(m *model) {
	m.send(wall(5, periodic), event(10, periodic), event(30, backdates), event(40, cancels), event(40, victim),
		event(50, resets), event(50, victim), event(1, plain).of("b"))
	m.watermark = 1 << 62
	call := m.call()
	call.Ending = true
	m.run(call)
	m.expect(
		`k event@10 {"id":1,"at":10,"watermark":10,"ending":"k"}`,
		`k event@30 {"id":2,"at":30,"watermark":30,"ending":"k"}`,
		`k event@40 {"id":3,"at":40,"watermark":40,"ending":"k"}`,
		`k event@50 {"id":4,"at":50,"watermark":50,"ending":"k"}`,
		`k wall@5 {"id":1,"at":5,"ending":"k"}`,
		`b event@1 {"id":0,"at":1,"watermark":1,"ending":"b"}`)
}

func TestEnding(t *testing.T) {
	eachGuest(t, func(t *testing.T, newGuest abi.NewGuest) {
		playEnding(start(t, newGuest, enough))
	})
}

// TestRandomScripts holds every guest, with random cuts between batches, to what the linked one does in one batch.
func TestRandomScripts(t *testing.T) {
	eachGuest(t, func(t *testing.T, newGuest abi.NewGuest) {
		for seed := range uint64(10) {
			random := rand.New(rand.NewPCG(seed, 0))
			readings := randomReadings(random, 400)
			want, got := start(t, linked.Guest(inGo.New), enough), start(t, newGuest, enough)
			want.send(readings...)
			for rest := readings; len(rest) > 0; {
				n := min(len(rest), 1+random.IntN(40))
				got.send(rest[:n]...)
				rest = rest[n:]
			}
			// The cuts decide only how the lines of different keys interleave.
			byKey := func(a, b string) int { return strings.Compare(a[:1], b[:1]) }
			slices.SortStableFunc(want.lines, byKey)
			slices.SortStableFunc(got.lines, byKey)
			got.expect(want.lines...)
			if fmt.Sprint(got.keys) != fmt.Sprint(want.keys) || !reflect.DeepEqual(got.collections, want.collections) {
				t.Errorf("seed %d: the state is\n%v %v\nwant\n%v %v",
					seed, got.keys, got.collections, want.keys, want.collections)
			}
		}
	})
}

func randomReadings(random *rand.Rand, n int) []reading {
	ops := []string{
		"timer", "timer", "timer", "cancel", "set", "swap", "get", "put", "delete",
		"from", "before", "number", "drain", "fail",
	}
	ids := []int{plain, periodic, backdates, cancels, resets, fails, victim, victim}
	var readings []reading
	for now := 100; len(readings) < n; now += random.IntN(3) {
		word := strings.Repeat(string(rune('a'+random.IntN(3))), 1+random.IntN(2))
		readings = append(readings, do(ops[random.IntN(len(ops))], name(word), arg(`"`+long[:random.IntN(300)]+`"`),
			fmt.Sprint(`"at":`, now/5*5+5*random.IntN(8)-10), fmt.Sprint(`"id":`, ids[random.IntN(len(ids))]),
		).of(string(rune('p'+random.IntN(4)))).at(int64(now)))
	}
	return readings
}
