package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/encode"
)

// firstBatch is the most records that a program gets until its pace is known.
const firstBatch = 100

type output struct {
	program
	timeout time.Duration
	// most limits a batch to what the program gets through in time, or a backlog would time out again and again.
	most int

	resume  stream.Resume
	encoder *encode.Encoder
	// lines is set for JSON, and keeps a record to one line.
	lines  *encode.File
	stderr stderrTail
}

func newOutput(o *connector.Options, env connector.Env) (stream.Output, error) {
	out := &output{program: readProgram(o, env), timeout: o.Duration("timeout"), most: firstBatch}
	return out, out.prepare(stream.Resume{})
}

func (out *output) prepare(resume stream.Resume) (err error) {
	env := out.env
	out.resume = resume
	out.encoder, err = encode.New(env.Encoding(resume.CacheDir))
	if err == nil && cmp.Or(env.Format.Name, record.FormatJSON) == record.FormatJSON {
		out.lines, err = out.encoder.File(nil)
	}
	return err
}

func (out *output) Open(_ context.Context, resume stream.Resume) (stream.Progress, error) {
	return stream.Progress{}, out.prepare(resume)
}

func (*output) Close(context.Context) error { return nil }

// MaxRecords implements stream.Limiter.
func (out *output) MaxRecords() int { return out.most }

func (out *output) Write(ctx context.Context, records []stream.Outgoing) (stream.Progress, error) {
	var batch []byte
	var through uint64
	var stopped error
	count := 0
	for _, rec := range records {
		if batch, stopped = out.appendLine(ctx, batch, rec); encode.IsUnfit(stopped) {
			stopped = &stream.Refusal{Seq: rec.Seq, Cause: stopped}
		}
		if stopped != nil {
			break
		}
		through, count = rec.Seq, count+1
	}
	if len(batch) > 0 {
		if err := out.run(ctx, batch, count); err != nil {
			return stream.Progress{}, err
		}
	}
	return stream.Progress{Through: through}, stopped
}

// appendLine returns dst unchanged with an error.
func (out *output) appendLine(ctx context.Context, dst []byte, rec stream.Outgoing) ([]byte, error) {
	id := rec.AppendID(nil, out.resume.StoreID, out.resume.Name(out.env.Node))
	if out.lines != nil {
		return out.lines.Append(ctx, dst, rec.Payload, id)
	}
	message, err := out.encoder.Message(ctx, nil, rec.Payload, id)
	if err != nil {
		return dst, err
	}
	return append(append(dst, message...), '\n'), nil
}

var errUnread = errors.New("exit status 0, but it left records unread; make it read standard input to the end")

// run returns nil only if the program has read the whole batch and exited with status 0.
func (out *output) run(ctx context.Context, batch []byte, records int) error {
	// This end stays open here too, to show afterwards what the program has left in the pipe.
	stdin, feed, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stdin.Close()
	go func() {
		defer feed.Close()
		_, _ = feed.Write(batch) // It cannot fail while stdin is open.
	}()
	timed, cancel := context.WithTimeout(ctx, out.timeout)
	defer cancel()
	cmd := out.command(timed)
	cmd.Stdin, cmd.Stderr = stdin, &out.stderr
	started := time.Now()
	err = cmd.Run()
	unread, readErr := io.Copy(io.Discard, stdin)
	defer out.stderr.take()
	switch {
	case succeeded(err) && unread == 0 && readErr == nil:
		inHalfTheTime := float64(records) * out.timeout.Seconds() / 2 / time.Since(started).Seconds()
		out.most = max(out.most, int(min(inHalfTheTime, math.MaxInt32)))
		out.stderr.log(out.program)
		return nil
	case succeeded(err):
		err = cmp.Or(readErr, errUnread)
	case ctx.Err() != nil:
		return ctx.Err()
	case timed.Err() != nil:
		out.most = max(records/8, 1)
		err = fmt.Errorf("killed after %v; it must exit at the end of standard input, or needs a longer timeout",
			out.timeout)
	}
	return out.failure(err, out.stderr.take())
}
