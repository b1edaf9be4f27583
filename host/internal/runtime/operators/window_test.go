package operators

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/brume-edge/brume/internal/must"
)

func randomGrid(rng *rand.Rand) (size, slide, offset time.Duration, params string) {
	size, offset = time.Duration(1+rng.IntN(24))*time.Second, time.Duration(pick(rng, 0, 0, 3, -7))*time.Second
	slide = pick(rng, size, time.Second, time.Duration(1+rng.IntN(9))*time.Second)
	return size, slide, offset, fmt.Sprintf("size = %q\nslide = %q\noffset = %q", size, slide, offset)
}

// Times begin before the epoch, to cross it.
const beforeTheEpoch = -40e9

func TestTumblingAndSlidingWindows(t *testing.T) {
	eachSeed(t, 100, func(t *testing.T, rng *rand.Rand) {
		size, slide, offset, params := randomGrid(rng)
		w := newWindowTrial(rng, params, beforeTheEpoch, time.Second, pick(rng, 0, 5, 30))
		windows, late := gridModel(w.records, size, slide, offset, inUTC)
		w.expect(t, w.run(t, rng), windows, late)
	})
}

func TestSessionWindows(t *testing.T) {
	eachSeed(t, 60, func(t *testing.T, rng *rand.Rand) {
		gap := time.Duration(pick(rng, 500, 1000, 1500, 2000, 4000)) * time.Millisecond
		w := newWindowTrial(rng, fmt.Sprintf("gap = %q", gap), beforeTheEpoch, time.Second, pick(rng, 0, 5, 30))
		sessions, late := sessionModel(w.records, gap)
		w.expect(t, w.run(t, rng), sessions, late)
	})
}

func TestCountWindows(t *testing.T) {
	eachSeed(t, 30, func(t *testing.T, rng *rand.Rand) {
		count := 1 + rng.IntN(12)
		every := pick(rng, count, 1+rng.IntN(7))
		w := newWindowTrial(rng, fmt.Sprintf("count = %d\nevery = %d", count, every), 0, time.Second, 10)
		w.keepsState = true // Only more records close a count window.
		w.expect(t, w.run(t, rng), countModel(w.records, count, every), nil)
	})
}

func TestWindowsByTheWallClock(t *testing.T) {
	eachSeed(t, 30, func(t *testing.T, rng *rand.Rand) {
		size, slide, offset, params := randomGrid(rng)
		by, sessions := pick(rng, "arrival", "processing"), rng.IntN(3) == 0
		if sessions {
			params = `gap = "2s"`
		}
		w := newWindowTrial(rng, fmt.Sprintf("%s\nby = %q", params, by), 0, time.Second, 30)
		w.messages, w.refused = nil, 0
		now := int64(1.8e18)
		for i := range w.records {
			r := &w.records[i]
			now += pick[int64](rng, 0, 0, 0, 5e8, 5e8, 1e9, 9e9)
			r.now, r.waited = now, time.Duration(pick(rng, 0, 0, 600, 5000))*time.Millisecond
			if r.at, r.closed = now, now; by == "arrival" {
				r.at, r.closed = now-int64(min(r.waited, time.Second)), now-1e9
			}
			w.messages = append(w.messages, r.message)
		}
		windows, _ := gridModel(w.records, size, slide, offset, inUTC)
		if sessions {
			windows, _ = sessionModel(w.records, 2*time.Second)
		}
		w.expect(t, w.run(t, rng), windows, nil)
	})
}

// randomLocalGrid returns windows in a zone whose clocks change at a time. instant gives the time at which an edge
// lies.
func randomLocalGrid(t *testing.T, rng *rand.Rand) (
	size, slide, offset time.Duration, params string, at time.Time, instant func(edge int64) int64,
) {
	changes := []struct{ zone, at string }{
		{"Europe/Berlin", "2024-03-31T01:00:00Z"}, {"Europe/Berlin", "2024-10-27T01:00:00Z"},
		{"America/Santiago", "2024-04-07T03:00:00Z"}, {"America/Santiago", "2024-09-08T04:00:00Z"}, // at midnight
		// midnight comes twice
		{"America/Havana", "2024-11-03T05:00:00Z"},
		// by half an hour
		{"Australia/Lord_Howe", "2024-04-06T15:00:00Z"}, {"Australia/Lord_Howe", "2024-10-05T15:30:00Z"},
		{"America/St_Johns", "2024-11-03T04:30:00Z"}, {"Pacific/Apia", "2011-12-30T10:00:00Z"}, // a day is skipped
	}
	change := pick(rng, changes...)
	zone, err := time.LoadLocation(change.zone)
	at, _ = time.Parse(time.RFC3339, change.at)
	must.OK(t, err)
	size = time.Duration(pick(rng, 45, 60, 120, 480, 1440)) * time.Minute
	offset = time.Duration(pick(rng, 0, 0, 150, 360)) * time.Minute
	slide = pick(rng, size, size, 30*time.Minute, 90*time.Minute)
	// An edge lies where the clocks first read its time or more. They are read every quarter of an hour.
	instant = func(edge int64) int64 {
		for t := edge - int64(15*time.Hour); ; t += int64(15 * time.Minute) {
			_, east := time.Unix(0, t).In(zone).Zone()
			if time.Hour%slide == 0 {
				east = (east + 24*3600) % 3600
			}
			if t+int64(east)*1e9 >= edge {
				return t
			}
		}
	}
	params = fmt.Sprintf("size = %q\nslide = %q\noffset = %q\ntime_zone = %q", size, slide, offset, change.zone)
	return size, slide, offset, params, at, instant
}

func TestWindowsAcrossChangesOfTheClocks(t *testing.T) {
	eachSeed(t, 70, func(t *testing.T, rng *rand.Rand) {
		size, slide, offset, params, at, instant := randomLocalGrid(t, rng)
		step := pick(rng, 5*time.Minute, 15*time.Minute)
		w := newWindowTrial(rng, params, at.Add(-50*step).UnixNano(), step, 12)
		windows, late := gridModel(w.records, size, slide, offset, instant)
		w.expect(t, w.run(t, rng), windows, late)
	})
}

// An early result must be that of a window's first records, and must change nothing about the final ones.
func TestEarlyResults(t *testing.T) {
	previews := 0
	eachSeed(t, 30, func(t *testing.T, rng *rand.Rand) {
		size, slide, offset, params := randomGrid(rng)
		w := newWindowTrial(rng, params+"\nearly = \"2s\"", beforeTheEpoch, time.Second, 15)
		windows, late := gridModel(w.records, size, slide, offset, inUTC)
		got := w.run(t, rng)
		got["out"] = slices.DeleteFunc(got["out"], func(e emitted) bool {
			var fields map[string]any
			if json.Unmarshal([]byte(e.payload), &fields) != nil || fields["early"] != true {
				return false
			}
			previews++
			delete(fields, "early")
			payload, _ := json.Marshal(fields)
			e.payload = string(payload)
			if n := int(fields["n"].(float64)); !slices.ContainsFunc(windows, func(m modelWindow) bool {
				m.records = m.records[:min(n, len(m.records))]
				return m.key == e.key && m.end-1 == e.time && sameResult(e, m.result())
			}) {
				t.Fatalf("no window ever held %v\n%s", e, w.text)
			}
			return true
		})
		w.expect(t, got, windows, late)
	})
	if previews < 500 {
		t.Errorf("only %d early results", previews)
	}
}

func TestResultsAreNeverLateForTheNextWindow(t *testing.T) {
	eachSeed(t, 15, func(t *testing.T, rng *rand.Rand) {
		_, _, _, params := randomGrid(rng)
		w := newWindowTrial(rng, pick(rng, params, `gap = "2s"`), 0, time.Second, 10)
		w.text += `
[actor.again]
from = ["w"]
use = "window"
params = { size = "4s", aggregates = { n = "count()" } }
[output.totals]
from = ["again"]
`
		got, total := w.run(t, rng), 0
		for _, e := range got["totals"] {
			var result struct{ N int }
			must.OK(t, json.Unmarshal([]byte(e.payload), &result))
			total += result.N
		}
		if total != len(got["out"]) {
			t.Errorf("%d of %d results were counted\n%s", total, len(got["out"]), w.text)
		}
	})
}
