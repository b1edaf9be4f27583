package actortest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/brume-edge/brume/sdk/go/actor"
	"github.com/brume-edge/brume/sdk/go/internal/abi"
)

// call runs one batch: the keys of the records, and any other whose timers are due.
func (h *Harness) call(records []Record, ending bool) error {
	b, err := h.newBatch(records)
	if err != nil {
		return err
	}
	due := func(t actor.Timer) bool {
		return ending || t.Clock == actor.EventClock && t.Time <= h.watermark ||
			t.Clock == actor.WallClock && t.Time <= h.now
	}
	var woken []string
	for key, k := range h.keys {
		if slices.ContainsFunc(k.timers, due) {
			woken = append(woken, key)
		}
	}
	slices.Sort(woken)
	for _, key := range woken {
		b.include(key)
	}

	if err := b.run(ending); err != nil {
		return err
	}
	for _, k := range b.states {
		if ending {
			k.timers = nil
		}
		h.store(k)
	}
	return nil
}

func (h *Harness) store(k *keyState) {
	k.version = h.description.StateVersion
	if h.keys[k.key] = k; k.empty() {
		delete(h.keys, k.key)
	}
}

func (b *batch) run(ending bool) error {
	b.host.keys, b.host.collections = b.states, b.description.Collections
	message := b.encode(ending)
	reply, err := b.runner.Process(message)
	if err != nil {
		return err
	}
	// A real host reuses the message. Clear it to expose anything that still points into it.
	clear(message)
	return b.apply(reply)
}

// A batch is one call, laid out as in sdk/abi.md.
type batch struct {
	*Harness
	records    []Record
	watermarks []actor.Time
	states     []*keyState
	indexes    map[string]int
	// flags are those that the header has unless the input has ended.
	flags int

	// head holds the header, keys and records, and tail, which starts at tailStart, what they point to.
	head, tail []byte
	tailStart  int
}

// newBatch moves the watermark past records, and includes their keys.
func (h *Harness) newBatch(records []Record) (*batch, error) {
	b := &batch{Harness: h, records: records, indexes: map[string]int{}}
	for _, r := range records {
		if r.Source != "" && !slices.Contains(h.sources, r.Source) {
			return nil, fmt.Errorf("a record comes from %q, but the sources are %q", r.Source, h.sources)
		}
		h.watermark, h.latest = max(h.watermark, r.Time.Add(-h.MaxDelay)), max(h.latest, r.Time)
		b.watermarks = append(b.watermarks, h.watermark)
		b.include(r.Key)
	}
	return b, nil
}

func (b *batch) include(key string) {
	if _, ok := b.indexes[key]; ok {
		return
	}
	b.indexes[key] = len(b.states)
	b.states = append(b.states, cmp.Or(b.keys[key], b.newKey(key)))
}

func (h *Harness) newKey(key string) *keyState {
	return &keyState{
		key: key, version: h.description.StateVersion, values: map[string][]byte{}, collections: map[string][]entry{},
	}
}

func (b *batch) pair(x, y int) {
	b.head = le.AppendUint32(le.AppendUint32(b.head, uint32(x)), uint32(y))
}
func (b *batch) time(t actor.Time) { b.head = le.AppendUint64(b.head, uint64(t)) }
func (b *batch) span(data []byte)  { b.pair(b.place(data), len(data)) }

// place adds data to the tail, at a multiple of 8, and returns its offset.
func (b *batch) place(data []byte) int {
	offset := b.tailStart + len(b.tail)
	b.tail = append(append(b.tail, data...), make([]byte, -len(data)&7)...)
	return offset
}

func (b *batch) encode(ending bool) []byte {
	const keySize, recordSize = 32, 48
	headerSize, flags := 32, b.flags
	if ending {
		headerSize, flags = 40, abi.FlagEnding|abi.FlagInputEnd
	}
	d := &b.description
	recordsStart := headerSize + len(b.states)*(keySize+8*len(d.Values))
	b.tailStart = recordsStart + len(b.records)*(recordSize+16*len(d.Fields))

	b.pair(headerSize, len(b.states))
	b.pair(recordsStart, len(b.records))
	b.time(b.now)
	if b.pair(0, flags); ending {
		b.time(b.latest)
	}
	for _, k := range b.states {
		b.encodeKey(k)
	}
	for i, r := range b.records {
		b.encodeRecord(r, b.watermarks[i])
	}
	return append(b.head, b.tail...)
}

func (b *batch) encodeKey(k *keyState) {
	var timers []byte
	for _, t := range k.timers {
		timers = le.AppendUint32(le.AppendUint32(le.AppendUint64(timers, uint64(t.Time)), t.ID), uint32(t.Clock))
	}
	b.span([]byte(k.key))
	b.pair(b.place(timers), len(k.timers))
	if b.flags == abi.FlagMerge {
		b.time(b.watermarks[0])
	} else {
		b.time(b.watermark)
	}
	b.pair(int(k.version), 0)
	for _, name := range b.description.Values {
		b.span(k.values[name])
	}
}

func (b *batch) encodeRecord(r Record, watermark actor.Time) {
	b.pair(b.indexes[r.Key], max(0, slices.Index(b.sources, r.Source)))
	b.time(r.Time)
	b.time(watermark)
	b.time(b.now)
	if b.description.Payload && !r.Tombstone {
		b.span([]byte(r.Payload))
	} else {
		b.pair(0, 0)
	}
	var meta []byte
	if b.description.Metadata && len(r.Meta) > 0 {
		meta = le.AppendUint32(meta, uint32(len(r.Meta)))
		for _, name := range slices.Sorted(maps.Keys(r.Meta)) {
			meta = appendStr(appendStr(append(meta, 0), name), r.Meta[name])
		}
	}
	b.span(meta)
	for i, name := range b.description.Fields {
		field := extract(r, name, slices.Contains(b.description.Identifiers, i))
		if field.kind >= actor.KindString {
			field.bits = uint64(b.place([]byte(field.text)))
		}
		b.pair(int(field.kind), len(field.text))
		b.head = le.AppendUint64(b.head, field.bits)
	}
}
