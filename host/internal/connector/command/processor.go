package command

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/connector"
)

// answerGrace is how long an answer may follow text on standard error, which was then only a remark.
const answerGrace = time.Second

type processor struct {
	program
	send, receive string
	maxAnswer     int
	stderr        stderrTail
	stderrWritten chan struct{}

	// mu allows one message at a time, and guards child, which is nil after a failure.
	mu    sync.Mutex
	child *child
}

// A child is one run of the program.
type child struct {
	stdin io.Writer
	kill  context.CancelFunc
	// warm is set once it has answered.
	warm bool
	// answers is closed when it has ended, and err then says why.
	answers chan []byte
	err     error
}

func newProcessor(o *connector.Options, env connector.Env) (service.Processor, error) {
	p := &processor{
		program: readProgram(o, env), send: o.Text("codec_send"), receive: o.Text("codec_recv"),
		maxAnswer: o.Count("max_buffer"), stderrWritten: make(chan struct{}, 1),
	}
	if codecs[p.send].frame == nil || codecs[p.receive].split == nil { // Benthos's own check ignores case.
		o.Fail("codec_send", "write it and codec_recv in lower case")
	}
	if o.Err != nil {
		return nil, o.Err
	}
	p.stderr.wrote = func() { chans.Nudge(p.stderrWritten) }
	return p, p.start()
}

func (p *processor) start() error {
	life, kill := context.WithCancel(context.Background())
	cmd := p.command(life)
	cmd.Stderr = &p.stderr
	stdin, err1 := cmd.StdinPipe()
	stdout, err2 := cmd.StdoutPipe()
	err := errors.Join(err1, err2)
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		kill()
		return p.failure(err, "")
	}
	c := &child{stdin: stdin, kill: kill, answers: make(chan []byte)}
	context.AfterFunc(life, func() { stdout.Close() })
	go func() {
		defer close(c.answers)
		defer kill()
		scanner := bufio.NewScanner(stdout)
		scanner.Split(codecs[p.receive].split)
		scanner.Buffer(nil, p.maxAnswer)
		for scanner.Scan() {
			c.answers <- bytes.Clone(scanner.Bytes())
		}
		if c.err = scanner.Err(); errors.Is(c.err, bufio.ErrTooLong) {
			c.err = fmt.Errorf("its answer has over %d bytes; raise max_buffer if that is right", p.maxAnswer)
		}
		if c.err != nil {
			kill()
		}
		c.err = cmp.Or(c.err, cmd.Wait(), errors.New("it ended without an answer"))
	}()
	p.child = c
	return nil
}

// stop returns when the program has ended.
func (p *processor) stop() {
	if p.child != nil {
		p.child.kill()
		for range p.child.answers {
		}
		p.child = nil
	}
}

func (p *processor) Close(context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stop()
	return nil
}

func (p *processor) Process(ctx context.Context, msg *service.Message) (service.MessageBatch, error) {
	payload, err := msg.AsBytes()
	if err != nil {
		return nil, err
	}
	parts := [][]byte{payload}
	if p.send == lines {
		parts = bytes.Split(payload, []byte("\n"))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, part := range parts {
		if i > 0 && i == len(parts)-1 && len(part) == 0 { // The message ends with a line break.
			break
		}
		if parts[i], err = p.ask(ctx, part); err != nil {
			return nil, err
		}
	}
	msg.SetBytes(bytes.Join(parts, []byte("\n")))
	return service.MessageBatch{msg}, nil
}

// ask kills a program that does not answer, since a late answer would be taken for the next message's.
func (p *processor) ask(ctx context.Context, message []byte) ([]byte, error) {
	if p.child != nil {
		select {
		case _, open := <-p.child.answers:
			if open {
				p.env.Log.Warn(p.name + " answered when it was not asked, so it starts again; " +
					"it must give one answer to each message")
			}
			p.stop()
		default:
		}
	}
	if p.child == nil {
		if err := p.start(); err != nil {
			return nil, err
		}
	}
	answer, err := p.await(ctx, codecs[p.send].frame(message))
	if err != nil {
		p.stop()
		return nil, p.failure(err, p.stderr.take())
	}
	p.stderr.log(p.program)
	p.stderr.take()
	return answer, nil
}

func (p *processor) await(ctx context.Context, framed []byte) ([]byte, error) {
	c, written := p.child, make(chan struct{})
	go func() {
		defer close(written)
		_, _ = c.stdin.Write(framed) // If it fails, so does the answer.
	}()
	grace := answerGrace
	if deadline, ok := ctx.Deadline(); ok && !c.warm { // It may print a banner, and then take long to start.
		grace = time.Until(deadline) / 2
	}
	var giveUp <-chan time.Time
	for stderrWritten := p.stderrWritten; ; {
		select {
		case answer, open := <-c.answers:
			if !open {
				return nil, c.err
			}
			select {
			case <-written:
				c.warm = true
				return answer, nil
			case <-ctx.Done():
				return nil, fmt.Errorf("it did not read the whole message: %w", ctx.Err())
			}
		case <-stderrWritten:
			if !p.stderr.empty() {
				stderrWritten, giveUp = nil, time.After(grace)
			}
		case <-giveUp:
			return nil, errors.New("no answer")
		case <-ctx.Done():
			return nil, fmt.Errorf("no answer, so check that it flushes standard output: %w", ctx.Err())
		}
	}
}
