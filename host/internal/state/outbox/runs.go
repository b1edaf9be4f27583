package outbox

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/state/store"
)

const (
	runVersion = 1
	// pastRuns is how many runs stay in the store once all of their records are delivered.
	pastRuns = 8
)

// A run is stored beside its output's cursor, under the Seq that it follows.
func runKey(cursorKey []byte, after uint64) []byte {
	return binary.BigEndian.AppendUint64(cursorKey, after)
}

func parseRun(rest, value []byte) (stream.Run, error) {
	if len(rest) != 8 {
		return stream.Run{}, wire.ErrMalformed
	}
	r := wire.NewReader(value, runVersion)
	return stream.Run{After: binary.BigEndian.Uint64(rest), ID: r.Text()}, r.Err()
}

// beginRun reads the earlier runs, and adds the present one. That takes the place of a last run with no records.
func (q *Queue) beginRun(after uint64) error {
	stored := store.Range{From: runKey(q.cursorKey, 0), To: runKey(q.cursorKey, after)}
	err := store.Each(q.store, stored, func(key, value []byte) error {
		run, err := parseRun(key[len(q.cursorKey):], value)
		q.runs = append(q.runs, run)
		return err
	})
	id := make([]byte, 8)
	rand.Read(id)
	q.runs = append(q.runs, stream.Run{ID: hex.EncodeToString(id), After: after})
	return err
}

// Runs says which run made each record. It does not change while the queue is open.
func (q *Queue) Runs() stream.Runs { return q.runs }

// trimRuns adds the changes that store the present run, no later than its first record can be read, and forget old
// ones.
func (q *Queue) trimRuns(t *Trim) {
	q.mu.Lock()
	defer q.mu.Unlock()
	t.runStored, t.forgotten = q.runStored || q.Eager || q.cut > 0 || q.staged != nil, q.forgotten
	if run := q.runs[len(q.runs)-1]; t.runStored && !q.runStored {
		value := wire.String([]byte{runVersion}, run.ID)
		t.Changes = append(t.Changes, store.Change{Key: runKey(q.cursorKey, run.After), Value: value})
	}
	for ; len(t.Changes) > 0 && t.forgotten < q.runs.Index(t.cursor.through)-pastRuns; t.forgotten++ {
		t.Changes = append(t.Changes, store.Change{Key: runKey(q.cursorKey, q.runs[t.forgotten].After)})
	}
}
