package lab

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"
)

// A Plant gives seeded synthetic readings with 56 fields, shaped like those of the DEBS 2012 Grand Challenge.
type Plant struct {
	Seed     uint64
	Machines int
	// ChangeEvery says how many readings there are, on average, to one in which a switch flips.
	ChangeEvery int
	// Step is the event time from one reading to the next, whichever machines they are from.
	Step time.Duration
}

// A Reading has the values that vary.
type Reading struct {
	Index, machine int
	Time           time.Time
	Power          [3]int
	// Switches has a bit for each of the watched fields.
	Switches uint8
}

var (
	Watched    = []string{"bm05", "bm06", "bm07", "bm08", "bm09", "bm10"}
	PlantStart = time.Date(2012, 2, 22, 0, 0, 0, 0, time.UTC)
)

// DEBSPlant is the plant of the change-detection job: 100 machines, each reporting every 100 ms.
func DEBSPlant(seed uint64) Plant {
	return Plant{Seed: seed, Machines: 100, ChangeEvery: 1000, Step: time.Millisecond}
}

// Readings gives the first n. The machines take turns.
func (p Plant) Readings(n int) iter.Seq[Reading] {
	return func(yield func(Reading) bool) {
		random, switches := rand.New(rand.NewPCG(p.Seed, 0)), make([]uint8, p.Machines)
		for i := range n {
			r := Reading{Index: i, machine: i % p.Machines, Time: PlantStart.Add(time.Duration(i) * p.Step)}
			r.Power = [3]int{13000 + random.IntN(200), 14300 + random.IntN(200), 8000 + random.IntN(200)}
			if random.IntN(p.ChangeEvery) == 0 {
				switches[r.machine] ^= 1 << random.IntN(len(Watched))
			}
			if r.Switches = switches[r.machine]; !yield(r) {
				return
			}
		}
	}
}

// ChangedAt flips a switch in the nth reading, for each n in counts. The change that a program reports for that
// reading shows how far it has got.
func ChangedAt(readings iter.Seq[Reading], counts ...int) iter.Seq[Reading] {
	return func(yield func(Reading) bool) {
		last := map[int]uint8{}
		for r := range readings {
			if slices.Contains(counts, r.Index+1) {
				r.Switches = last[r.machine] ^ 1
			}
			if last[r.machine] = r.Switches; !yield(r) {
				return
			}
		}
	}
}

func (r Reading) Key() string { return "m" + strconv.Itoa(r.machine) }

// numbered names the fields that follow ts and machine, all of which are whole numbers.
var numbered = func() []string {
	names := slices.Concat([]string{
		"index", "mf01", "mf02", "mf03", "pc13", "pc14", "pc15", "pc25", "pc26", "pc27", "res",
	}, Watched)
	for n := 1; n <= 36; n++ {
		names = append(names, fmt.Sprintf("pp%02d", n))
	}
	return append(names, "pc01")
}()

// numbers returns the values of the numbered fields.
func (r Reading) numbers() [54]int {
	const firstWatched, pp15 = 11, 31
	values := [54]int{r.Index, r.Power[0], r.Power[1], r.Power[2], 70, 193, 151}
	for i := range Watched {
		values[firstWatched+i] = int(r.Switches >> i & 1)
	}
	for i := range 15 {
		values[pp15+i] = 1
	}
	return values
}

// AtRate spaces readings out, at so many a second.
func AtRate(readings iter.Seq[Reading], rate int) iter.Seq[Reading] {
	return func(yield func(Reading) bool) {
		began := time.Now()
		for r := range readings {
			time.Sleep(time.Until(began.Add(time.Duration(r.Index) * time.Second / time.Duration(rate))))
			if !yield(r) {
				return
			}
		}
	}
}
