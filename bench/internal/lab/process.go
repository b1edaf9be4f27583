package lab

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/brume-edge/brume/internal/rig"
)

const (
	SampleEvery = 10 * time.Millisecond
	stuckAfter  = time.Minute
)

// An Outcome is what a process printed and what it cost.
type Outcome struct {
	Stdout    string
	Wall, CPU time.Duration
	// Peak is the most that was resident, and Heap the most of that which no file backs, in bytes.
	Peak, Heap int64
	// Written is the bytes that it has sent to a disk.
	Written int64
}

// Measure runs a process to its end, which must be a success.
//
// Memory is sampled from /proc, because the ru_maxrss of a child starts at that of its parent.
func (l *Lab) Measure(cmd *exec.Cmd) (Outcome, error) {
	began := time.Now()
	p, err := rig.Start(cmd)
	if err != nil {
		return Outcome{}, err
	}
	var o Outcome
	tick := time.NewTicker(SampleEvery)
	defer tick.Stop()
	for {
		status := ReadProc(p, "status")
		o.Peak, o.Heap = max(o.Peak, status.Number("VmHWM")<<10), max(o.Heap, status.Number("RssAnon")<<10)
		select {
		case <-tick.C:
		case <-p.Done():
			o.Wall, o.CPU, o.Written = time.Since(began), CPUTime(p), Written(p)
			if o.Stdout = p.Stdout.String(); !cmd.ProcessState.Success() {
				return o, Ended(p)
			}
			return o, nil
		}
	}
}

// CPUTime is for a process that has ended.
func CPUTime(p *rig.Process) time.Duration {
	return p.Cmd.ProcessState.UserTime() + p.Cmd.ProcessState.SystemTime()
}

// Written returns the write_bytes of a process that has ended.
func Written(p *rig.Process) int64 {
	return 512 * int64(p.Cmd.ProcessState.SysUsage().(*syscall.Rusage).Oublock) //nolint:unconvert // on 32 bits
}

// Await waits until a count reaches n. It fails if the count stands still for long, or if the process ends.
func (l *Lab) Await(p *rig.Process, what string, count func() int, n int) error {
	last, moved := -1, time.Now()
	for {
		switch now := count(); {
		case now >= n:
			return nil
		case now != last:
			last, moved = now, time.Now()
		case time.Since(moved) > stuckAfter:
			return fmt.Errorf("%s is stuck at %d of %d %s%s", filepath.Base(p.Cmd.Path), now, n, what, LastWords(p))
		}
		select {
		case <-time.After(2 * time.Millisecond):
		case <-p.Done():
			return Ended(p)
		case <-l.Ctx.Done():
			return l.Ctx.Err()
		}
	}
}

// Terminate stops a process as a service manager would, and requires a clean exit.
func Terminate(p *rig.Process) error {
	if status, err := p.Stop(syscall.SIGTERM); err != nil || status != 0 {
		return errors.Join(err, Ended(p))
	}
	return nil
}

// Logged returns a count, for Await, of how often a process has logged a text.
func Logged(p *rig.Process, text string) func() int {
	return func() int { return strings.Count(p.Stderr.String(), text) }
}

// Ended describes a process that should not have ended as it did.
func Ended(p *rig.Process) error {
	return fmt.Errorf("%s ended with %s%s", filepath.Base(p.Cmd.Path), p.Cmd.ProcessState, LastWords(p))
}

// LastWords returns the end of a process's log, to append to an error.
func LastWords(p *rig.Process) string {
	lines := strings.Split(strings.TrimSpace(p.Stderr.String()), "\n")
	return "; its log ends:\n" + strings.Join(lines[max(0, len(lines)-30):], "\n")
}

// A ProcFile has lines of "name: number". It is empty once its process has ended.
type ProcFile []byte

func ReadProc(p *rig.Process, name string) ProcFile {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.Cmd.Process.Pid, name))
	return text
}

func (f ProcFile) Number(name string) int64 {
	for line := range bytes.Lines(f) {
		if rest, ok := bytes.CutPrefix(line, []byte(name+":")); ok {
			n, _ := strconv.ParseInt(string(bytes.Fields(rest)[0]), 10, 64)
			return n
		}
	}
	return 0
}
