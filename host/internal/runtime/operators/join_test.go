package operators

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// followedByWindow counts an actor's results in windows, to show that none is late for them.
const followedByWindow = `
[actor.counted]
from = ["%[1]s"]
use = "window"
params = { size = "1s", aggregates = { n = "count()" } }
[output.out]
from = ["%[1]s"]
[output.late]
from = ["%[1]s.late"]
[output.missed]
from = ["counted.late"]
`

const joinPipeline = `
[input.l]
watermark = "input"
max_delay = "%[1]ds"
[input.r]
watermark = "input"
max_delay = "%[1]ds"
[actor.joined]
from = ["r", "l"]
use = "join"
params = { left = "l", right = "r", within = "%[2]ds", kind = %[3]q }
`

// A joinRow is a record of either side, with its time in seconds.
type joinRow struct {
	side int
	key  string
	at   int64
	message
}

func joinRows(rng *rand.Rand, n int) (rows []joinRow) {
	for i := range n {
		row := joinRow{side: rng.IntN(2), key: pick(rng, "a", "b", "c"), at: int64(i/2 + rng.IntN(8))}
		row.message = sample(row.key, row.at*1e9, fmt.Sprintf(`"i":%d`, i))
		row.input = row.side
		rows = append(rows, row)
	}
	return rows
}

// joinTrial returns a trial and what it must emit, found by trying every pair.
func joinTrial(rows []joinRow, delay, within int64, kind string) (tr trial, results, late []emitted) {
	tr.text = fmt.Sprintf(joinPipeline, delay, within, kind) + fmt.Sprintf(followedByWindow, "joined")
	var sides [2][]joinRow
	latest := [2]int64{math.MinInt32, math.MinInt32}
	for _, row := range rows {
		tr.messages, latest[row.side] = append(tr.messages, row.message), max(latest[row.side], row.at)
		if row.at < min(latest[0], latest[1])-delay {
			late = append(late, emitted{key: row.key, time: row.at * 1e9, payload: string(row.Payload)})
		} else {
			sides[row.side] = append(sides[row.side], row)
		}
	}
	for _, l := range sides[0] {
		add := func(at int64, right []byte) {
			payload := fmt.Sprintf(`{"key":%q,"time":%q,"left":%s,"right":%s}`, l.key, stamp(at*1e9), l.Payload, right)
			results = append(results, emitted{key: l.key, time: at * 1e9, payload: payload})
		}
		before := len(results)
		for _, r := range sides[1] {
			if l.key == r.key && max(l.at-r.at, r.at-l.at) <= within {
				add(max(l.at, r.at), r.Payload)
			}
		}
		if kind == "left" && len(results) == before {
			add(l.at+within, []byte("null"))
		}
	}
	return tr, asSet(results), late
}

func asSet(records []emitted) []emitted {
	return slices.SortedFunc(slices.Values(records), func(a, b emitted) int {
		return cmp.Compare(a.payload, b.payload)
	})
}

func TestJoinFindsEveryPair(t *testing.T) {
	eachSeed(t, 25, func(t *testing.T, rng *rand.Rand) {
		tr, results, late := joinTrial(joinRows(rng, 120), pick[int64](rng, 0, 3, 1000), pick[int64](rng, 0, 1, 6),
			pick(rng, "inner", "left"))
		got := tr.run(t, rng)
		tr.compare(t, "out", asSet(got["out"]), results, identical)
		tr.compare(t, "late", got["late"], late, identical)
		tr.compare(t, "missed", got["missed"], nil, identical)
	})
}

func TestJoinIgnoresHowTheSidesInterleave(t *testing.T) {
	eachSeed(t, 10, func(t *testing.T, rng *rand.Rand) {
		rows := joinRows(rng, 120)
		_, want, _ := joinTrial(rows, 8, 2, "left")
		for _, first := range []int{1, -1} {
			slices.SortStableFunc(rows, func(a, b joinRow) int { return first * (a.side - b.side) })
			tr, _, _ := joinTrial(rows, 8, 2, "left")
			tr.compare(t, "out", asSet(tr.play(t, rng)["out"]), want, identical)
		}
	})
}
