package framing

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format"
)

// chunkSize is the size of a buffer, unless one message needs more.
const chunkSize = 512 << 10

// A chunk is a buffer that a Reader and its batches share.
type chunk struct {
	buf     []byte
	holders atomic.Int32
}

var (
	chunks  = sync.Pool{New: func() any { return &chunk{buf: make([]byte, chunkSize)} }}
	batches = sync.Pool{New: func() any { return new(Batch) }}
)

func (c *chunk) hold() *chunk {
	c.holders.Add(1)
	return c
}

func (c *chunk) release() {
	if c != nil && c.holders.Add(-1) == 0 && len(c.buf) == chunkSize {
		chunks.Put(c)
	}
}

// A Batch is the messages of one Read.
type Batch struct {
	Messages []record.Message
	// Mark is the place after the last of them.
	Mark Mark
	// Notes are remarks for the log.
	Notes []string
	chunk *chunk
}

// Release gives the batch and its payloads back for reuse. Any goroutine may call it, once.
func (b *Batch) Release() {
	b.chunk.release()
	*b = Batch{Messages: b.Messages[:0]}
	batches.Put(b)
}

// A window reads from src into a stream's Data, which lies in chunk.
type window struct {
	stream format.Stream
	src    io.Reader
	chunk  *chunk
	// failure is why no more can be read.
	failure error
}

// fill adds to Data, or sets EOF. It returns io.EOF if that was set already.
func (w *window) fill() error {
	s := &w.stream
	if w.failure != nil {
		return w.failure
	}
	if len(s.Data) == cap(s.Data) {
		w.move()
	}
	for had := len(s.Data); w.failure == nil && len(s.Data) < cap(s.Data) && (!s.Pipe || len(s.Data) == had); {
		var n int
		n, w.failure = w.src.Read(s.Data[len(s.Data):cap(s.Data)])
		s.Data = s.Data[:len(s.Data)+n]
	}
	s.EOF = errors.Is(w.failure, io.EOF)
	return nil
}

// move takes Data to a chunk with room for more. Framers never let it grow far past MaxSize.
func (w *window) move() {
	s := &w.stream
	var next *chunk
	switch n := len(s.Data); {
	case n <= chunkSize/2:
		next = chunks.Get().(*chunk)
	case n < s.Format.MaxSize/4:
		next = &chunk{buf: make([]byte, 4*n)}
	default:
		next = &chunk{buf: make([]byte, max(n, s.Format.MaxSize)+chunkSize)}
	}
	s.Data = next.buf[:copy(next.buf, s.Data)]
	w.chunk.release()
	w.chunk = next.hold()
}

func (w *window) skipTo(offset int64) error {
	s := &w.stream
	if seeker, ok := w.src.(io.Seeker); ok && offset > s.Offset+int64(len(s.Data)) && w.failure == nil {
		s.Data, s.Offset = s.Data[:0], offset
		_, err := seeker.Seek(offset, io.SeekStart)
		return err
	}
	for offset > s.Offset+int64(len(s.Data)) {
		s.Consume(len(s.Data))
		if err := w.fill(); err != nil {
			return err
		}
	}
	s.Consume(int(offset - s.Offset))
	return nil
}
