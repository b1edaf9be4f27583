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

// An channelOutput is the sending end of a channel. It passes on one node's ports, and with
// them that node's watermark and its end, so the receiver can stand in for the node.
type channelOutput struct {
	index     int
	from      *merge
	node      *node
	ancestors ancestors
	// every is the least time between watermarks that travel alone, or 0 if none do.
	every int64
	next  int64
	// scatters says that each record reaches only one of several receivers, and idle that they were told of silence.
	scatters, idle bool

	key []byte
	// sent is the last watermark that the receiver was told, and ended says that it was told of the end.
	sent           int64
	ended, changed bool
	pendingKeys    map[string]struct{}
	// carried spares an allocation for each record.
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
	return append(changes, store.Change{Key: o.key, Value: wire.Bool(wire.Int([]byte{channelVersion}, o.sent), o.ended)})
}

func (o *channelOutput) run(s *step) error {
	carry := o.node.engine.carry
	limit := record.EndOfTime
	if slices.ContainsFunc(o.ancestors, func(a *actor) bool { return a.perDevice }) {
		limit = o.node.inputWatermark(nil) // A silent key's watermark may be ahead of it.
	}
	for rec := range o.from.all {
		o.carried = record.Carried{Record: *rec.Record, Port: o.from.edges[rec.edge].name.Name}
		o.carried.Watermark = min(rec.Watermark, limit, o.ancestors.outputHoldAt(rec.Seq))
		carry(o.index, &o.carried)
		if o.ended, o.changed = false, true; !o.node.perKey && !o.scatters {
			o.sent = max(o.sent, o.carried.Watermark)
		}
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

// watermark returns the one that holds for all of the node's keys.
func (o *channelOutput) watermark() int64 {
	return min(o.node.inputWatermark(nil), o.ancestors.outputHold())
}

// interval returns the time until the next watermark may travel alone. That is longer while only silence
// moves it, since each is a commit.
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

// silent reports whether idle_after has passed at all of the node's inputs. Only receivers that share a stream are
// told.
func (o *channelOutput) silent() bool {
	return o.scatters && !slices.ContainsFunc(o.node.upstream, func(in *input) bool {
		return !in.ended && !in.clock.idle()
	})
}

// NextWatermark returns when Tick is next needed to send a watermark down a channel, or record.EndOfTime.
func (e *Engine) NextWatermark() int64 {
	next := record.EndOfTime
	for _, outlet := range e.channels {
		if outlet != nil && outlet.hasUpdate() {
			next = min(next, outlet.next)
		}
	}
	return next
}

// Receive is Step for a channel input. Its records keep their ports, and the
// watermark is the least of those that its senders have told.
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
		if port := in.port(c.Port); port != nil && port.read {
			records++
			port.records = append(port.records, rec)
		} else {
			e.sink.SetAside(in.newDeadLetter(&c.Record, "it came for "+pipeline.Port{Node: in.name, Name: c.Port}.String()+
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
