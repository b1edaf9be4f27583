// Package outbox holds each output's records from the commit until they are
// delivered, and the dead letters until the user deals with them.
package outbox

import (
	"encoding/binary"
	"sync"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// Options configure a Queue.
type Options struct {
	Output string
	// Limit bounds the backlog's bytes. Past it the queue must be given no more, or with DropOldest drops.
	Limit      int64
	DropOldest bool
	// Eager lets records be read before they are committed.
	Eager bool
}

// eagerSkip is how many numbers an eager queue skips at each start. It may have sent
// records that a crash then undid, and a receiver that has those must not look ahead of the store.
const eagerSkip = 1 << 32

// A Queue is one output's share of the outbox. Three goroutines use it: the engine's
// fills it, the committer's stores and trims it, and the output's drains it.
type Queue struct {
	Options
	store     store.Reader
	prefix    []byte
	cursorKey []byte
	runs      stream.Runs

	// open is the engine's own.
	open chunk

	mu sync.Mutex
	// sealed holds the chunks that are not committed yet; the first cut of them are on their way.
	sealed []sealed
	cut    int
	// staged is where the chunks end that Stage has returned, if the next commit is yet to release them.
	staged *mark
	// head is where the stored chunks start, committed where they end, and tail where the sealed ones do.
	head, committed, tail mark
	// cursor is how far the output has got, and saved how far the store knows.
	cursor, saved cursor
	refused       [][]byte
	dropped, lost int64
	// doomed is what the last Trim drops.
	doomed loss
	// runStored says that the store has the present run, and forgotten counts the first runs that it no longer has.
	runStored bool
	forgotten int

	readable chan struct{}
}

type sealed struct {
	end   mark
	value []byte
}

// Open finds an output's backlog in the store.
func Open(s store.Reader, opts Options) (*Queue, error) {
	q := &Queue{
		Options: opts, store: s, readable: make(chan struct{}, 1),
		prefix: store.Outbox.Of(opts.Output), cursorKey: store.Cursors.Of(opts.Output),
	}
	stored, err := s.Get(q.cursorKey)
	if stored != nil {
		q.saved, err = parseCursor(stored)
	}
	if err != nil {
		return nil, err
	}
	all := store.Prefix(q.prefix)
	if q.head, _, err = firstChunk(s, all); err != nil {
		return nil, err
	}
	all.Reverse = true
	if _, q.committed, err = firstChunk(s, all); err != nil {
		return nil, err
	}
	q.cursor, q.tail = q.saved, q.committed
	next := q.tail
	next.seq = max(next.seq, q.cursor.through, q.cursor.reserved)
	if q.open = (chunk{start: next, end: next}); opts.Eager {
		q.cursor.reserved = next.seq + eagerSkip
		q.cursor.changes++
	}
	return q, q.beginRun(next.seq)
}

func firstChunk(s store.Reader, r store.Range) (start, end mark, err error) {
	_, value, err := store.First(s, r)
	if value == nil {
		return mark{}, mark{}, err
	}
	start, end, reader := openChunk(value)
	return start, end, reader.Err()
}

// Add appends a record, whose payload is given apart since it may need converting.
func (q *Queue) Add(rec *record.Record, payload []byte) {
	if q.open.add(rec, payload); len(q.open.body) >= chunkSize {
		q.Seal()
	}
}

// Last returns the Seq of the record that was added last.
func (q *Queue) Last() uint64 { return q.open.end.seq }

// Seal closes the open chunk, which lets an eager output read it.
func (q *Queue) Seal() {
	if len(q.open.body) == 0 {
		return
	}
	value := q.open.seal()
	q.open.start, q.open.body = q.open.end, q.open.body[:0]
	if cap(q.open.body) > 2*chunkSize {
		q.open.body = nil
	}
	q.mu.Lock()
	q.tail, q.sealed = q.open.end, append(q.sealed, sealed{q.open.end, value})
	q.mu.Unlock()
	if q.Eager {
		q.signal()
	}
}

// Cut appends the changes that store what was added since the last Cut.
func (q *Queue) Cut(changes []store.Change) []store.Change {
	q.Seal()
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, c := range q.sealed {
		changes = append(changes, store.Change{Key: chunkKey(q.prefix, c.end.seq), Value: c.value})
	}
	q.cut = len(q.sealed)
	return changes
}

// Stage is Cut for changes that are stored ahead of the commit that releases them. No Cut may be on its way.
func (q *Queue) Stage(changes []store.Change) []store.Change {
	changes = q.Cut(changes)
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.cut > 0 {
		q.staged, q.sealed, q.cut = new(q.tail), nil, 0
	}
	return changes
}

// Committed says that the store holds what Cut and Stage returned, and so releases it.
func (q *Queue) Committed() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.staged != nil {
		q.committed, q.staged = *q.staged, nil
		q.signal()
	}
	if q.cut > 0 {
		q.committed = q.sealed[q.cut-1].end
		q.sealed, q.cut = append([]sealed(nil), q.sealed[q.cut:]...), 0
		q.signal()
	}
}

func (q *Queue) signal() {
	select {
	case q.readable <- struct{}{}:
	default:
	}
}

// Readable receives when there may be more to Read.
func (q *Queue) Readable() <-chan struct{} { return q.readable }

// Read fills b with the next records to deliver after those that are on their way, or with none. They are of one run.
func (q *Queue) Read(b *Buffer, sent uint64) (err error) {
	b.reset()
	q.mu.Lock()
	after, committed := max(q.cursor.through, sent), q.committed.seq
	if after >= committed {
		defer q.mu.Unlock()
		for i := 0; q.Eager && q.staged == nil && i < len(q.sealed) && !b.full() && err == nil; i++ {
			if q.sealed[i].end.seq > after {
				err = b.add(q.sealed[i].value, after, q.runs.Of(q.sealed[i].end.seq))
			}
		}
		return err
	}
	q.mu.Unlock()
	r := store.Range{From: chunkKey(q.prefix, after+1), To: chunkKey(q.prefix, committed+1)}
	if failure := q.store.Scan(r, func(key, value []byte) bool {
		run := q.runs.Of(binary.BigEndian.Uint64(key[len(q.prefix):]))
		if len(b.Records) > 0 && run != b.Records[0].Run {
			return false
		}
		err = b.add(value, after, run)
		return err == nil && !b.full()
	}); failure != nil {
		return failure
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	// A store shows a commit before it returns, so records can be gone ahead of Trimmed.
	if after < q.doomed.through && (len(b.Records) == 0 || b.Records[0].Seq > q.doomed.through) {
		q.lose(q.doomed)
	}
	if err == nil && len(b.Records) == 0 && q.cursor.through <= after {
		return wire.ErrMalformed
	}
	return err
}

// A Backlog is a snapshot of a queue, up to its last Seal.
type Backlog struct {
	// Records are yet to be delivered. Bytes are held, which lasts until the trim after that.
	Records, Bytes int64
	// Through is the Seq of the last record that was delivered or dropped.
	Through uint64
	// Dropped counts those that were never delivered, and Lost those that the receiver took and then lost.
	Dropped, Lost int64
}

// Backlog describes what the queue holds.
func (q *Queue) Backlog() Backlog {
	q.mu.Lock()
	defer q.mu.Unlock()
	b := Backlog{Bytes: q.tail.bytes - q.head.bytes, Through: q.cursor.through, Dropped: q.dropped, Lost: q.lost}
	if q.cursor.through < q.tail.seq {
		// Either count alone can be too high: one by what isn't trimmed, the other by skipped numbers.
		b.Records = int64(min(uint64(q.tail.records-q.head.records), q.tail.seq-q.cursor.through))
	}
	return b
}
