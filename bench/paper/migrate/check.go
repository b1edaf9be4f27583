package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/brume-edge/brume/internal/rig"
)

// A move's times are in milliseconds.
type move struct {
	entries                string
	took, pause, gap, calm float64
}

var movedLine = regexp.MustCompile(`([\d,]+) entries, .* paused for ([\d.]+) ms`)

func (m *moving) move(from, to int) (move, error) {
	rested := time.Now()
	if err := m.sleep(watchFor); err != nil {
		return move{}, err
	}
	s, began := move{calm: m.longestGap(rested)}, time.Now()
	cmd := m.command(m.brume, "migrate", "moving", "--from", "http://"+m.addrs[from], "--to", "http://"+m.addrs[to])
	cmd.Env = append(cmd.Env, "BRUME_TOKEN="+apiToken)
	o, err := m.measure(cmd)
	if err != nil {
		return s, err
	}
	figures := movedLine.FindStringSubmatch(o.stdout)
	if figures == nil {
		return s, fmt.Errorf("brume migrate gave no figures: %s", o.stdout)
	}
	s.entries, s.took = figures[1], millis(o.wall)
	s.pause, err = strconv.ParseFloat(figures[2], 64)
	err = errors.Join(err, m.sleep(watchFor))
	s.gap = m.longestGap(began)
	return s, err
}

// longestGap returns the longest silence that has ended since a time, or goes on.
func (m *moving) longestGap(since time.Time) float64 {
	_, times := m.results.received()
	first, _ := slices.BinarySearchFunc(times, since, time.Time.Compare)
	longest := time.Since(times[len(times)-1])
	for i := max(first, 1); i < len(times); i++ {
		longest = max(longest, times[i].Sub(times[i-1]))
	}
	return millis(longest)
}

// check compares the results with those of the same readings in one process, and counts the repeats.
func (m *moving) check(owner *rig.Process, sent int) (repeats int, err error) {
	var got []string
	seen, looked := map[string]string{}, 0
	distinct := func() int {
		messages, _ := m.results.received()
		for _, result := range messages[looked:] {
			if payload := string(result.payload); seen[result.id] == payload {
				repeats++
			} else {
				got, seen[result.id] = append(got, payload), payload
			}
		}
		looked = len(messages)
		return len(got)
	}
	if err := m.await(owner, "results", distinct, sent); err != nil {
		return 0, err
	}

	progress("running the same records with no move")
	var text []byte
	for r := range m.plant.readings(sent) {
		text = append(r.appendJSON(text), '\n')
	}
	err = errors.Join(os.WriteFile(m.path("readings.jsonl"), text, 0o600),
		m.write("unmoved.toml", movingJob, `file = { paths = ["readings.jsonl"] }`, "stdout = {}"))
	if err != nil {
		return 0, err
	}
	unmoved, err := m.measure(m.command(m.brume, "run", "unmoved.toml"))
	if err != nil {
		return 0, err
	}
	want := strings.Split(strings.TrimSuffix(unmoved.stdout, "\n"), "\n")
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
