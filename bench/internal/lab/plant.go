package main

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"
)

// A plant gives seeded synthetic readings with 56 fields, shaped like those of the DEBS 2012 Grand Challenge.
type plant struct {
	seed     uint64
	machines int
	// changeEvery says how many readings there are, on average, to one in which a switch flips.
	changeEvery int
	// step is the event time from one reading to the next, whichever machines they are from.
	step time.Duration
}

// A reading has the values that vary.
type reading struct {
	index, machine int
	time           time.Time
	power          [3]int
	// switches has a bit for each of the watched fields.
	switches uint8
}

var (
	watched    = []string{"bm05", "bm06", "bm07", "bm08", "bm09", "bm10"}
	plantStart = time.Date(2012, 2, 22, 0, 0, 0, 0, time.UTC)
)

// debsPlant is the plant of the change-detection job: 100 machines, each reporting every 100 ms.
func debsPlant(seed uint64) plant {
	return plant{seed: seed, machines: 100, changeEvery: 1000, step: time.Millisecond}
}

// readings gives the first n. The machines take turns.
func (p plant) readings(n int) iter.Seq[reading] {
	return func(yield func(reading) bool) {
		random, switches := rand.New(rand.NewPCG(p.seed, 0)), make([]uint8, p.machines)
		for i := range n {
			r := reading{index: i, machine: i % p.machines, time: plantStart.Add(time.Duration(i) * p.step)}
			r.power = [3]int{13000 + random.IntN(200), 14300 + random.IntN(200), 8000 + random.IntN(200)}
			if random.IntN(p.changeEvery) == 0 {
				switches[r.machine] ^= 1 << random.IntN(len(watched))
			}
			if r.switches = switches[r.machine]; !yield(r) {
				return
			}
		}
	}
}

// changedAt makes a change of the reading that completes each count. Its result then shows that a program has got so
// far.
func changedAt(readings iter.Seq[reading], counts ...int) iter.Seq[reading] {
	return func(yield func(reading) bool) {
		last := map[int]uint8{}
		for r := range readings {
			if slices.Contains(counts, r.index+1) {
				r.switches = last[r.machine] ^ 1
			}
			if last[r.machine] = r.switches; !yield(r) {
				return
			}
		}
	}
}

func (r reading) key() string { return "m" + strconv.Itoa(r.machine) }

// numbered names the fields that follow ts and machine, all of which are whole numbers.
var numbered = func() []string {
	names := slices.Concat([]string{
		"index", "mf01", "mf02", "mf03", "pc13", "pc14", "pc15", "pc25", "pc26", "pc27", "res",
	}, watched)
	for n := 1; n <= 36; n++ {
		names = append(names, fmt.Sprintf("pp%02d", n))
	}
	return append(names, "pc01")
}()

// numbers returns the values of the numbered fields.
func (r reading) numbers() [54]int {
	const firstWatched, pp15 = 11, 31
	values := [54]int{r.index, r.power[0], r.power[1], r.power[2], 70, 193, 151}
	for i := range watched {
		values[firstWatched+i] = int(r.switches >> i & 1)
	}
	for i := range 15 {
		values[pp15+i] = 1
	}
	return values
}
