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

const outletVersion = 1

// maxOwedKeys bounds the keys whose watermarks wait to be sent.
const maxOwedKeys = 1 << 16

// An outlet is the sending end of a channel. It passes on one node's ports, and with
// them that node's watermark and its end, so the receiver can stand in for the node.
type outlet struct {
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
	owedKeys       map[string]struct{}
	// carried spares an allocation for each record.
	carried record.Carried
}

func (e *Engine) newOutlet(index int, spec *pipeline.Output) (*outlet, error) {
	o := &outlet{
		index: index, from: e.outputs[index], node: e.outputs[index].edges[0].node, every: int64(spec.WatermarkEvery),
		scatters: spec.Scatters, key: store.Watermarks.Of(spec.Name), sent: record.NoTime,
		owedKeys: map[string]struct{}{},
	}
	o.ancestors = e.leadingTo(o.node)
	stored, err := e.cache.store.Get(o.key)
	if stored == nil {
		return o, err
	}
	r := wire.NewReader(stored, outletVersion)
	o.sent, o.ended = r.Int(), r.Bool()
	return o, r.Err()
}

func (o *outlet) cut(changes []store.Change) []store.Change {
	if !o.changed {
		return changes
	}
	o.changed = false
	return append(changes, store.Change{Key: o.key, Value: wire.Bool(wire.Int([]byte{outletVersion}, o.sent), o.ended)})
}

func (o *outlet) run(s *step) error {
	carry := o.node.engine.carry
	limit := record.EndOfTime
	if slices.ContainsFunc(o.ancestors, func(a *actor) bool { return a.ownClocks }) {
		limit = o.node.reach(nil) // A silent key's watermark may be ahead of it.
	}
	for rec := range o.from.all {
		o.carried = record.Carried{Record: *rec.Record, Port: o.from.edges[rec.edge].name.Name}
		o.carried.Watermark = min(rec.Watermark, limit, o.ancestors.holdingAt(rec.Seq))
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
	if o.every > 0 && o.node.perKey && o.node.feeds(s.input) {
		for key := range s.keys() {
			o.owedKeys[key] = struct{}{}
		}
	}
	if !o.owes() || s.now < o.next && len(o.owedKeys) < maxOwedKeys && !o.node.finished() {
		return nil
	}
	o.next, o.ended, o.changed = s.now+o.pause(), false, true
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
	for _, key := range slices.Sorted(maps.Keys(o.owedKeys)) {
		watermark, err := o.node.keyWatermark([]byte(key), nil)
		if err != nil {
			return err
		}
		tell([]byte(key), watermark)
	}
	clear(o.owedKeys)
	return nil
}

// watermark returns the one that holds for all of the node's keys.
func (o *outlet) watermark() int64 { return min(o.node.reach(nil), o.ancestors.holding()) }

// pause returns the time until the next watermark may travel alone. That is longer while only silence
// moves it, since each is a commit.
func (o *outlet) pause() int64 {
	idleAfter := record.EndOfTime
	for _, in := range o.node.upstream {
		if !in.clock.idle() {
			return o.every
		}
		idleAfter = min(idleAfter, int64(in.spec.IdleAfter))
	}
	return max(o.every, idleAfter)
}

// owes reports whether the node's watermark is ahead of what the receiver knows.
func (o *outlet) owes() bool {
	return o.every > 0 && !o.node.ended() && (len(o.owedKeys) > 0 || o.watermark() > o.sent || o.silent() != o.idle)
}

// silent reports whether idle_after has passed at all of the node's inputs. Only receivers that share a stream are
// told.
func (o *outlet) silent() bool {
	return o.scatters && !slices.ContainsFunc(o.node.upstream, func(in *input) bool {
		return !in.ended && !in.clock.idle()
	})
}

// NextWatermark returns when Tick is next needed to send a watermark down a channel, or record.EndOfTime.
func (e *Engine) NextWatermark() int64 {
	next := record.EndOfTime
	for _, outlet := range e.outlets {
		if outlet != nil && outlet.owes() {
			next = min(next, outlet.next)
		}
	}
	return next
}

// Receive is Step for a channel input. Its records keep their ports, and the
// watermark is the least of those that its senders have told.
func (e *Engine) Receive(input int, carried []record.Carried, now int64) error {
	in := e.inputs[input]
	in.marks = in.marks[:0]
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
		in.marks = append(in.marks, record.Record{Key: rec.Key, Seq: rec.Seq, Watermark: rec.Watermark})
		if c.Kind != record.CarriedRecord {
			continue
		}
		if port := in.port(c.Port); port != nil && port.read {
			records++
			port.records = append(port.records, rec)
		} else {
			e.sink.SetAside(in.letter(&c.Record, "it came for "+pipeline.Port{Node: in.name, Name: c.Port}.String()+
				", which nothing here reads; split the pipeline again, and deploy both sides", now))
		}
		in.stats.In++
	}
	in.clock.settle() // A sender that has ended may have left.
	in.stats.Out += int64(records)
	in.pace.note(in.watermark(), records)
	return e.run(&step{input: in, timeline: in.marks, now: now})
}

// Reaches reports whether an input's records can lead to records for an output.
func (e *Engine) Reaches(input, output int) bool {
	return slices.ContainsFunc(e.outputs[output].edges, func(from edge) bool {
		return from.node.feeds(e.inputs[input])
	})
}
