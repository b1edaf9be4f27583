package engine

import (
	"maps"
	"slices"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// Version 2 adds floor and byKey after the watermark.
const watermarkVersion = 2

// An inputClock works out an input's watermark: the latest time in its slowest
// partition that isn't idle, less max_delay. It never goes back.
type inputClock struct {
	key       []byte
	delay     int64
	watermark int64
	changed   bool
	// latest is the latest time of a record, in any partition.
	latest int64
	// ceiling is the earliest time that may yet come from files with no max_delay, and otherwise EndOfTime.
	ceiling int64
	// floor is the last watermark that applied to all keys. No key's own watermark is lower.
	floor int64
	// shared is set if the watermark applies to all keys, and byKey if actors hold it back for each key, as by default.
	// With watermark = "per_key" neither is set. wasByKey is byKey as of the last run.
	shared, byKey, wasByKey bool

	partitions map[string]*partition
	slowest    *partition
	// These cache the last record's partition.
	lastSource    *record.Source
	lastPartition *partition
}

type partition struct {
	latest int64
	// heard is the wall clock since which it has been silent, though connected and caught up.
	heard int64
	idle  bool
}

func newInputClock(input string) inputClock {
	return inputClock{
		key: store.Watermarks.Of(input), partitions: map[string]*partition{},
		watermark: record.NoTime, latest: record.NoTime, floor: record.NoTime, ceiling: record.EndOfTime,
	}
}

func (c *inputClock) load(s store.Reader, input string) error {
	*c = newInputClock(input)
	stored, err := s.Get(c.key)
	if stored == nil {
		return err
	}
	if err := c.parse(stored); err != nil || stored[0] > 1 {
		return err
	}
	// In version 1 the watermark held for all keys, unless the input has one for each.
	perKey, _, err := store.First(s, store.Prefix(store.Keyed.Of(input)))
	if perKey == nil {
		c.floor = c.watermark
	}
	return err
}

func (c *inputClock) parse(stored []byte) error {
	r, version := wire.NewReaderUpTo(stored, watermarkVersion)
	if c.watermark = r.Int(); version > 1 {
		c.floor, c.wasByKey = r.Int(), r.Bool()
	}
	for r.More() {
		p := c.partition(r.Text())
		p.latest = r.Int()
		c.latest = max(c.latest, p.latest)
	}
	return r.Err()
}

// configure applies an input's options. final says that time ends with the input.
func (c *inputClock) configure(spec *pipeline.Input, final bool) {
	if !spec.Component.IsChannel() { // Its sender has taken the delay off.
		c.delay = int64(spec.MaxDelay)
	}
	if spec.AnyOrder {
		c.ceiling = record.NoTime
	}
	switch spec.Watermark {
	case pipeline.InputWatermark:
		c.shared = true
	case pipeline.AutoWatermark:
		// If no later run can add rows, the ceiling alone keeps every row from being late.
		c.shared = spec.AnyOrder && final && !c.wasByKey
		c.byKey = !c.shared
	}
	if c.shared {
		c.floor = c.watermark
	}
}

func (c *inputClock) cut(changes []store.Change) []store.Change {
	if !c.changed {
		return changes
	}
	if c.changed = false; c.shared {
		c.floor = c.watermark
	}
	value := wire.Bool(wire.Int(wire.Int([]byte{watermarkVersion}, c.watermark), c.floor), c.byKey)
	for _, name := range slices.Sorted(maps.Keys(c.partitions)) {
		value = wire.Int(wire.String(value, name), c.partitions[name].latest)
	}
	return append(changes, store.Change{Key: c.key, Value: value})
}

// current returns the watermark under the ceiling, which may be lower than where an earlier run left the watermark.
func (c *inputClock) current() int64 { return min(c.watermark, c.ceiling) }

// raiseCeiling raises the ceiling.
func (c *inputClock) raiseCeiling(ceiling int64) {
	if ceiling > c.ceiling {
		c.ceiling = ceiling
		c.followSlowest()
	}
}

func (c *inputClock) partition(name string) *partition {
	p := c.partitions[name]
	if p == nil {
		p = &partition{latest: record.NoTime, heard: record.NoTime}
		c.partitions[name], c.slowest = p, nil
	}
	return p
}

// observe takes in a record's time and returns the watermark.
func (c *inputClock) observe(rec *record.Record, now int64) int64 {
	if source := rec.Origin.Source; source != c.lastSource || c.lastPartition == nil {
		name := ""
		if source != nil {
			name = source.Partition
		}
		c.lastSource, c.lastPartition = source, c.partition(name)
	}
	c.latest = max(c.latest, rec.Time)
	return c.advance(c.lastPartition, rec.Time, now)
}

// advance takes in a time from a partition and returns the watermark.
func (c *inputClock) advance(p *partition, t, now int64) int64 {
	if p.heard = now; p.idle {
		p.idle, c.slowest = false, nil
	}
	if t <= p.latest {
		return c.current()
	}
	p.latest, c.changed = t, true
	switch {
	case len(c.partitions) == 1:
		c.raise(add(p.latest, -c.delay))
	case c.slowest == nil || c.slowest == p:
		c.followSlowest()
	}
	return c.current()
}

// followSlowest finds the slowest partition that isn't idle, if any, and raises the watermark to it.
func (c *inputClock) followSlowest() {
	c.slowest = nil
	for _, p := range c.partitions {
		if !p.idle && (c.slowest == nil || p.latest < c.slowest.latest) {
			c.slowest = p
		}
	}
	if c.slowest != nil {
		c.raise(add(c.slowest.latest, -c.delay))
	}
}

func (c *inputClock) raise(watermark int64) {
	if watermark = min(watermark, c.ceiling); watermark > c.watermark {
		c.watermark, c.changed = watermark, true
	}
}

// SetPartitions sets an input's partitions. One that has not been read yet holds the watermark back, and one that is
// gone no longer does.
func (e *Engine) SetPartitions(input int, names []string) {
	c := &e.inputs[input].clock
	maps.DeleteFunc(c.partitions, func(name string, _ *partition) bool { return !slices.Contains(names, name) })
	for _, name := range names {
		c.partition(name)
	}
	c.lastPartition, c.slowest = nil, nil
}

// watermark returns the watermark that holds for all of the input's keys.
func (in *input) watermark() int64 {
	switch {
	case in.ended:
		return record.EndOfTime
	case in.keys != nil:
		return record.NoTime
	}
	return in.clock.current()
}

// inputWatermark returns the least watermark among the node's inputs, leaving out except.
func (n *node) inputWatermark(except *input) int64 {
	least := record.EndOfTime
	for _, in := range n.upstream {
		if in != except {
			least = min(least, in.watermark())
		}
	}
	return least
}

// keyWatermark is inputWatermark for one key.
func (n *node) keyWatermark(key []byte, except *input) (int64, error) {
	least := record.EndOfTime
	for _, in := range n.upstream {
		watermark := in.watermark()
		switch {
		case in == except:
			continue
		case in.keys != nil && !in.ended:
			e, err := in.keys.get(key)
			if err != nil {
				return 0, err
			}
			watermark = perKeyClockOf(e).watermark
		}
		least = min(least, watermark)
	}
	return least, nil
}

// fedBy reports whether an input's records can reach the node.
func (n *node) fedBy(in *input) bool { return slices.Contains(n.upstream, in) }

// Awaited reports whether an actor or a channel waits for an input's watermark.
func (e *Engine) Awaited(input int) bool {
	in := e.inputs[input]
	waits := func(a *actor) bool { return a.fedBy(in) && (a.waits() || a.spec.StateTTL > 0) }
	sends := func(o *channelOutput) bool { return o != nil && o.every > 0 && o.node.fedBy(in) }
	return slices.ContainsFunc(e.actors, waits) || slices.ContainsFunc(e.channels, sends)
}

func (n *node) ended() bool {
	return !slices.ContainsFunc(n.upstream, func(in *input) bool { return !in.ended })
}

// inputEnd returns the time of the latest record of the node's inputs, once all of them have ended.
func (n *node) inputEnd() (latest int64, ended bool) {
	latest = record.NoTime
	for _, in := range n.upstream {
		latest = max(latest, in.clock.latest)
	}
	return latest, n.ended()
}

func (n *node) finished() bool {
	return !slices.ContainsFunc(n.upstream, func(in *input) bool { return !in.finished })
}
