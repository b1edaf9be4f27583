package engine

import (
	"fmt"
	"hash/maphash"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/decode"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// Version 1 has the same entries, and also an index of them in the space SeenOrder.
const dedupeVersion = 2

// A gap in event time ages the ids by at most 1/dedupeGapShare of dedupe_for. So messages that a broker sends again
// after a long power cut are still recognised.
const dedupeGapShare = 4

// dedupe remembers the ids of an input's records. They live in the store, so memory stays bounded.
type dedupe struct {
	draft      *store.Draft
	ids, order []byte
	known      seenIDs
	field      []string
	column     int
	life       int64
	// cache is the pipeline's option.
	cache int64
	// byTime is set if a repeat must also have an event time within life of the first record's.
	byTime bool

	// age is the clock that ids age by, and latest the event time that last moved it.
	age, latest int64
	changed     bool
	// purged is set once the dedupe option has been removed and all of its ids are deleted.
	purged bool
	// orderDropped is set once the space SeenOrder is empty.
	orderDropped bool
	// swept is the key at which the sweep goes on, and earned how many ids it may visit.
	swept  []byte
	earned int

	// problems says, for each record of the batch, why it has no usable id.
	problems []error
	copies   slab
	buf      []byte
}

// newDedupe returns nil for an input that neither has the option nor has had it.
func newDedupe(in *input) (*dedupe, error) {
	d := &dedupe{
		draft: in.engine.draft, ids: store.SeenIDs.Of(in.name), order: store.SeenOrder.Of(in.name),
		known: seenIDs{store: in.engine.cache.store, seed: maphash.MakeSeed()}, cache: in.engine.cache.budget,
		life: int64(in.spec.DedupeFor), byTime: in.spec.Time != "", latest: record.NoTime,
	}
	stored, err := d.known.store.Get(d.ids)
	if in.spec.Dedupe != "" {
		d.field = []string{in.spec.Dedupe}
		columns, _ := in.extract(d.field)
		d.column = columns[0]
	} else if stored == nil {
		return nil, err
	}
	if stored == nil {
		return d, err
	}
	clock, err := ParseSeen(stored)
	d.age, d.latest = clock.Age, clock.Time
	return d, err
}

func (d *dedupe) cut(changes []store.Change) []store.Change {
	if d.changed {
		d.changed = false
		d.known.set(new(d.known.id(d.ids)), d.encode(d.latest))
	}
	return d.known.cut(changes)
}

func (d *dedupe) encode(t int64) []byte {
	d.buf = Seen{d.age, t}.append(d.buf[:0])
	return d.copies.copy(d.buf)
}

// prepare looks up the ids of a batch, all at once.
func (d *dedupe) prepare(batch *record.Batch) error {
	d.known.batch, d.problems = emptied(d.known.batch), emptied(d.problems)
	for i := range batch.Records {
		var problem error
		d.buf = store.AppendScoped(append(d.buf[:0], d.ids...), batch.Records[i].Key)
		if key, err := decode.AppendID(d.buf, d.field, batch.Row(i)[d.column:][:1]); err != nil {
			problem = fmt.Errorf("dedupe: %w", err)
		} else {
			d.buf = key
		}
		d.known.batch, d.problems = append(d.known.batch, d.known.id(d.buf)), append(d.problems, problem)
	}
	return d.known.fetch()
}

// seen reports whether record i of the batch, which has the time t, is a repeat, and remembers it if not.
func (d *dedupe) seen(i int, t int64) (bool, error) {
	if t > d.latest {
		if d.latest != record.NoTime {
			d.age += int64(min(uint64(t-d.latest), uint64(d.life/dedupeGapShare)))
		}
		d.latest, d.changed = t, true
	}
	id := &d.known.batch[i]
	if stored := d.known.get(id); stored != nil {
		first, err := ParseSeen(stored)
		near := !d.byTime || t < add(first.Time, d.life) && t > add(first.Time, -d.life)
		if err != nil || d.age-first.Age < d.life && near {
			return true, err
		}
	}
	d.known.set(id, d.encode(t))
	return false, nil
}
