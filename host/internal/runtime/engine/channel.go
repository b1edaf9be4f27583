package engine

import (
	"hash/crc32"
	"maps"
	"slices"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/state/store"
)

const channelVersion = 1

// maxPendingKeys bounds the keys whose watermarks wait to be sent.
const maxPendingKeys = 1 << 16

// A channelOutput is the sending end of a channel. It sends one node's records, watermark and end of input, so that the
// receiving input can stand in for that node.
type channelOutput struct {
	index     int
	from      *merge
	node      *node
	ancestors ancestors
	// every is the least interval between watermarks that are sent without a record. At 0, none is.
	every int64
	next  int64
	// scatters is set if each record reaches only one of several receivers, and idle if they were last told that the
	// inputs are idle.
	scatters, idle bool

	key []byte
	// sent is the last watermark sent, and ended is set once the end of input was sent.
	sent           int64
	ended, changed bool
	pendingKeys    map[string]struct{}
	// carried is reused, to avoid an allocation for each record.
	carried record.Carried
}

func (e *Engine) newChannelOutput(index int, spec *pipeline.Output) (*channelOutput, error) {
	o := &channelOutput{
		index: index, from: e.outputs[index], node: e.outputs[index].edges[0].node, every: int64(spec.WatermarkEvery),
		scatters: spec.Scatters, key: store.Watermarks.Of(spec.Name), sent: record.NoTime,
		pendingKeys: map[string]struct{}{},
	}
	o.ancestors = e.leadingTo(o.node)
	stored, err := e.cache.store.Get(o.key)
	if stored == nil {
		return o, err
	}
	r := wire.NewReader(stored, channelVersion)
	o.sent, o.ended = r.Int(), r.Bool()
	return o, r.Err()
}

func (o *channelOutput) cut(changes []store.Change) []store.Change {
	if !o.changed {
		return changes
	}
	o.changed = false
	return append(changes, store.Change{
		Key: o.key, Value: wire.Bool(wire.Int([]byte{channelVersion}, o.sent), o.ended),
	})
}

func (o *channelOutput) run(s *step) error {
	carry := o.node.engine.cfg.Carry
	limit := record.EndOfTime
	if slices.ContainsFunc(o.ancestors, func(a *actor) bool { return a.perDevice }) {
		limit = o.node.inputWatermark(nil) // A silent key's watermark may be ahead of it.
	}
	err := o.node.engine.send(o.from, func(rec arrival) {
		o.carried = record.Carried{Record: *rec.Record, Port: o.from.edges[rec.edge].name.Name}
		o.carried.Watermark = min(rec.Watermark, limit, o.ancestors.outputHoldAt(rec.Seq))
		carry(o.index, &o.carried)
		if o.ended, o.changed = false, true; !o.node.perKey && !o.scatters {
			o.sent = max(o.sent, o.carried.Watermark)
		}
	})
	if err != nil {
		return err
	}
	if o.carried = (record.Carried{}); o.node.ended() {
		if !o.ended {
			o.ended, o.changed = true, true
			carry(o.index, &record.Carried{
				Kind: record.CarriedEnd, Record: record.Record{Time: s.now, Watermark: o.sent},
			})
		}
		return nil
	}
	if o.every > 0 && o.node.perKey && o.node.fedBy(s.input) {
		for key := range s.keys() {
			o.pendingKeys[key] = struct{}{}
		}
	}
	if !o.hasUpdate() || s.now < o.next && len(o.pendingKeys) < maxPendingKeys && !o.node.finished() {
		return nil
	}
	o.next, o.ended, o.changed = s.now+o.interval(), false, true
	kind := record.CarriedWatermark
	if o.idle = o.silent(); o.idle {
		kind = record.CarriedIdle
	}
	tell := func(key []byte, watermark int64) {
		carry(o.index, &record.Carried{Kind: kind, Record: record.Record{Key: key, Time: s.now, Watermark: watermark}})
	}
	if !o.node.perKey {
		o.sent = max(o.sent, o.watermark())
		tell(nil, o.sent)
	}
	for _, key := range slices.Sorted(maps.Keys(o.pendingKeys)) {
		watermark, err := o.node.keyWatermark([]byte(key), nil)
		if err != nil {
			return err
		}
		tell([]byte(key), watermark)
	}
	clear(o.pendingKeys)
	return nil
}

// watermark returns the watermark that applies to all of the node's keys.
func (o *channelOutput) watermark() int64 {
	return min(o.node.inputWatermark(nil), o.ancestors.outputHold())
}

// interval returns the wait until the next watermark may be sent without a record. It is longer while the inputs are
// idle, since each one costs a commit.
func (o *channelOutput) interval() int64 {
	idleAfter := record.EndOfTime
	for _, in := range o.node.upstream {
		if !in.clock.idle() {
			return o.every
		}
		idleAfter = min(idleAfter, int64(in.spec.IdleAfter))
	}
	return max(o.every, idleAfter)
}

// hasUpdate reports whether the node's watermark is ahead of what the receiver knows.
func (o *channelOutput) hasUpdate() bool {
	return o.every > 0 && !o.node.ended() && (len(o.pendingKeys) > 0 || o.watermark() > o.sent || o.silent() != o.idle)
}

// silent reports whether all of the node's inputs are idle. Only scattered receivers need to know.
func (o *channelOutput) silent() bool {
	return o.scatters && !slices.ContainsFunc(o.node.upstream, func(in *input) bool {
		return !in.ended && !in.clock.idle()
	})
}

// NextWatermark returns when Tick is next needed to send a watermark down a channel, or record.EndOfTime.
func (e *Engine) NextWatermark() int64 {
	next := record.EndOfTime
	for _, channel := range e.channels {
		if channel != nil && channel.hasUpdate() {
			next = min(next, channel.next)
		}
	}
	return next
}

// Receive is Step for a channel input. Records keep the ports that they were sent from, and the watermark is the least
// among the senders.
func (e *Engine) Receive(input int, carried []record.Carried, now int64) error {
	in := e.inputs[input]
	in.timeline = in.timeline[:0]
	records := 0
	for i := range carried {
		c := &carried[i]
		rec := c.Record
		rec.Seq, rec.Watermark = int32(2*i+1), in.clock.advance(in.clock.partition(c.Sender), c.Watermark, now)
		if in.keys != nil {
			var err error
			if rec.Watermark, err = in.observeKey(c.Key, c.Watermark, now); err != nil {
				return err
			}
		}
		if in.clock.byKey {
			rec.Device = in.device(c.Key) ^ crc32.ChecksumIEEE([]byte(c.Sender))<<1
		}
		in.timeline = append(in.timeline, record.Record{Key: rec.Key, Seq: rec.Seq, Watermark: rec.Watermark})
		if c.Kind != record.CarriedRecord {
			continue
		}
		in.clock.latest = max(in.clock.latest, rec.Time)
		if port := in.port(c.Port); port != nil && port.read {
			records++
			port.records = append(port.records, rec)
		} else {
			e.cfg.Sink.DeadLetter(in.newDeadLetter(&c.Record,
				"it came for "+pipeline.Port{Node: in.name, Name: c.Port}.String()+
					", which nothing here reads; split the pipeline again, and deploy both sides", now))
		}
		in.stats.In++
	}
	in.clock.followSlowest() // A sender that has ended may have left.
	in.stats.Out += int64(records)
	in.alignment.note(in.watermark(), records)
	return e.run(&step{input: in, timeline: in.timeline, now: now})
}

// Reaches reports whether an input's records can lead to records for an output.
func (e *Engine) Reaches(input, output int) bool {
	return slices.ContainsFunc(e.outputs[output].edges, func(from edge) bool {
		return from.node.fedBy(e.inputs[input])
	})
}
