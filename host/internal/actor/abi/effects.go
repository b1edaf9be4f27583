package abi

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// The codes of effects.
const (
	effectRecord byte = iota + 1
	effectTimer
	effectEmit
	effectReject
	effectValue
	effectTimers
	effectCount
)

// The flags of an emit.
const (
	emitKey = 1 << iota
	emitTime
	emitMeta
	emitTombstone
	emitMerge
)

// The host's overhead for each record or item counts against the limits, so that many tiny ones cannot exhaust its
// memory.
const (
	recordCost = 128
	itemCost   = 64
)

// A decoder reads replies, trusting nothing in them.
type decoder struct {
	reader
	description *Description
	call        *Call
	effects     *Effects
	cause       Cause
	hasCause    bool
	// room is what is left of the call's limit on output.
	room            int
	scratch, values []byte
	merger          *merger
}

func (d *decoder) decode(reply []byte, description *Description, call *Call, effects *Effects) error {
	*d = decoder{
		reader: reader{data: reply, cache: d.cache}, description: description, call: call, effects: effects,
		room: cmp.Or(call.Budget, MaxReply), scratch: recycle(d.scratch), values: recycle(d.values), merger: d.merger,
	}
	if len(reply) > MaxReply {
		d.fail(errTooMuch)
	}
	var code byte
	for d.left() > 0 {
		switch code = d.u8(); code {
		case effectRecord:
			d.cause, d.hasCause = Cause{Record: int(d.index("record", len(call.Records)))}, true
		case effectTimer:
			d.cause = Cause{Record: -1, Key: d.index("key", len(call.Keys)), Clock: d.clock(), Time: d.i64()}
			d.hasCause = len(call.Parts) == 0 // A merge cannot emit.
		case effectEmit:
			d.emit()
		case effectReject:
			d.needCause()
			reason := cmp.Or(oneLine(d.str()), "the actor rejected it")
			d.spend(recordCost + len(reason))
			effects.Emits = append(effects.Emits, Emit{Cause: d.cause, Rejection: reason, Time: record.NoTime})
		case effectValue:
			d.setValue()
		case effectTimers:
			d.setTimers()
		case effectCount:
			d.spend(itemCost)
			index := d.index("counter", len(description.Counters))
			effects.Counts = append(effects.Counts, Count{Index: index, N: d.i64()})
		default:
			d.fail(fmt.Errorf("an effect has the unknown code %d", code))
		}
	}
	d.call, d.effects = nil, nil
	if d.err == nil {
		return nil
	}
	effects.Reset()
	if call.Budget > 0 && errors.Is(d.err, errTooMuch) {
		return ErrOverBudget
	}
	trap := &Trap{Cause: fmt.Errorf("the actor's reply is refused: %w", d.err), Suspect: -1}
	if d.hasCause && (code == effectEmit || code == effectReject) {
		trap.Suspect = d.cause.Record
	}
	return trap
}

func (d *decoder) emit() {
	d.needCause()
	emit := Emit{Cause: d.cause, Port: int(d.index("port", 1+len(d.description.Ports))), Time: record.NoTime}
	flags := d.u8()
	if flags >= emitMerge<<1 {
		d.fail(fmt.Errorf("an emit has the unknown flags %#x", flags))
	}
	d.spend(recordCost)
	if flags&emitKey != 0 {
		key := d.str()
		if len(key) > record.MaxKey {
			d.fail(fmt.Errorf("a new key of %d bytes passes the limit of %d", len(key), record.MaxKey))
		}
		emit.Key = d.keep(key)
	}
	if flags&emitTime != 0 {
		emit.Time = d.i64()
	}
	if flags&emitMeta != 0 {
		emit.Meta = d.meta()
	}
	switch {
	case flags&emitTombstone != 0:
		d.skipValue(0)
	case flags&emitMerge != 0:
		d.merge(&emit)
	case d.skip(kindMissing):
		if d.cause.Record < 0 {
			d.fail(errors.New("it passes on the payload of a timer, which has none"))
			return
		}
		emit.Forward = true
		d.spend(len(d.call.Records[d.cause.Record].Payload))
	case d.skip(kindBytes):
		emit.Payload = d.keep(d.str())
	default:
		d.scratch = d.appendJSON(d.scratch[:0], 0, d.room)
		emit.Payload = d.keep(d.scratch)
	}
	d.effects.Emits = append(d.effects.Emits, emit)
}

func (d *decoder) meta() (meta record.Meta) {
	for n := d.u32(); n > 0 && d.err == nil; n-- {
		flags, name, value := d.u8(), d.str(), d.str()
		d.spend(itemCost + len(name))
		header := record.Header{Name: string(name), Local: flags&metaLocal != 0}
		if flags&metaNull == 0 {
			header.Value = d.keep(value)
		}
		meta = append(meta, header)
	}
	return meta
}

func (d *decoder) setValue() {
	set := SetValue{Key: d.index("key", len(d.call.Keys)), Index: d.index("value", len(d.description.Values))}
	d.spend(itemCost)
	if value := d.str(); len(value) > 0 {
		if err := CheckStored(value); err != nil {
			d.fail(err)
			return
		}
		start := len(d.values)
		d.values = append(d.values, value...)
		set.Value = slices.Clip(d.values[start:])
	}
	d.effects.Values = append(d.effects.Values, set)
}

func (d *decoder) setTimers() {
	key, n := d.index("key", len(d.call.Keys)), d.u32()
	if n > MaxTimers {
		d.fail(fmt.Errorf("a key has %d timers, and the limit is %d", n, MaxTimers))
		return
	}
	// An earlier version of the actor may have left timers.
	if d.description.Stateless && d.err == nil && int(n) > len(d.call.Keys[key].Timers) {
		d.fail(errors.New("it sets a timer, though it says that it is stateless"))
		return
	}
	d.spend(itemCost)
	timers := make([]record.Timer, n)
	for i := range timers {
		timers[i] = record.Timer{Time: d.i64(), ID: d.u32(), Clock: d.clock()}
	}
	slices.SortFunc(timers, record.Timer.Compare)
	d.effects.Timers = append(d.effects.Timers, SetTimers{Key: key, Timers: slices.Compact(timers)})
}

func (d *decoder) needCause() {
	if !d.hasCause {
		d.fail(errors.New("it emits or rejects before stating a cause"))
		d.cause.Record = -1
	}
}

func (d *decoder) clock() record.TimerClock {
	return record.TimerClock(d.index("clock", int(record.WallClock)+1))
}

func (d *decoder) index(of string, count int) uint32 {
	i := d.u32()
	if uint64(i) >= uint64(count) {
		d.fail(checkIndex(of, i, count))
	}
	return i
}

func checkIndex(of string, i uint32, count int) error {
	if uint64(i) >= uint64(count) {
		return fmt.Errorf("%s %d is out of range: there are %d", of, i, count)
	}
	return nil
}

func (d *decoder) spend(n int) {
	if d.room -= n; d.room < 0 {
		d.fail(errTooMuch)
	}
}

// keep returns a copy of b for the caller. It is nil only if decoding has failed.
func (d *decoder) keep(b []byte) []byte {
	if d.spend(len(b)); d.err != nil {
		return nil
	}
	return d.call.Memory.Copy(b)
}
