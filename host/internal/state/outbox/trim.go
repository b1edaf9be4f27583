package outbox

import (
	"bytes"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/state/store"
)

const cursorVersion = 1

// maxTrim bounds the chunks that one commit removes.
const maxTrim = 1 << 14

// A cursor says how far an output has got.
type cursor struct {
	through uint64
	// reserved is the highest Seq that an eager output may have sent.
	reserved uint64
	position []byte
	// changes counts, in memory only, so that two cursors can be told apart.
	changes uint64
}

func (c cursor) encode() []byte {
	return wire.Bytes(wire.Uint(wire.Uint([]byte{cursorVersion}, c.through), c.reserved), c.position)
}

func parseCursor(value []byte) (cursor, error) {
	r := wire.NewReader(value, cursorVersion)
	return cursor{through: r.Uint(), reserved: r.Uint(), position: r.Bytes()}, r.Err()
}

// Position returns the output's last position.
func (q *Queue) Position() []byte {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.cursor.position
}

// Delivered notes an output's progress. A record that it refused, in its stored form,
// becomes a dead letter in the commit that takes it out of the outbox.
func (q *Queue) Delivered(p stream.Progress, refused []byte) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if p.Through > q.cursor.through {
		q.cursor.through = p.Through
		q.cursor.changes++
	}
	if p.Position != nil && !bytes.Equal(p.Position, q.cursor.position) {
		q.cursor.position = bytes.Clone(p.Position)
		q.cursor.changes++
	}
	if q.lost += p.Lost; refused != nil {
		q.refused = append(q.refused, refused)
	}
}

// Ahead reports whether an output that claims to have got through a Seq knows of records that the store doesn't.
func (q *Queue) Ahead(through uint64) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return through > max(q.tail.seq, q.cursor.through, q.cursor.reserved)
}

// A Trim is the part of a commit that takes records out of one queue.
type Trim struct {
	Changes []store.Change
	Refused [][]byte
	// Dropped counts the records that it takes out undelivered.
	Dropped int64
	// More says that it had to leave some for the next.
	More bool

	head      mark
	cursor    cursor
	runStored bool
	forgotten int
}

// Trim works out what can leave the store now. Nothing changes until Trimmed.
func (q *Queue) Trim() (Trim, error) {
	q.mu.Lock()
	t := Trim{head: q.head, cursor: q.cursor, Refused: q.refused}
	committed, tail, changed := q.committed, q.tail, q.cursor.changes != q.saved.changes
	q.mu.Unlock()

	over := func() bool { return q.DropOldest && tail.bytes-t.head.bytes > q.Limit }
	// pass moves the head to a mark, and drops what is undelivered before it.
	pass := func(m mark) {
		if m.seq > t.cursor.through {
			t.Dropped += int64(min(m.seq-t.cursor.through, uint64(m.records-t.head.records)))
			t.cursor.through = m.seq
		}
		t.head = m
	}
	var err error
	if t.head.records < committed.records && (t.head.seq < t.cursor.through || over()) {
		// Chunks can be gone already, if a commit that reported a failure was stored all the same.
		rest := committed
		r := store.Range{From: chunkKey(q.prefix, t.head.seq+1), To: chunkKey(q.prefix, committed.seq+1)}
		if failure := q.store.Scan(r, func(key, value []byte) bool {
			start, end, reader := openChunk(value)
			t.More = len(t.Changes) == maxTrim
			if err = reader.Err(); err != nil || t.More || end.seq > t.cursor.through && !over() {
				rest = start
				return false
			}
			pass(end)
			t.Changes = append(t.Changes, store.Change{Key: bytes.Clone(key)})
			return true
		}); failure != nil {
			return t, failure
		}
		if rest.records > t.head.records {
			pass(rest)
		}
	}
	if t.Dropped > 0 {
		q.mu.Lock()
		q.doomed = t.loss()
		q.mu.Unlock()
	}
	if changed || len(t.Changes) > 0 {
		t.Changes = append(t.Changes, store.Change{Key: q.cursorKey, Value: t.cursor.encode()})
	}
	q.trimRuns(&t)
	return t, err
}

// Trimmed says that a Trim is committed.
func (q *Queue) Trimmed(t Trim) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.head, q.saved, q.refused = t.head, t.cursor, q.refused[len(t.Refused):]
	q.runStored, q.forgotten = t.runStored, t.forgotten
	q.lose(t.loss())
}

// A loss is some undelivered records that end at a Seq.
type loss struct {
	through uint64
	records int64
}

func (t Trim) loss() loss { return loss{t.cursor.through, t.Dropped} }

// lose moves the cursor past a loss, and counts what the output has not delivered meanwhile. The caller holds mu.
func (q *Queue) lose(l loss) {
	if l.through > q.cursor.through {
		q.dropped += min(l.records, int64(l.through-q.cursor.through))
		q.cursor.through = l.through
	}
}

// Untrimmed reports whether the store lags behind the output's progress.
func (q *Queue) Untrimmed() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.cursor.changes != q.saved.changes
}

// Overdue reports whether the last commit stored records that are no longer needed:
// an eager output has delivered them already, or they take the backlog past its limit.
func (q *Queue) Overdue() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.head.records < q.committed.records &&
		(q.committed.seq <= q.saved.through || q.DropOldest && q.tail.bytes-q.head.bytes > q.Limit)
}
