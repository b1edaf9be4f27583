package outbox

import (
	"os"
	"slices"
	"testing"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
)

// start opens a queue as a new run does, and commits some records.
func start(t *testing.T, s store.Store, records int) *Queue {
	q, err := Open(s, Options{Output: "out"})
	must.OK(t, err)
	for range records {
		q.Add(&record.Record{}, []byte("1"))
	}
	commit(t, s, q)
	return q
}

func commit(t *testing.T, s store.Store, q *Queue) {
	changes := q.Cut(nil)
	trim, err := q.Trim()
	must.OK(t, err)
	must.OK(t, s.Commit(append(changes, trim.Changes...)))
	q.Committed()
	q.Trimmed(trim)
}

func TestRecordsKeepTheRunThatMadeThem(t *testing.T) {
	s := store.NewMemory()
	var made []string
	for range 3 * pastRuns {
		runs := start(t, s, 2).Runs()
		made = append(made, runs[len(runs)-1].ID)
		start(t, s, 0)
	}
	q := start(t, s, 0)
	var b Buffer
	for i, run := range made {
		must.OK(t, q.Read(&b, 0))
		if len(b.Records) != 2 || b.Records[0].Run != run || b.Records[1].Run != run || slices.Index(made, run) != i {
			t.Fatalf("run %d of %v was read as %+v", i, made, b.Records)
		}
		q.Delivered(stream.Progress{Through: b.Records[1].Seq}, nil)
		commit(t, s, q)
	}
	// The last one delivered and the new one stay as well.
	if runs := start(t, s, 0).Runs(); len(runs) != pastRuns+2 {
		t.Errorf("the store keeps the runs %v", runs)
	}
}

func TestStoredRunOpens(t *testing.T) {
	value, err := os.ReadFile("testdata/run-v1")
	must.OK(t, err)
	run, err := parseRun([]byte{0, 0, 0, 0, 0, 0, 1, 2}, value)
	if must.OK(t, err); run != (stream.Run{ID: "0123456789abcdef", After: 258}) {
		t.Errorf("got %+v", run)
	}
}
