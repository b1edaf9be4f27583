package mqtt

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brume-edge/brume/host/internal/connector/mqtt/sparkplug"
	"github.com/brume-edge/brume/host/internal/connector/mqtt/wire"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// A sparkplugInput delivers the metrics in an input's messages, and stores its nodes' births beside the receipts.
type sparkplugInput struct {
	*input
	passive bool
	host    atomic.Pointer[sparkplug.Host]
	now     func() int64
	// connection is the receiver of the last Read, which ended at readAt.
	connection *receiver
	readAt     time.Time

	// unstored and receipts are what the next commit is to store, and are guarded by storing.
	storing  sync.Mutex
	unstored stream.Pages
	receipts func() stream.Pages
}

func newSparkplugInput(in *input, o options) *sparkplugInput {
	for _, f := range in.filters {
		o.check("topics", checkCoverage(f, in.filters))
	}
	// A record is some ten times as large as its metric, so batches are smaller, and more of them may wait.
	in.batchBytes, in.maxQueued = in.batchBytes/16, in.maxQueued*16
	return &sparkplugInput{input: in, passive: !o.Flag("request_rebirth")}
}

// checkCoverage refuses a filter that leads to only a part of a node's messages, which share one sequence.
func checkCoverage(f filter, all []filter) error {
	const anyName = "\x00" // Only a wildcard matches it.
	level := func(i int, wild string) string {
		if i >= len(f.levels) || f.levels[i] == "+" || f.levels[i] == "#" {
			return wild
		}
		return f.levels[i]
	}
	switch {
	case level(0, "") == "STATE" || level(1, "") == "STATE" && len(f.levels) <= 3:
		return nil
	case level(0, sparkplug.Namespace) != sparkplug.Namespace:
		return fmt.Errorf("%q matches no Sparkplug B topic; use %q", f.subscription, sparkplug.Namespace+"/#")
	case f.shared:
		return fmt.Errorf("%q would part a Sparkplug node's data from its births; remove the sharing", f.subscription)
	}
	for _, verb := range sparkplug.Verbs {
		topic := []string{sparkplug.Namespace, level(1, anyName), verb, level(3, anyName)}
		if verb[0] == 'D' {
			topic = append(topic, anyName)
		}
		if !slices.ContainsFunc(all, func(f filter) bool { return f.matches(topic) }) {
			return fmt.Errorf("%q leaves out %s messages, and Sparkplug needs all that a node sends; use %q",
				f.subscription, verb, strings.Join([]string{topic[0], level(1, "+"), "+", level(3, "+"), "#"}, "/"))
		}
	}
	return nil
}

func (in *sparkplugInput) Start(resume stream.Resume) error {
	host, err := sparkplug.New(
		sparkplug.Options{MaxSize: in.maxSize, Passive: in.passive, Log: in.env.Log}, resume.ReceiptPages)
	if err != nil {
		return err
	}
	in.host.Store(host)
	if in.now = resume.Now; in.now == nil {
		in.now = func() int64 { return time.Now().UnixNano() }
	}
	in.connection, in.unstored, in.receipts = nil, stream.Pages{}, nil
	return in.input.Start(resume)
}

// longestRead is how long a Read waits in silence, so that each commit knows how long the input has been connected.
const longestRead = time.Second

func (in *sparkplugInput) Read(ctx context.Context) (stream.Delivery, error) {
	host := in.host.Load()
	if in.connection == nil {
		if err := in.connect(ctx); err != nil {
			return stream.Delivery{}, err
		}
		in.connection, in.readAt = in.receiver.Load(), time.Now()
		host.Connected()
	}
	wait := longestRead
	if host.Waiting() {
		wait = sparkplug.Tick
	}
	bounded, cancel := context.WithTimeout(ctx, wait)
	d, err := in.input.Read(bounded)
	cancel()
	if in.receiver.Load() == nil {
		in.connection = nil
		host.Board.Outdate()
		return d, err
	}
	if err != nil && (ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded)) {
		return d, err
	}

	// Any more time than that was spent blocked, with messages perhaps waiting.
	elapsed, now := min(time.Since(in.readAt), 2*wait), in.now()
	// A link that has died with no reset is an outage too.
	if in.readAt = time.Now(); len(d.Messages) > 0 || in.connection.status().Connected {
		host.Advance(elapsed)
	}
	for i := range d.Messages {
		host.Receive(&d.Messages[i], now)
	}
	if d.Release != nil {
		d.Release()
	}
	b, receipts := host.Flush(), d.ReceiptPages
	for _, topic := range b.Rebirths {
		request := wire.Message{Topic: []byte(topic), Payload: sparkplug.RebirthRequest(time.Now())}
		in.connection.conn.Send(request.Append(nil, in.connection.conn.Version))
	}
	d.Messages, d.MustWrite, d.ReceiptPages = b.Messages, d.MustWrite || b.MustWrite, in.pages
	// A delivery is released once the pipeline has taken it in, and from then on every commit covers it.
	d.Release = func() {
		in.note(b.Pages, receipts)
		b.Release()
	}
	return d, nil
}

func (in *sparkplugInput) note(pages stream.Pages, receipts func() stream.Pages) {
	in.storing.Lock()
	defer in.storing.Unlock()
	if maps.Copy(in.unstored, pages); receipts != nil {
		in.receipts = receipts
	}
}

// pages returns those that have changed since the last call.
func (in *sparkplugInput) pages() stream.Pages {
	in.storing.Lock()
	defer in.storing.Unlock()
	pages := in.unstored
	if in.receipts != nil {
		maps.Copy(pages, in.receipts())
	}
	in.unstored, in.receipts = stream.Pages{}, nil
	return pages
}

// Finish implements stream.Finisher.
func (in *sparkplugInput) Finish(ctx context.Context) stream.Delivery {
	d := in.input.Finish(ctx)
	if receipts := d.ReceiptPages; receipts != nil {
		d.ReceiptPages = func() stream.Pages {
			in.note(nil, receipts)
			return in.pages()
		}
	}
	return d
}

func (in *sparkplugInput) Status() stream.Status {
	s := in.input.Status()
	if host := in.host.Load(); host != nil {
		s.Tags, s.Events = &host.Board, host.Events()
	}
	return s
}
