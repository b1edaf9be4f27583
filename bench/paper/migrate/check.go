package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/brume-edge/brume/bench/internal/lab"
	"github.com/brume-edge/brume/internal/rig"
)

// A move's times are in milliseconds.
type move struct {
	entries                string
	took, pause, gap, calm float64
}

var movedLine = regexp.MustCompile(`([\d,]+) entries, .* paused for ([\d.]+) ms`)

func (m *trial) move(from, to int) (move, error) {
	before := time.Now()
	if err := m.Sleep(watchFor); err != nil {
		return move{}, err
	}
	s, began := move{calm: m.longestGap(before)}, time.Now()
	cmd := m.Command(m.Brume, "migrate", "moving", "--from", "http://"+m.addrs[from], "--to", "http://"+m.addrs[to])
	cmd.Env = append(cmd.Env, "BRUME_TOKEN="+lab.APIToken)
	o, err := m.Measure(cmd)
	if err != nil {
		return s, err
	}
	figures := movedLine.FindStringSubmatch(o.Stdout)
	if figures == nil {
		return s, fmt.Errorf("brume migrate gave no figures: %s", o.Stdout)
	}
	s.entries, s.took = figures[1], lab.Millis(o.Wall)
	s.pause, err = strconv.ParseFloat(figures[2], 64)
	err = errors.Join(err, m.Sleep(watchFor))
	s.gap = m.longestGap(began)
	return s, err
}

// longestGap returns the longest silence that has ended since a time, or goes on.
func (m *trial) longestGap(since time.Time) float64 {
	_, times := m.results.Received()
	first, _ := slices.BinarySearchFunc(times, since, time.Time.Compare)
	longest := time.Since(times[len(times)-1])
	for i := max(first, 1); i < len(times); i++ {
		longest = max(longest, times[i].Sub(times[i-1]))
	}
	return lab.Millis(longest)
}

// check compares the results with those of the same readings in one process, and counts the repeats.
func (m *trial) check(owner *rig.Process, sent int) (repeats int, err error) {
	if err := m.Await(owner, "results", lab.DistinctIDs(m.results), sent); err != nil {
		return 0, err
	}
	lab.Progress("running the same records with no move")
	want, err := m.UnbrokenTallies(m.plant.Readings(sent))
	if err != nil {
		return 0, err
	}
	messages, _ := m.results.Received()
	got, repeats, err := lab.DropRepeats(messages)
	return repeats, cmp.Or(err, lab.SameRecords(got, want))
}
