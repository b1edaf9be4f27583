package memory

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"time"

	"github.com/brume-edge/brume/bench/internal/lab"
)

const input = `
[input.readings]
file = { paths = ["in.jsonl"] }
time = "ts"
`

const minute = `
[actor.job]
from = ["readings"]
use = "window"
params = { size = "1m", aggregates = { count = "count()", mean = "mean(v)" } }
`

const sliding = `key = "k"
[actor.job]
from = ["readings"]
use = "window"
params = { size = "24h", slide = "1s", aggregates = { count = "count()", mean = "mean(v)" } }
`

const join = `key = "k"
[input.others]
file = { paths = ["in.jsonl"] }
time = "ts"
key = "k"

[actor.job]
from = ["readings", "others"]
use = "join"
params = { left = "readings", right = "others", within = "1m" }
`

const secondsADay = 24 * 60 * 60

var start = lab.PlantStart.UnixMilli()

var jobs = []job{
	{"keys", "Windows of many keys, closed at the end", input + `key = "k"` + minute,
		[]int{100_000, 1_000_000}, writeKeys, eachKeyOnce},
	{"watermark", "Windows of many keys, closed by one record",
		input + "key = \"k\"\nwatermark = \"input\"\nmax_delay = \"0s\"" + minute,
		[]int{100_000, 1_000_000}, writeKeys, eachKeyOnce},
	{"dedupe", "Ids for dedupe", input + `dedupe = "id"` + minute,
		[]int{100_000, 1_000_000, 10_000_000}, writeIDs, countsAll},
	{"join", "Pairs of one key", input + join, []int{400_000, 4_000_000}, writeHotKey, eachPairOnce},
	{"sliding", "Sliding windows, closed by a jump in time", input + sliding,
		[]int{4 * secondsADay, 40 * secondsADay}, writeJump, eachWindowOnce},
}

func writeReading(w io.Writer, key int, millis int64, value int) {
	fmt.Fprintf(w, `{"k":"machine-%d","ts":%d,"v":%d}`+"\n", key, start+millis, value)
}

// writeKeys gives each key one reading, with its number as the value. The last key's is an hour after the others'.
func writeKeys(w io.Writer, keys int) {
	for key := range keys - 1 {
		writeReading(w, key, int64(key)*59_000/int64(keys), key)
	}
	writeReading(w, keys-1, time.Hour.Milliseconds(), keys-1)
}

// writeIDs gives random ids of a UUID's length, and sends every hundredth again at the end.
func writeIDs(w io.Writer, ids int) {
	for _, every := range []int{1, 100} {
		rng := rand.New(rand.NewPCG(1, 1))
		for i := range ids {
			if a, b := rng.Uint64(), rng.Uint64(); i%every == 0 {
				fmt.Fprintf(w, `{"id":"%016x----%016x","ts":%d,"v":1}`+"\n", a, b, start+int64(i)*50_000/int64(ids))
			}
		}
	}
}

func side(pairs int) int { return int(math.Sqrt(float64(pairs))) }

func writeHotKey(w io.Writer, pairs int) {
	for i := range side(pairs) {
		writeReading(w, 0, int64(i), i)
	}
}

// writeJump gives each key two readings a week apart, each of which is in a day's worth of windows.
func writeJump(w io.Writer, windows int) {
	keys := windows / secondsADay / 2
	for week := range 2 {
		for key := range keys {
			writeReading(w, key, int64(week)*7*secondsADay*1000, week*keys+key)
		}
	}
}

// eachOnce requires that the results, to each of which place gives a number, have the numbers below n once each.
func eachOnce[T any](lines *bufio.Scanner, n int, place func(T) int) error {
	seen, count := make([]bool, n), 0
	for ; lines.Scan(); count++ {
		var result T
		if err := json.Unmarshal(lines.Bytes(), &result); err != nil {
			return err
		}
		i := place(result)
		if i < 0 || i >= n || seen[i] {
			return fmt.Errorf("a result is wrong or repeated: %s", lines.Bytes())
		}
		seen[i] = true
	}
	if count != n {
		return fmt.Errorf("there are %d results, and should be %d", count, n)
	}
	return lines.Err()
}

func eachKeyOnce(lines *bufio.Scanner, keys int) error {
	return eachOnce(lines, keys, func(w lab.Window) int {
		if w.Count != 1 || w.Key != fmt.Sprint("machine-", int(w.Mean)) {
			return -1
		}
		return int(w.Mean)
	})
}

func countsAll(lines *bufio.Scanner, ids int) error {
	return eachOnce(lines, 1, func(w lab.Window) int { return w.Count - ids })
}

func eachPairOnce(lines *bufio.Scanner, pairs int) error {
	n := side(pairs)
	return eachOnce(lines, n*n, func(pair struct{ Left, Right struct{ V int } }) int {
		return pair.Left.V*n + pair.Right.V
	})
}

func eachWindowOnce(lines *bufio.Scanner, windows int) error {
	return eachOnce(lines, windows, func(w lab.Window) int {
		if w.Count != 1 {
			return -1
		}
		return int(w.Mean)*secondsADay + int(w.Start.Unix()%secondsADay)
	})
}
