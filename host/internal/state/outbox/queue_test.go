package outbox

import (
	"testing"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
)

// A store shows a commit to its readers while it is still syncing it, so an output
// can find its next records gone before the queue is told of the trim.
func TestReadWhileTheOldestAreDropped(t *testing.T) {
	for _, c := range []struct {
		name    string
		limit   int64
		dropped int64
	}{{"some of them", 2500, 2}, {"all of them", 1500, 3}} {
		t.Run(c.name, func(t *testing.T) {
			s := store.NewMemory()
			q, err := Open(s, Options{Output: "out", Limit: c.limit, DropOldest: true})
			must.OK(t, err)
			add := func() []store.Change {
				q.Add(&record.Record{}, make([]byte, 1000))
				return q.Cut(nil)
			}
			var b Buffer
			var sent []uint64
			deliver := func() {
				must.OK(t, q.Read(&b, 0))
				for _, out := range b.Records {
					sent = append(sent, out.Seq)
					q.Delivered(stream.Progress{Through: out.Seq}, nil)
				}
			}
			for range 3 {
				must.OK(t, s.Commit(add()))
				q.Committed()
			}

			changes := add()
			trim, err := q.Trim()
			must.OK(t, err)
			must.OK(t, s.Commit(append(changes, trim.Changes...)))
			deliver()
			q.Committed()
			q.Trimmed(trim)
			deliver()

			if got := q.Backlog(); got.Dropped != c.dropped || got.Records != 0 || int64(len(sent)) != 4-c.dropped {
				t.Errorf("sent %v and left %+v; want %d of 4 dropped and the rest sent", sent, got, c.dropped)
			}
		})
	}
}
