package link

import (
	"bufio"
	"context"
	"io"
	"sync"
	"sync/atomic"

	"github.com/brume-edge/brume/host/internal/base/chans"
)

const (
	// MaxQueue bounds the bytes that wait for one peer. The frame that fills a queue may overshoot it.
	MaxQueue = 16 << 20
	// frameCost is what a frame is charged beyond its payload, so that empty frames are bounded too.
	frameCost = 64
	// recordSize is the most that TLS puts in one record. Small frames share one.
	recordSize = 16 << 10
)

type frame struct {
	kind    byte
	payload []byte
}

// A queue holds the frames for one peer. It takes them only while it is open.
type queue struct {
	wake          chan struct{}
	sent, dropped atomic.Int64
	// receiving is held while the frames that come the other way are read.
	receiving sync.Mutex

	mu     sync.Mutex
	open   bool
	frames []frame
	// size includes the frames that are being written.
	size int
}

func (q *queue) push(f frame) bool {
	q.mu.Lock()
	fits := q.open && q.size < MaxQueue && len(f.payload) <= MaxPayload
	if fits {
		q.frames, q.size = append(q.frames, f), q.size+frameCost+len(f.payload)
	}
	q.mu.Unlock()
	if fits {
		chans.Nudge(q.wake)
	} else {
		q.dropped.Add(1)
	}
	return fits
}

func (q *queue) waiting() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.size
}

// reset empties the queue, and opens or closes it.
func (q *queue) reset(open bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.open, q.frames, q.size = open, nil, 0
}

// drain writes frames as they come, until ctx ends or a write fails.
func (q *queue) drain(ctx context.Context, conn io.Writer) error {
	w := bufio.NewWriterSize(conn, recordSize)
	header := make([]byte, 0, headerSize)
	var batch []frame
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-q.wake:
		}
		q.mu.Lock()
		batch, q.frames = q.frames, batch[:0]
		q.mu.Unlock()
		for i, f := range batch {
			_, _ = w.Write(appendHeader(header, f.kind, f.payload)) // The next call repeats the error.
			if _, err := w.Write(f.payload); err != nil {
				return err
			}
			batch[i] = frame{}
			q.sent.Add(int64(FrameSize(len(f.payload))))
			q.mu.Lock()
			q.size -= frameCost + len(f.payload)
			q.mu.Unlock()
		}
		if err := w.Flush(); err != nil {
			return err
		}
	}
}
