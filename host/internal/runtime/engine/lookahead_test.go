package engine

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/internal/must"
)

func fromFiles(inputOptions string) string {
	return strings.Replace(byDefault(""), "# defaults\n", "# file\n"+inputOptions+"\n", 1)
}

func lookahead(readings []reading) *Lookahead {
	var ahead Lookahead
	var batch record.Batch
	for _, r := range readings {
		batch.Records = append(batch.Records, record.Record{Time: r.t * 1e9})
	}
	ahead.Add(&batch, record.EndOfTime)
	return &ahead
}

// readFile runs readings as a file input does, and returns the most results that one step had.
func (b *harness) readFile(readings []reading, final bool) (most int) {
	step := func(run func()) {
		before := len(b.got["out"])
		run()
		most = max(most, len(b.got["out"])-before)
	}
	b.LookAhead(0, lookahead(readings))
	for part := range slices.Chunk(readings, 500) {
		step(func() { b.send(0, part...) })
	}
	for b.Holds(0) {
		step(func() { must.OK(b.t, b.Release(0, b.now)) })
	}
	step(func() { must.OK(b.t, b.End(0, final, b.now)) })
	return most
}

func TestNoRowOfAFileIsLateInAnyOrder(t *testing.T) {
	for seed := range uint64(36) {
		rng := rand.New(rand.NewPCG(seed, 8))
		var runs [2][]reading
		for run := range runs {
			for i := range int64(600) {
				runs[run] = append(runs[run], reading{k: fmt.Sprint("d", i%3), t: int64(run)*200 + i/3 + 300*(i%3)})
			}
			switch rows := runs[run]; seed % 4 {
			case 1:
				slices.SortStableFunc(rows, func(x, y reading) int { return cmp.Compare(x.k, y.k) })
			case 2:
				slices.Reverse(rows)
			case 3:
				rng.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
			}
		}
		b := newHarness(t, fromFiles([]string{"", `watermark = "per_key"`, `watermark = "auto"`}[seed%3]))
		b.spec.State.Cache = 1 << rng.IntN(16)
		b.restart()
		b.readFile(runs[0], false)
		if len(b.got["out"]) != 3*19 {
			t.Fatalf("seed %d: the first run closed %d windows, want all but each device's last",
				seed, len(b.got["out"]))
		}
		b.final = true
		b.restart()
		b.readFile(runs[1], true)
		b.expect("dead a")
		b.expectInAnyOrder("out", tallies(slices.Concat(runs[:]...), 10, func(r reading) string { return r.k }))
	}
}

func TestASortedFileIsNotHeldBack(t *testing.T) {
	b := newHarness(t, fromFiles(""))
	b.final = true
	b.restart()
	rows := []reading{{k: "a", t: 1}, {k: "b", t: 10}, {k: "b", t: 25}, {k: "b", t: 19}, {k: "b", t: 26}}
	b.LookAhead(0, lookahead(rows))
	b.send(0, rows[:4]...)
	b.expect("out", window("a", 10, 1))
	b.send(0, rows[4])
	b.expect("out", window("b", 20, 2))
}

func TestAFileThatEndsWithItsOldestRowClosesItsWindowsInStages(t *testing.T) {
	const windows = 1000 // The test's actor has a timer for each.
	var rows []reading
	for i := range int64(50 * windows) {
		rows = append(rows, reading{k: "a", t: 10*windows - 1 - i/5})
	}
	for _, final := range []bool{true, false} {
		b := newHarness(t, fromFiles(""))
		b.final = final
		b.restart()
		if most := b.readFile(rows, final); most > windows/4 || len(b.got["out"]) < windows-1 {
			t.Errorf("%d windows closed, %d of them in one step", len(b.got["out"]), most)
		}
	}
}

func TestADeviceThatAFileNoLongerHasGetsItsLastWindow(t *testing.T) {
	b := newHarness(t, fromFiles(""))
	b.readFile([]reading{{k: "gone", t: 1}, {k: "a", t: 2}}, false)
	b.now += 100e9
	b.restart()
	b.readFile([]reading{{k: "a", t: 102}}, false)
	b.expect("out", window("a", 10, 1), window("gone", 10, 1))
}

func TestALookaheadIsBoundedAndStaysBehindEveryRow(t *testing.T) {
	rows := []reading{{t: 1 << 30}}
	for i := range int64(3 * maxDips) {
		rows = append(rows, reading{t: i})
	}
	ahead := lookahead(rows)
	if len(ahead.dips) > maxDips {
		t.Fatalf("it has %d dips", len(ahead.dips))
	}
	for i, r := range rows[1:] {
		if earliest := ahead.earliest(int64(i + 1)); earliest > r.t*1e9 || earliest < (r.t-32)*1e9 {
			t.Fatalf("at row %d of time %d s, the earliest to come is %d ns", i+1, r.t, earliest)
		}
	}
}

func TestTheFirstPassMayAcceptRowsThatTheSecondRejects(t *testing.T) {
	rows := []reading{{k: "a", t: 2}, {k: "a", t: 2}, {k: "a", t: 2}, {k: "a", t: 1}, {k: "a", t: 30}}
	b := newHarness(t, fromFiles(""))
	b.LookAhead(0, lookahead(rows))
	broken := record.Reject{Cause: errors.New("broken")}
	must.OK(t, b.Step(0, &record.Batch{Rejects: []record.Reject{broken, broken}}, b.now))
	b.send(0, rows[2:]...)
	b.expect("out", window("a", 10, 2))
}
