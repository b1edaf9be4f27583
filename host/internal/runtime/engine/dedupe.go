package engine

import (
	"fmt"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/decode"
	"github.com/brume-edge/brume/host/internal/state/store"
)

const dedupeVersion = 1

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
	// byTime is set if a repeat must also have an event time within life of the first record's.
	byTime bool

	// age is the clock that ids age by, and latest the event time that last moved it.
	age, latest int64
	changed     bool
	// purged is set once the dedupe option has been removed and all of its ids are deleted.
	purged bool

	// problems says, for each record of the batch, why it has no usable id.
	problems []error
	copies   slab
	buf      []byte
}

// newDedupe returns nil for an input that neither has the option nor has had it.
func newDedupe(in *input) (*dedupe, error) {
	d := &dedupe{
		draft: in.engine.draft, ids: store.SeenIDs.Of(in.name), order: store.SeenOrder.Of(in.name),
		known: seenIDs{store: in.engine.cache.store, open: map[string][]byte{}},
		life:  int64(in.spec.DedupeFor), byTime: in.spec.Time != "", latest: record.NoTime,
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
		d.known.set(d.ids, d.encode(d.latest))
	}
	return d.known.cut(changes)
}

func (d *dedupe) encode(t int64) []byte {
	d.buf = Seen{d.age, t}.append(d.buf[:0])
	return d.copies.copy(d.buf)
}

// prepare looks up the ids of a batch, all at once.
func (d *dedupe) prepare(batch *record.Batch) error {
	d.known.keys, d.problems = emptied(d.known.keys), emptied(d.problems)
	for i := range batch.Records {
		var problem error
		d.buf = store.AppendScoped(append(d.buf[:0], d.ids...), batch.Records[i].Key)
		if key, err := decode.AppendID(d.buf, d.field, batch.Row(i)[d.column:][:1]); err != nil {
			problem = fmt.Errorf("dedupe: %w", err)
		} else {
			d.buf = key
		}
		d.known.keys, d.problems = append(d.known.keys, d.copies.copy(d.buf)), append(d.problems, problem)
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
	key := d.known.keys[i]
	if stored := d.known.get(i); stored != nil {
		first, err := ParseSeen(stored)
		near := !d.byTime || t < add(first.Time, d.life) && t > add(first.Time, -d.life)
		if err != nil || d.age-first.Age < d.life && near {
			return true, err
		}
		d.draft.Flip(nil, d.orderKey(first.Age, key), nil)
	}
	d.known.set(key, d.encode(t))
	d.draft.Flip(d.order, d.orderKey(d.age, key), indexed)
	return false, nil
}

func (d *dedupe) orderKey(age int64, key []byte) []byte {
	d.buf = append(store.AppendTime(append(d.buf[:0], d.order...), age), key[len(d.ids):]...)
	return d.copies.copy(d.buf)
}

// forget deletes the ids that are too old. limit bounds how many it reads from the store.
func (d *dedupe) forget(limit int) error {
	if d.age < d.life {
		return nil
	}
	return d.remove(store.AppendTime(d.order, d.age-d.life+1), limit)
}

// purgeStep is the least number of ids that a step deletes after the dedupe option has been removed.
const purgeStep = 1024

// purge deletes up to limit ids of any age, and once none is left, the clock that they age by.
func (d *dedupe) purge(limit int) error {
	if d.purged {
		return nil
	}
	if err := d.remove(store.Prefix(d.order).To, max(limit, purgeStep)); err != nil {
		return err
	}
	first, err := d.draft.First(d.order, nil)
	if d.purged = first.Key == nil; d.purged {
		d.known.set(d.ids, nil)
	}
	return err
}

// remove deletes the ids that sort before a key in the space SeenOrder.
func (d *dedupe) remove(before []byte, limit int) error {
	old, err := d.draft.Take(d.order, before, limit)
	for _, c := range old {
		_, id, ok := store.CutTime(c.Key[len(d.order):])
		if !ok {
			return wire.ErrMalformed
		}
		d.buf = append(append(d.buf[:0], d.ids...), id...)
		d.known.set(d.buf, nil)
	}
	return err
}
