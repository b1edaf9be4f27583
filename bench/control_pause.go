package main

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/brume-edge/brume/bench/actors/tally"
	"github.com/brume-edge/brume/host/client"
)

const (
	pauseRate = 1000
	// aftermath is how long the results are watched after a change has been answered.
	aftermath = 100 * time.Millisecond
)

// A disturbance is one kind of change, with its samples in milliseconds.
type disturbance struct {
	name string
	// pauses are the host's own figures. gaps are the longest between two results
	// during each change, and calm the longest in as long a time with no change.
	pauses, gaps, calm []float64
}

func (l *lab) pauses(keys, changes int) error {
	wasm, err := os.ReadFile(l.path("tally.wasm"))
	if err != nil {
		return err
	}
	s, err := l.startSteered("pauses", "\n[actor.job]\nfrom = [\"readings\"]\nwasm = \"tally.wasm\"\n", keys)
	if err != nil {
		return err
	}
	defer s.close()
	progress("filling %s keys", grouped(keys))
	s.burst.Store(int64(keys))
	if err := l.await(s.Process, "results", s.results.count, keys); err != nil {
		return err
	}
	s.rate.Store(pauseRate)
	if err := l.await(s.Process, "results", s.results.count, keys+pauseRate); err != nil {
		return err
	}

	rescale, swap := &disturbance{name: "Rescale"}, &disturbance{name: "Swap"}
	for round := range changes {
		progress("change %d of %d", round+1, changes)
		for _, n := range []int{2, 1} {
			var answer client.Rescale
			if err := s.disturb(rescale, "/parallelism", fmt.Appendf(nil, `{"parallelism":%d}`, n),
				&answer); err != nil {
				return err
			}
			rescale.pauses = append(rescale.pauses, millis(time.Duration(answer.PauseNS)))
		}
		var answer client.Swap
		if err := s.disturb(swap, "/module", moduleVersion(wasm, round), &answer); err != nil {
			return err
		}
		if !answer.Running {
			return fmt.Errorf("module %s did not take over", answer.SHA256)
		}
		swap.pauses = append(swap.pauses, millis(time.Duration(answer.PauseNS)))
	}
	chain := make([]int64, keys)
	err = s.finish(func(index int) int64 {
		chain[index%keys] = tally.Mix(chain[index%keys], int64(index))
		return chain[index%keys]
	})
	if err != nil {
		return err
	}

	l.say(
		"A Go module with state for %s keys, changed while it gets %s records a second. Gaps are the longest between\n"+
			"two results, as the median over the changes.", grouped(keys), grouped(pauseRate))
	rows := [][]string{{"", "Changes", "Median pause", "Longest pause", "Gap", "Gap undisturbed"}}
	for _, d := range []*disturbance{rescale, swap} {
		rows = append(rows, []string{
			d.name, fmt.Sprint(len(d.pauses)), inMillis.format(median(d.pauses)), inMillis.format(slices.Max(d.pauses)),
			inMillis.format(median(d.gaps)), inMillis.format(median(d.calm)),
		})
		l.atMost(d.name+": longest pause", slices.Max(d.pauses), 10, inMillis)
		l.atMost(d.name+": gap above the undisturbed one", median(d.gaps)-median(d.calm), 10, inMillis)
	}
	l.table(rows)
	return nil
}

// moduleVersion adds a custom section, which makes it a module that the host has never compiled.
func moduleVersion(wasm []byte, n int) []byte {
	name := fmt.Sprint("version ", n)
	return append(append(slices.Clone(wasm), 0, byte(1+len(name)), byte(len(name))), name...)
}

// disturb makes one change, and then none for as long again.
func (s *steered) disturb(d *disturbance, path string, body []byte, answer any) error {
	began := time.Now()
	if err := s.call("PUT", path, body, answer); err != nil {
		return err
	}
	if err := s.sleep(aftermath); err != nil {
		return err
	}
	ended := time.Now()
	d.gaps = append(d.gaps, millis(s.results.longestGap(began)))
	err := s.sleep(ended.Sub(began))
	d.calm = append(d.calm, millis(s.results.longestGap(ended)))
	return err
}
