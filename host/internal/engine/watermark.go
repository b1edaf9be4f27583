package engine

import (
	"maps"
	"slices"

	"github.com/brume-edge/brume/host/internal/pipeline"
	"github.com/brume-edge/brume/host/internal/record"
	"github.com/brume-edge/brume/host/internal/store"
	"github.com/brume-edge/brume/host/internal/wire"
)

const watermarkVersion = 1

// An inputClock works out an input's watermark: the latest time in its slowest
// partition that isn't idle, less max_delay. It never goes back.
type inputClock struct {
	key       []byte
	delay     int64
	watermark int64
	changed   bool

	partitions map[string]*partition
	slowest    *partition
	// source and current spare a lookup for each record.
	source  *record.Source
	current *partition
}

type partition struct {
	latest int64
	// heard is the wall clock since which it has been silent, though connected and caught up.
	heard int64
	idle  bool
}

func (c *inputClock) load(s store.Reader, spec *pipeline.Input) error {
	*c = inputClock{key: store.Watermarks.Of(spec.Name), delay: int64(spec.MaxDelay), watermark: record.NoTime, partitions: map[string]*partition{}}
	stored, err := s.Get(c.key)
	if stored == nil {
		return err
	}
	r := wire.NewReader(stored, watermarkVersion)
	for c.watermark = r.Int(); r.More(); {
		c.partition(r.Text()).latest = r.Int()
	}
	return r.Err()
}

func (c *inputClock) cut(changes []store.Change) []store.Change {
	if !c.changed {
		return changes
	}
	c.changed = false
	value := wire.Int([]byte{watermarkVersion}, c.watermark)
	for _, name := range slices.Sorted(maps.Keys(c.partitions)) {
		value = wire.Int(wire.String(value, name), c.partitions[name].latest)
	}
	return append(changes, store.Change{Key: c.key, Value: value})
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
	if source := rec.Origin.Source; source != c.source || c.current == nil {
		name := ""
		if source != nil {
			name = source.Partition
		}
		c.source, c.current = source, c.partition(name)
	}
	return c.advance(c.current, rec.Time, now)
}

// advance takes in a time from a partition and returns the watermark.
func (c *inputClock) advance(p *partition, t, now int64) int64 {
	if p.heard = now; p.idle {
		p.idle, c.slowest = false, nil
	}
	if t <= p.latest {
		return c.watermark
	}
	p.latest, c.changed = t, true
	switch {
	case len(c.partitions) == 1:
		c.watermark = max(c.watermark, add(p.latest, -c.delay))
	case c.slowest == nil || c.slowest == p:
		c.settle()
	}
	return c.watermark
}

// settle finds the slowest partition that isn't idle, if any, and raises the watermark to it.
func (c *inputClock) settle() {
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
	if watermark > c.watermark {
		c.watermark, c.changed = watermark, true
	}
}

// SetPartitions says which partitions an input has, so that one which is yet to be
// read holds the watermark back, and one that is gone does not.
func (e *Engine) SetPartitions(input int, names []string) {
	c := &e.inputs[input].clock
	maps.DeleteFunc(c.partitions, func(name string, _ *partition) bool { return !slices.Contains(names, name) })
	for _, name := range names {
		c.partition(name)
	}
	c.current, c.slowest = nil, nil
}

// watermark returns the watermark that holds for all of the input's keys.
func (in *input) watermark() int64 {
	switch {
	case in.ended:
		return record.EndOfTime
	case in.keys != nil:
		return record.NoTime
	}
	return in.clock.watermark
}

// reach returns the least watermark among the node's inputs, leaving one out.
func (n *node) reach(except *input) int64 {
	least := record.EndOfTime
	for _, in := range n.upstream {
		if in != except {
			least = min(least, in.watermark())
		}
	}
	return least
}

// keyWatermark is reach for one key.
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
			watermark = keyClockOf(e).watermark
		}
		least = min(least, watermark)
	}
	return least, nil
}

func (n *node) ended() bool {
	return !slices.ContainsFunc(n.upstream, func(in *input) bool { return !in.ended })
}

func (n *node) finished() bool {
	return !slices.ContainsFunc(n.upstream, func(in *input) bool { return !in.finished })
}
