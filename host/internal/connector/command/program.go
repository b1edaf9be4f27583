// Package command holds the components that run other programs: subprocess as an input, a processor and an
// output, and the command processor. They take the place of Benthos's, which heed neither a program's exit
// status nor the pipeline's folder.
package command

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/connector"
)

const (
	// maxStderr is how much of the end of a program's standard error is kept.
	maxStderr = 2048
	// pipeGrace is how long a program's children may keep its pipes open after it has ended.
	pipeGrace = time.Second
	// logEvery is the least time between two log lines with a program's standard error.
	logEvery = 10 * time.Second
)

const nameHelp = "The program: a path, or a name to find in `$PATH`. It runs in the folder of the pipeline file."

func programFields() []*service.ConfigField {
	return []*service.ConfigField{
		service.NewStringField("name").Description(nameHelp),
		service.NewStringListField("args").Default([]any{}).Description("Its arguments. No shell reads them."),
	}
}

func linesField() *service.ConfigField {
	return service.NewStringEnumField("codec", "lines").Default("lines").Description("A record is a line.")
}

// A program is what a component runs.
type program struct {
	name string
	args []string
	env  connector.Env
}

func readProgram(o *connector.Options, env connector.Env) program {
	p := program{name: o.Text("name"), args: o.Texts("args"), env: env}
	if p.name == "" {
		o.Fail("name", "is empty; name a program")
	}
	return p
}

// command prepares one run. When ctx ends, the program is killed with all that it has started.
func (p program) command(ctx context.Context) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p.name, p.args...)
	cmd.Dir, cmd.WaitDelay = p.env.Dir, pipeGrace
	// A group of its own also keeps Ctrl-C from ending it in mid-batch.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// succeeded reports whether the result of Wait means exit status 0.
func succeeded(err error) bool { return err == nil || errors.Is(err, exec.ErrWaitDelay) }

// failure describes a failed run.
func (p program) failure(err error, stderr string) error {
	if stderr != "" {
		err = fmt.Errorf("%w; its standard error: %s", err, stderr)
	}
	return errors.New(p.env.Redact(fmt.Sprintf("%s: %v", p.name, err)))
}

// A stderrTail keeps the end of a program's standard error. Any goroutine may use it.
type stderrTail struct {
	// wrote, if set, is called after each write.
	wrote func()

	mu     sync.Mutex
	tail   []byte
	logged time.Time
}

func (t *stderrTail) Write(p []byte) (int, error) {
	t.mu.Lock()
	t.tail = append(t.tail, p[max(0, len(p)-maxStderr):]...)
	t.tail = t.tail[max(0, len(t.tail)-maxStderr):]
	t.mu.Unlock()
	if t.wrote != nil {
		t.wrote()
	}
	return len(p), nil
}

func (t *stderrTail) text() string { return strings.ToValidUTF8(string(bytes.TrimSpace(t.tail)), "") }

// take returns what has been written, and forgets it.
func (t *stderrTail) take() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := t.text()
	t.tail = nil
	return text
}

// log shows what a program that has not failed has written, at most once in logEvery.
func (t *stderrTail) log(p program) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if text := t.text(); text != "" && time.Since(t.logged) >= logEvery {
		t.logged = time.Now()
		p.env.Log.Warn(p.name+" wrote to standard error", "text", p.env.Redact(text))
	}
}

func (t *stderrTail) empty() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.tail) == 0
}
