package build

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"
)

// maxMessage bounds the compiler's message in an error. Its start names the first fault.
const maxMessage = 16 << 10

func need(program, what, remedy string) error {
	if _, err := exec.LookPath(program); err != nil {
		return &MissingError{What: what, Remedy: remedy}
	}
	return nil
}

// run runs a program in the actor's folder, and returns its standard output.
func (j *job) run(ctx context.Context, env []string, program string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stderr = j.dir, &stderr
	cmd.Env = append(cmd.Environ(), env...)
	// A cancelled compiler's children may hold its pipes open.
	cmd.WaitDelay = 5 * time.Second
	stdout, err := cmd.Output()
	switch message := bytes.TrimSpace(stderr.Bytes()); {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	// After a success, ErrWaitDelay only says that something such as a compile cache lives on.
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		_, _ = j.log.Write(stderr.Bytes())
		return stdout, nil
	case len(message) == 0:
		return nil, fmt.Errorf("%s failed: %w", program, err)
	case len(message) > maxMessage:
		return nil, fmt.Errorf("%s failed:\n%s\n(and more)", program, message[:maxMessage])
	default:
		return nil, fmt.Errorf("%s failed:\n%s", program, message)
	}
}
