package rig

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// Patience is how long anything in the rig waits, which is enough on a busy machine.
const Patience = 2 * time.Minute

// Root returns the folder of the checkout.
func Root() (string, error) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	return strings.TrimSpace(string(out)), err
}

// MaxBinary bounds the bytes of a release's binary.
const MaxBinary = 70_000_000

// Build compiles a main package of the checkout, such as "host/cmd/brume", into dir with a release's flags.
// It returns the program's path.
func Build(pkg, dir string) (string, error) {
	path := filepath.Join(dir, filepath.Base(pkg))
	cmd := exec.Command("go", "build", "-trimpath", "-ldflags=-s", "-o", path, "github.com/brume-edge/brume/"+pkg)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if os.Getenv("BRUME_RACE") != "" {
		cmd.Args, cmd.Env = slices.Insert(cmd.Args, 2, "-race"), append(cmd.Env, "CGO_ENABLED=1")
		// A process that is later killed could not report its races by its exit status.
		if err := os.Setenv("GORACE", "halt_on_error=1 atexit_sleep_ms=0"); err != nil {
			return "", err
		}
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", pkg, err, out)
	}
	return path, nil
}

// A Process is a running program whose output can be read meanwhile.
type Process struct {
	Cmd            *exec.Cmd
	Stdout, Stderr Capture
	done           chan struct{}
}

// Start starts cmd. It captures the output streams that cmd has not set.
func Start(cmd *exec.Cmd) (*Process, error) {
	p := &Process{Cmd: cmd, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.Stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.Stderr
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = cmd.Wait() // The status is in ProcessState.
		close(p.done)
	}()
	return p, nil
}

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns the exit status, which is -1 if a signal ended the process. It kills one that outlasts Patience.
func (p *Process) Wait() (int, error) {
	select {
	case <-p.done:
		return p.Cmd.ProcessState.ExitCode(), nil
	case <-time.After(Patience):
		p.Kill()
		return -1, errors.New("still running after " + Patience.String())
	}
}

// Stop sends a signal and waits.
func (p *Process) Stop(signal os.Signal) (int, error) {
	_ = p.Cmd.Process.Signal(signal) // It may have ended already.
	return p.Wait()
}

// Kill sends SIGKILL and waits.
func (p *Process) Kill() {
	_ = p.Cmd.Process.Kill() // It may have ended already.
	<-p.done
}

// A Capture collects a stream, and is safe for concurrent use.
type Capture struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (c *Capture) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.buf.Write(p)
}

func (c *Capture) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.buf.String()
}

// Until polls a condition, and reports whether it came true within Patience.
func Until(condition func() bool) bool {
	for deadline := time.Now().Add(Patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if condition() {
			return true
		}
	}
	return false
}
