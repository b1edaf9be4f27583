package outbox

import (
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// EachWaiting visits an output's backlog in order. A record is valid only during its visit.
func EachWaiting(s store.Reader, output string, visit func(*record.Record) error) error {
	q, err := Open(s, Options{Output: output})
	if err != nil {
		return err
	}
	var b Buffer
	return store.Each(s, store.Prefix(q.prefix), func(_, value []byte) error {
		b.reset()
		err := b.add(value, q.cursor.through, "")
		for i := 0; i < len(b.Records) && err == nil; i++ {
			out := &b.Records[i]
			err = visit(&record.Record{Time: out.Time, Key: out.Key, Payload: out.Payload, Meta: out.Meta})
		}
		return err
	})
}

// A Filler makes the backlog of an output that has a new identity, and so counts from 1.
type Filler struct {
	Output string
	// Put takes each entry.
	Put  func(key, value []byte) error
	open chunk
}

// Add appends a record. Flush must follow the last.
func (f *Filler) Add(rec *record.Record) error {
	if f.open.add(rec, rec.Payload); len(f.open.body) < chunkSize {
		return nil
	}
	return f.Flush()
}

// Flush puts what has been added.
func (f *Filler) Flush() error {
	if len(f.open.body) == 0 {
		return nil
	}
	value := f.open.seal()
	f.open.start, f.open.body = f.open.end, f.open.body[:0]
	return f.Put(chunkKey(store.Outbox.Of(f.Output), f.open.end.seq), value)
}
