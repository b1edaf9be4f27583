package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/brume-edge/brume/internal/rig"
)

const (
	sampleEvery = 10 * time.Millisecond
	stuckAfter  = time.Minute
)

// An outcome is what a process printed and what it cost.
type outcome struct {
	stdout    string
	wall, cpu time.Duration
	// peak is the most that was resident, and heap the most of that which no file backs, in bytes.
	peak, heap int64
}

// measure runs a process to its end, which must be a success.
//
// Memory is sampled from /proc, because the ru_maxrss of a child starts at that of its parent.
func (l *lab) measure(cmd *exec.Cmd) (outcome, error) {
	began := time.Now()
	p, err := rig.Start(cmd)
	if err != nil {
		return outcome{}, err
	}
	var o outcome
	tick := time.NewTicker(sampleEvery)
	defer tick.Stop()
	for {
		status := readProc(p, "status")
		o.peak, o.heap = max(o.peak, status.number("VmHWM")<<10), max(o.heap, status.number("RssAnon")<<10)
		select {
		case <-tick.C:
		case <-p.Done():
			o.wall, o.cpu = time.Since(began), cpuTime(p)
			if o.stdout = p.Stdout.String(); !cmd.ProcessState.Success() {
				return o, ended(p)
			}
			return o, nil
		}
	}
}

// cpuTime is for a process that has ended.
func cpuTime(p *rig.Process) time.Duration {
	return p.Cmd.ProcessState.UserTime() + p.Cmd.ProcessState.SystemTime()
}

// await waits until a count reaches n. It fails if the count stands still for long, or if the process ends.
func (l *lab) await(p *rig.Process, what string, count func() int, n int) error {
	last, moved := -1, time.Now()
	for {
		switch now := count(); {
		case now >= n:
			return nil
		case now != last:
			last, moved = now, time.Now()
		case time.Since(moved) > stuckAfter:
			return fmt.Errorf("%s is stuck at %d of %d %s%s", filepath.Base(p.Cmd.Path), now, n, what, lastWords(p))
		}
		select {
		case <-time.After(2 * time.Millisecond):
		case <-p.Done():
			return ended(p)
		case <-l.ctx.Done():
			return l.ctx.Err()
		}
	}
}

// ended describes a process that should not have ended as it did.
func ended(p *rig.Process) error {
	return fmt.Errorf("%s ended with %s%s", filepath.Base(p.Cmd.Path), p.Cmd.ProcessState, lastWords(p))
}

func lastWords(p *rig.Process) string {
	lines := strings.Split(strings.TrimSpace(p.Stderr.String()), "\n")
	return "; its log ends:\n" + strings.Join(lines[max(0, len(lines)-30):], "\n")
}

// A procFile has lines of "name: number". It is empty once its process has ended.
type procFile []byte

func readProc(p *rig.Process, name string) procFile {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.Cmd.Process.Pid, name))
	return text
}

func (f procFile) number(name string) int64 {
	for line := range bytes.Lines(f) {
		if rest, ok := bytes.CutPrefix(line, []byte(name+":")); ok {
			n, _ := strconv.ParseInt(string(bytes.Fields(rest)[0]), 10, 64)
			return n
		}
	}
	return 0
}

// A contender is one row of a comparison between programs that read their input and end.
type contender struct {
	name    string
	records int
	command func() *exec.Cmd
	check   func(stdout string) error
	runs    []outcome
}

// compare runs the contenders in turns, so that a change in the machine's load falls on them all.
func (l *lab) compare(rounds int, contenders ...*contender) error {
	for round := range rounds {
		progress("round %d of %d", round+1, rounds)
		for _, c := range contenders {
			o, err := l.measure(c.command())
			if err == nil {
				err = c.check(o.stdout)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			o.stdout = ""
			c.runs = append(c.runs, o)
		}
	}
	return nil
}

// rate is in records a second, start-up included.
func (c *contender) rate() float64 {
	return medianOf(c.runs, func(o outcome) float64 { return float64(c.records) / o.wall.Seconds() })
}

func (c *contender) cpuPerRecord() time.Duration {
	return medianOf(c.runs, func(o outcome) time.Duration { return o.cpu / time.Duration(c.records) })
}

func (c *contender) peak() float64 {
	return medianOf(c.runs, func(o outcome) float64 { return mib(o.peak) })
}

func (c *contender) heap() float64 {
	return medianOf(c.runs, func(o outcome) float64 { return mib(o.heap) })
}

func (r *report) contenders(all ...*contender) {
	rows := [][]string{{"", "Records", "Records a second", "CPU a record", "Peak memory", "Of it heap"}}
	for _, c := range all {
		rows = append(rows, []string{
			c.name, grouped(c.records), grouped(c.rate()), micros(c.cpuPerRecord()),
			inMiB.format(c.peak()), inMiB.format(c.heap()),
		})
	}
	r.table(rows)
}
