package framing

import (
	"bytes"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"golang.org/x/text/encoding/unicode"

	"github.com/brume-edge/brume/host/internal/core/record"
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

// A window is the part of a stream that has been read but not consumed.
type window struct {
	src     io.Reader
	pipe    bool
	maxSize int

	chunk *chunk
	// data lies in chunk, and offset is its place in the stream.
	data   []byte
	offset int64
	// eof is true if data is all that is left. failure is why no more of it can be read.
	eof     bool
	failure error
}

func (w *window) consume(n int) {
	w.data = w.data[n:]
	w.offset += int64(n)
}

// fill adds to data, or sets eof. It returns io.EOF if that was set already.
func (w *window) fill() error {
	if w.failure != nil {
		return w.failure
	}
	if len(w.data) == cap(w.data) {
		w.move()
	}
	for had := len(w.data); w.failure == nil && len(w.data) < cap(w.data) && (!w.pipe || len(w.data) == had); {
		var n int
		n, w.failure = w.src.Read(w.data[len(w.data):cap(w.data)])
		w.data = w.data[:len(w.data)+n]
	}
	w.eof = errors.Is(w.failure, io.EOF)
	return nil
}

// move takes data to a chunk with room for more. Cutters never let it grow far past maxSize.
func (w *window) move() {
	var next *chunk
	switch n := len(w.data); {
	case n <= chunkSize/2:
		next = chunks.Get().(*chunk)
	case n < w.maxSize/4:
		next = &chunk{buf: make([]byte, 4*n)}
	default:
		next = &chunk{buf: make([]byte, max(n, w.maxSize)+chunkSize)}
	}
	w.data = next.buf[:copy(next.buf, w.data)]
	w.chunk.release()
	w.chunk = next.hold()
}

func (w *window) skipTo(offset int64) error {
	if seeker, ok := w.src.(io.Seeker); ok && offset > w.offset+int64(len(w.data)) && w.failure == nil {
		w.data, w.offset = w.data[:0], offset
		_, err := seeker.Seek(offset, io.SeekStart)
		return err
	}
	for offset > w.offset+int64(len(w.data)) {
		w.consume(len(w.data))
		if err := w.fill(); err != nil {
			return err
		}
	}
	w.consume(int(offset - w.offset))
	return nil
}

// decodeText consumes a byte order mark, and has UTF-16 converted to UTF-8.
func (w *window) decodeText() error {
	bom := []byte("\xef\xbb\xbf")
	for !w.eof && (len(w.data) < 2 || bytes.Equal(w.data, bom[:2])) {
		if err := w.fill(); err != nil {
			return err
		}
	}
	if bytes.HasPrefix(w.data, bom) {
		w.consume(len(bom))
		return nil
	}
	order, ok := utf16Order(w.data)
	if !ok {
		return nil
	}
	rest := w.src
	if w.failure != nil {
		rest = failedReader{w.failure}
	}
	w.src = unicode.UTF16(order, unicode.UseBOM).NewDecoder().
		Reader(io.MultiReader(bytes.NewReader(bytes.Clone(w.data)), rest))
	w.data, w.eof, w.failure = w.data[:0], false, nil
	return w.fill()
}

// utf16Order knows UTF-16 by its byte order mark, or by a first character that is ASCII.
func utf16Order(data []byte) (unicode.Endianness, bool) {
	if len(data) < 2 {
		return unicode.BigEndian, false
	}
	a, b := data[0], data[1]
	if a == 0xff && b == 0xfe || a != 0 && b == 0 {
		return unicode.LittleEndian, true
	}
	return unicode.BigEndian, a == 0xfe && b == 0xff || a == 0 && b != 0
}

type failedReader struct{ err error }

func (f failedReader) Read([]byte) (int, error) { return 0, f.err }
