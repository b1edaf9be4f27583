package main

import (
	"bufio"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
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

// changedAt makes a change of the reading that completes each count. Its result then shows that a program has got so far.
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

var constantFields = func() (text string) {
	for n := 1; n <= 36; n++ {
		text += fmt.Sprintf(`,"pp%02d":%d`, n, n/15%2)
	}
	return text + `,"pc01":0}`
}()

func (r reading) appendJSON(dst []byte) []byte {
	dst = r.time.AppendFormat(append(dst, `{"ts":"`...), time.RFC3339Nano)
	dst = strconv.AppendInt(append(dst, `","machine":"m`...), int64(r.machine), 10)
	dst = strconv.AppendInt(append(dst, `","index":`...), int64(r.index), 10)
	for i, name := range [...]string{`,"mf01":`, `,"mf02":`, `,"mf03":`} {
		dst = strconv.AppendInt(append(dst, name...), int64(r.power[i]), 10)
	}
	dst = append(dst, `,"pc13":70,"pc14":193,"pc15":151,"pc25":0,"pc26":0,"pc27":0,"res":0`...)
	for i, name := range watched {
		dst = append(append(append(dst, ',', '"'), name...), '"', ':', '0'+r.switches>>i&1)
	}
	return append(dst, constantFields...)
}

// appendReadings adds JSON lines to a file, which it makes if need be, and returns their size.
func (l *lab) appendReadings(name string, readings iter.Seq[reading]) (size int64, err error) {
	file, err := os.OpenFile(l.path(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return 0, err
	}
	w := bufio.NewWriterSize(file, 1<<20)
	for r := range readings {
		n, err := w.Write(append(r.appendJSON(w.AvailableBuffer()), '\n'))
		if size += int64(n); err != nil {
			break // Flush repeats it.
		}
	}
	// Unsynced, the file would be written back while a contender waits for its own commit.
	return size, errors.Join(w.Flush(), file.Sync(), file.Close())
}
