package command

import (
	"bytes"
	"context"
	"fmt"

	"github.com/redpanda-data/benthos/v4/public/bloblang"
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/connector"
)

type command struct {
	env  connector.Env
	name *service.InterpolatedString
	// args is nil if there are none.
	args *bloblang.Executor
}

func newCommand(conf *service.ParsedConfig, env connector.Env) (_ service.Processor, err error) {
	c := &command{env: env}
	if c.name, err = conf.FieldInterpolatedString("name"); err == nil && conf.Contains("args_mapping") {
		c.args, err = conf.FieldBloblang("args_mapping")
	}
	return c, err
}

func (*command) Close(context.Context) error { return nil }

func (c *command) Process(ctx context.Context, msg *service.Message) (_ service.MessageBatch, err error) {
	p := program{env: c.env}
	if p.name, err = c.name.TryString(msg); err != nil {
		return nil, fmt.Errorf("name: %w", err)
	}
	if p.args, err = c.arguments(msg); err != nil {
		return nil, fmt.Errorf("args_mapping: %w", err)
	}
	payload, err := msg.AsBytes()
	if err != nil {
		return nil, err
	}
	var stdout result
	var stderr stderrTail
	cmd := p.command(ctx)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(payload), &stdout, &stderr
	if err = cmd.Run(); stdout.err != nil {
		err = stdout.err
	}
	if err != nil { // That includes a child that still writes, as the result may then be cut short.
		return nil, p.failure(err, stderr.take())
	}
	msg.SetBytes(stdout.bytes)
	if len(stderr.tail) > 0 {
		msg.MetaSetMut("command_stderr", string(stderr.tail))
	}
	return service.MessageBatch{msg}, nil
}

func (c *command) arguments(msg *service.Message) (args []string, err error) {
	if c.args == nil {
		return nil, nil
	}
	value, err := connector.Query(msg, c.args)
	if err != nil {
		return nil, err
	}
	list, ok := value.([]any)
	if !ok {
		return nil, fmt.Errorf("expected a list, not %.100q", bloblang.ValueToString(value))
	}
	for _, item := range list {
		args = append(args, bloblang.ValueToString(item))
	}
	return args, nil
}

// A result collects a program's standard output, up to connector.MaxResult.
type result struct {
	bytes []byte
	err   error
}

func (r *result) Write(p []byte) (int, error) {
	if len(r.bytes)+len(p) > connector.MaxResult {
		r.err = connector.ErrLargeResult
		return 0, r.err
	}
	r.bytes = append(r.bytes, p...)
	return len(p), nil
}
