package migrate

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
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
	var got []string
	seen, looked := map[string]string{}, 0
	distinct := func() int {
		messages, _ := m.results.Received()
		for _, result := range messages[looked:] {
			if payload := string(result.Payload); seen[result.ID] == payload {
				repeats++
			} else {
				got, seen[result.ID] = append(got, payload), payload
			}
		}
		looked = len(messages)
		return len(got)
	}
	if err := m.Await(owner, "results", distinct, sent); err != nil {
		return 0, err
	}

	lab.Progress("running the same records with no move")
	var text []byte
	for r := range m.plant.Readings(sent) {
		text = append(r.AppendJSON(text), '\n')
	}
	err = errors.Join(os.WriteFile(m.Path("readings.jsonl"), text, 0o600),
		m.Write("unmoved.toml", lab.FileJob, "readings.jsonl", lab.TallyActor))
	if err != nil {
		return 0, err
	}
	unmoved, err := m.Measure(m.Command(m.Brume, "run", "unmoved.toml"))
	if err != nil {
		return 0, err
	}
	want := strings.Split(strings.TrimSuffix(unmoved.Stdout, "\n"), "\n")
	if distinct() != len(want) {
		return 0, fmt.Errorf("wrong results: got %d and want %d", len(got), len(want))
	}
	for i := range want {
		if got[i] != want[i] {
			return 0, fmt.Errorf("wrong results: number %d is %s, and should be %s", i+1, got[i], want[i])
		}
	}
	return repeats, nil
}
