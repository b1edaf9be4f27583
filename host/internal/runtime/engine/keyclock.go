package engine

import (
	"cmp"
	"hash/crc32"
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// This file implements the default watermark. An input's watermark follows its fastest device. An actor that waits for
// event time holds that back for each key, to the slowest device that sends the key's records. Doing this at the actor
// makes it work after rekeying, and through channels and repartition topics.

const (
	// maxSkew is how far a device's clock may be behind the others' and still be waited for.
	maxSkew = int64(24 * time.Hour)
	// deviceGone is the silence after which a key stops following a device, if it has others.
	deviceGone = int64(5 * time.Minute)
)

// adopted is the Device of a clock that was made for a key stored under another watermark option, until a record comes.
const adopted = 0

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// device returns the record.Record's Device for one of the node's keys. The value is stored, so the hash must not
// change. It is odd, so it never equals adopted.
func (n *node) device(key []byte) uint32 { return crc32.Update(n.nameSum, castagnoli, key) | 1 }

// observe updates a clock with a record, and returns the clock's watermark. The record raises that to at most limit.
func (a *actor) observe(c *store.KeyClock, rec *record.Record, limit int64) int64 {
	device, reached := rec.Device|1, add(rec.Time, -a.maxDelay)
	follow := func() { c.Device, c.Reached, c.Heard, c.Silent = device, reached, a.step.now, 0 }
	switch {
	case *c == store.KeyClock{}:
		c.Watermark, c.First = record.NoTime, rec.Time
		follow()
	case a.replay != nil: // A dead letter says nothing of its device's present time.
	case c.Device == adopted:
		follow()
	case c.Device == device:
		c.Grace = max(c.Grace-between(c.Reached, reached), 0)
		reached = max(reached, c.Reached)
		follow()
	case reached < c.Reached && reached > add(c.Reached, -maxSkew): // This device is slower.
		if follow(); c.Watermark < c.First { // Nothing has closed yet, so the key can still begin earlier.
			c.Watermark, c.First = record.NoTime, min(c.First, rec.Time)
		}
	case reached > add(c.Reached, maxSkew), reached >= c.Reached && a.gone(c):
		// All devices may have been off, as over a weekend, so give slower ones time to come back.
		c.Grace = a.keyIdleAfter
		follow()
	}
	if c.Watermark = max(c.Watermark, a.floor); c.Grace == 0 {
		c.Watermark = max(c.Watermark, min(c.Reached, limit))
	}
	return c.Watermark
}

// gone reports whether the device that a clock follows has been silent for deviceGone, not counting outages. Unlike the
// silence that closes windows, this counts while an input has a backlog, as a busy one may always have.
func (a *actor) gone(c *store.KeyClock) bool {
	since, left := c.Heard, deviceGone-c.Silent
	if between(since, a.step.now) <= left {
		return false
	}
	for _, in := range a.upstream {
		if !in.spec.Component.ReadsFiles() { // For files, the time between runs counts as silence.
			since = max(since, cmp.Or(in.uptime.since, a.step.now))
		}
	}
	return between(since, a.step.now) > left
}

// observeKeys gives each of the step's items the watermark of its key.
func (a *actor) observeKeys() {
	for i := range a.items {
		it := &a.items[i]
		e := it.entry
		if int(e.slot) >= len(a.observed) || a.observed[e.slot].entry != e {
			a.table.read(e, &a.table.scratch)
			e.slot, a.observed = uint32(len(a.observed)), append(a.observed, observed{e, a.table.scratch.Clock})
		}
		limit := min(it.Watermark, a.ancestors.outputHoldAt(it.Seq))
		it.Watermark = a.observe(&a.observed[e.slot].clock, it.Record.Record, limit)
	}
	for _, o := range a.observed {
		o.clock.Due = cmp.Or(o.clock.Due, forgetAt(&o.clock))
		a.setClock(o.entry, o.clock)
	}
}

// observed is a key's clock, unpacked for a step.
type observed struct {
	entry *entry
	clock store.KeyClock
}

func (a *actor) setClock(e *entry, c store.KeyClock) {
	a.table.edit(e, func(s *store.KeyState) { s.Clock = c })
}

// raise brings each key's watermark up to what target returns for it, and fires the timers that are then due.
func (a *actor) raise(entries []*entry, target func(*store.KeyState) int64) error {
	var wakes []wake
	for _, e := range entries {
		var until int64
		a.table.edit(e, func(s *store.KeyState) {
			if until = target(s); s.Clocked() {
				s.Clock.Watermark = max(s.Clock.Watermark, until)
			}
		})
		if a.table.due(e, record.EventClock, until) || a.table.due(e, expiryClock, until) {
			wakes = append(wakes, wake{entry: e, until: until})
		}
	}
	if err := a.dispatch(job{wakes: wakes}); err != nil {
		return err
	}
	for _, w := range wakes {
		if err := a.expireAt(w.entry, w.until); err != nil {
			return err
		}
	}
	return nil
}

// fireKeyClocks fires the timers that fall due without a record, because a file's ceiling rose or a key is silent.
func (a *actor) fireKeyClocks() error {
	if !a.fedBy(a.step.input) {
		return nil
	}
	if level := min(a.inputWatermark(nil), a.ancestors.outputHold()); a.step.releases {
		err := a.table.eachDue(record.EventClock, level, func(entries []*entry) error {
			return a.raise(entries, func(s *store.KeyState) int64 {
				if !s.Clocked() {
					return level
				}
				return min(s.Clock.Reached, level)
			})
		})
		if err != nil {
			return err
		}
	}
	if !a.step.measuresSilence {
		return nil
	}
	quiet, ok := a.silence()
	if !ok {
		return nil
	}
	// If no record has come and the limit blocks every key, a check would only rewrite the clocks.
	first := min(a.table.timers[record.EventClock].next(), a.table.timers[expiryClock].next())
	if a.stats.In == a.inAtCheck && quiet.limit < first && first != record.EndOfTime {
		return nil
	}
	a.inAtCheck = a.stats.In
	return a.table.eachDue(silenceClock, a.step.now, func(entries []*entry) error {
		for len(entries) > 0 { // Each check advances a key only to its next timer.
			if err := a.raise(entries, quiet.check); err != nil {
				return err
			}
			entries = slices.DeleteFunc(entries, func(e *entry) bool {
				return !a.table.due(e, silenceClock, a.step.now)
			})
		}
		return nil
	})
}

// dropKeyClocks deletes the clocks left by an earlier watermark option, each when its next check is due.
func (a *actor) dropKeyClocks() error {
	return a.table.eachDue(silenceClock, a.step.now, func(entries []*entry) error {
		for _, e := range entries {
			a.setClock(e, store.KeyClock{})
		}
		return nil
	})
}

// adoptKeys gives a clock to each key whose timers were set under another watermark option, so that its silence counts.
func (a *actor) adoptKeys() error {
	return a.table.eachDue(record.EventClock, record.EndOfTime, func(entries []*entry) error {
		for _, e := range entries {
			watermark, err := a.formerWatermark(e.key())
			if err != nil {
				return err
			}
			a.table.edit(e, func(s *store.KeyState) {
				if !s.Clocked() {
					s.Clock = a.adoptedClock(watermark, firstAwaitedIn(s))
				}
			})
		}
		return nil
	})
}

// adoptedClock returns a clock for a key that had this watermark, and whose first timer is at awaited.
func (a *actor) adoptedClock(watermark, awaited int64) store.KeyClock {
	reached := watermark
	if reached == record.NoTime { // An input has had no record, but silence needs a time to count from.
		for _, in := range a.upstream {
			reached = max(reached, in.clock.watermark)
		}
		if reached == record.NoTime || reached > awaited {
			reached = awaited
		}
	}
	return store.KeyClock{
		Watermark: watermark, First: watermark, Device: adopted, Reached: reached, Heard: a.step.now, Due: a.step.now,
	}
}

// formerWatermark returns the watermark that a key had with watermark = "input" or "per_key".
func (a *actor) formerWatermark(key []byte) (int64, error) {
	least := record.EndOfTime
	for _, in := range a.upstream {
		watermark := in.clock.floor
		stored, err := a.engine.cache.store.Get(store.AppendKeyedKey(store.Keyed.Of(in.name), key))
		if err != nil {
			return 0, err
		} else if stored != nil {
			watermark = parsePerKeyClock(stored[max(len(stored)-perKeyClockSize, 0):]).watermark
		}
		least = min(least, watermark)
	}
	return least, nil
}
