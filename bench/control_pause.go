package main

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/brume-edge/brume/bench/actors/tally"
	"github.com/brume-edge/brume/bench/internal/lab"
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

func pauses(l *lab.Lab, keys, changes int) error {
	wasm, err := os.ReadFile(l.Path("tally.wasm"))
	if err != nil {
		return err
	}
	s, err := startSteered(l, "pauses", lab.TallyActor, keys)
	if err != nil {
		return err
	}
	defer s.close()
	lab.Progress("filling %s keys", lab.Grouped(keys))
	s.burst.Store(int64(keys))
	if err := l.Await(s.Process, "results", s.results.Count, keys); err != nil {
		return err
	}
	s.rate.Store(pauseRate)
	if err := l.Await(s.Process, "results", s.results.Count, keys+pauseRate); err != nil {
		return err
	}

	rescale, swap := &disturbance{name: "Rescale"}, &disturbance{name: "Swap"}
	for round := range changes {
		lab.Progress("change %d of %d", round+1, changes)
		for _, n := range []int{2, 1} {
			err := s.disturb(rescale, func() (int64, error) {
				answer, err := s.api.Rescale(l.Ctx, "pauses", "job", n)
				return answer.PauseNS, err
			})
			if err != nil {
				return err
			}
		}
		err := s.disturb(swap, func() (int64, error) {
			answer, err := s.api.Swap(l.Ctx, "pauses", "job", lab.ModuleVersion(wasm, round))
			if err == nil && !answer.Running {
				err = fmt.Errorf("module %s did not take over", answer.SHA256)
			}
			return answer.PauseNS, err
		})
		if err != nil {
			return err
		}
	}
	chain := make([]int64, keys)
	err = s.finish(func(index int) int64 {
		chain[index%keys] = tally.Mix(chain[index%keys], int64(index))
		return chain[index%keys]
	})
	if err != nil {
		return err
	}

	l.Say("A Go module with state for %s keys, changed while it gets %s records a second. "+
		"Gaps are the longest between\ntwo results, as the median over the changes.",
		lab.Grouped(keys), lab.Grouped(pauseRate))
	rows := [][]string{{"", "Changes", "Median pause", "Longest pause", "Gap", "Gap undisturbed"}}
	for _, d := range []*disturbance{rescale, swap} {
		rows = append(rows, []string{
			d.name, fmt.Sprint(len(d.pauses)), lab.InMillis.Format(lab.Median(d.pauses)),
			lab.InMillis.Format(slices.Max(d.pauses)),
			lab.InMillis.Format(lab.Median(d.gaps)), lab.InMillis.Format(lab.Median(d.calm)),
		})
		l.AtMost(d.name+": longest pause", slices.Max(d.pauses), 10, lab.InMillis)
		l.AtMost(d.name+": gap above the undisturbed one", lab.Median(d.gaps)-lab.Median(d.calm), 10, lab.InMillis)
	}
	l.Table(rows)
	return nil
}

// disturb makes one change, and then none for as long again.
func (s *steered) disturb(d *disturbance, change func() (pauseNS int64, err error)) error {
	began := time.Now()
	pause, err := change()
	if err != nil {
		return fmt.Errorf("%w%s", err, lab.LastWords(s.Process))
	}
	d.pauses = append(d.pauses, lab.Millis(time.Duration(pause)))
	if err := s.Sleep(aftermath); err != nil {
		return err
	}
	ended := time.Now()
	d.gaps = append(d.gaps, lab.Millis(s.longestGap(began)))
	err = s.Sleep(ended.Sub(began))
	d.calm = append(d.calm, lab.Millis(s.longestGap(ended)))
	return err
}
