// Package listen holds the inputs that others connect to: http_server and socket_server. They take the
// place of Benthos's, which bound neither what a sender may make them hold nor who may send.
package listen

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

const (
	// smallSize is what each connection may read without taking room from the others.
	smallSize = 64 << 10
	// maxWaiting bounds the items that wait for the pipeline.
	maxWaiting = 256
)

// An inbox passes messages from the goroutines of the connections to the pipeline, and bounds their memory.
type inbox struct {
	env     connector.Env
	maxSize int64
	// room is a budget of twice maxSize bytes. A message above smallSize reserves its size before it is read, until
	// the pipeline takes it. Nobody reserves twice, so waiting cannot deadlock.
	room    *semaphore.Weighted
	waiting chan item
	origin  record.Origin

	// life ends at Close, or with the error that stops the input.
	life      context.Context
	stop      context.CancelCauseFunc
	listening atomic.Bool
	refusals  throttledLog
}

// A throttledLog writes a line a minute at most, so that senders cannot flood it. Any goroutine may use it.
type throttledLog struct {
	mu      sync.Mutex
	last    time.Time
	skipped int
}

func (s *throttledLog) warn(log *slog.Logger, message string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.last) < time.Minute {
		s.skipped++
		return
	}
	if s.skipped > 0 {
		args = append(args, "skipped", s.skipped)
	}
	log.Warn(message, args...)
	s.last, s.skipped = time.Now(), 0
}

// An item is what came together, such as the parts of one request.
type item struct {
	messages []record.Message
	room     int64
	// stored, if not nil, is closed after the commit.
	stored chan struct{}
}

func newInbox(env connector.Env) *inbox {
	maxSize := int64(cmp.Or(env.Format.MaxSize, record.DefaultMaxSize))
	in := &inbox{
		env: env, maxSize: maxSize, room: semaphore.NewWeighted(2 * maxSize), waiting: make(chan item, maxWaiting),
		origin: record.Origin{Source: &record.Source{Name: env.Node, Unit: "message"}},
	}
	in.life, in.stop = context.WithCancelCause(context.Background())
	return in
}

// put frees the item's room if ctx ends first.
func (in *inbox) put(ctx context.Context, it item) error {
	select {
	case in.waiting <- it:
		return nil
	case <-ctx.Done():
		in.room.Release(it.room)
		return ctx.Err()
	}
}

func (*inbox) Traits() stream.Traits { return stream.Traits{} }

func (in *inbox) Status() stream.Status {
	status := stream.Status{Connected: in.listening.Load()}
	if len(in.waiting) > 0 {
		status.Behind = []string{""}
	}
	return status
}

func (in *inbox) Read(ctx context.Context) (d stream.Delivery, _ error) {
	var it item
	select {
	case it = <-in.waiting:
	case <-in.life.Done():
		return d, context.Cause(in.life)
	case <-ctx.Done():
		return d, ctx.Err()
	}
	var senders []chan struct{}
	for size := 0; ; it = <-in.waiting {
		in.room.Release(it.room)
		for _, m := range it.messages {
			in.origin.At++
			m.Origin = in.origin
			d.Messages, size = append(d.Messages, m), size+len(m.Payload)
		}
		if it.stored != nil {
			senders = append(senders, it.stored)
		}
		if len(in.waiting) == 0 || size >= stream.MaxBytes || len(d.Messages) >= stream.MaxMessages {
			break
		}
	}
	d.Ack = func() {
		for _, stored := range senders {
			close(stored)
		}
	}
	return d, nil
}

// localMeta turns what an input knows of a message into metadata, in the order of the names.
func localMeta(values map[string]string) (meta record.Meta) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if name != connector.KeyName && name != connector.TimeName {
			meta = append(meta, connector.LocalHeader(name, values[name]))
		}
	}
	return meta
}
