package actortest

import (
	"bytes"
	"fmt"
	"maps"

	"github.com/brume-edge/brume/sdk/go/actor"
	"github.com/brume-edge/brume/sdk/go/internal/abi"
)

func (b *batch) apply(reply []byte) (err error) {
	var cause Record
	for r := reader(reply); len(r) > 0 && err == nil; {
		switch r.u8() {
		case abi.EffectRecordCause:
			cause = b.records[r.u32()]
		case abi.EffectTimerCause:
			key, _ := b.states[r.u32()].key, r.u32()
			cause = Record{Key: key, Time: actor.Time(r.i64())}
		case abi.EffectEmit:
			err = b.emit(&r, cause)
		case abi.EffectReject:
			b.rejections = append(b.rejections, Rejection{cause, string(r.str())})
		case abi.EffectSetValue:
			err = b.setValue(b.states[r.u32()], b.description.Values[r.u32()], r.str())
		case abi.EffectSetTimers:
			k := b.states[r.u32()]
			k.timers = nil
			for range r.u32() {
				k.timers = append(k.timers, actor.Timer{
					Time: actor.Time(r.i64()), ID: r.u32(), Clock: actor.Clock(r.u32()),
				})
			}
		case abi.EffectCount:
			name := b.description.Counters[r.u32()]
			b.counters[name] += r.i64()
		}
	}
	return err
}

func (b *batch) setValue(k *keyState, name string, value []byte) error {
	if len(value) > maxValue {
		return fmt.Errorf("state %q takes %d bytes, and the limit is %d", name, len(value), maxValue)
	}
	if k.values[name] = bytes.Clone(value); len(value) == 0 {
		delete(k.values, name)
	}
	return nil
}

func (b *batch) emit(r *reader, cause Record) error {
	var port string
	if ordinal := r.u32(); ordinal > 0 {
		port = b.description.Ports[ordinal-1]
	}
	out := Record{Key: cause.Key, Time: cause.Time, Meta: maps.Clone(cause.Meta)}
	flags := r.u8()
	if flags&abi.EmitKey != 0 {
		if out.Key = string(r.str()); len(out.Key) > maxKey {
			return fmt.Errorf("an emitted key takes %d bytes, and the limit is %d", len(out.Key), maxKey)
		}
	}
	if flags&abi.EmitTime != 0 {
		out.Time = actor.Time(r.i64())
	}
	if flags&abi.EmitMetadata != 0 {
		if out.Meta == nil {
			out.Meta = map[string]string{}
		}
		for range r.u32() {
			_, name, value := r.u8(), r.str(), r.str()
			out.Meta[string(name)] = string(value)
		}
	}
	switch r.peek() {
	case actor.KindMissing:
		r.u8()
		out.Payload, out.Tombstone = cause.Payload, cause.Tombstone
	case actor.KindBytes:
		r.u8()
		out.Payload = string(r.str())
	default:
		text, err := r.appendJSON(nil)
		if err != nil {
			return err
		}
		out.Payload = string(text)
	}
	if flags&abi.EmitMerge != 0 {
		merged, ok := merge(cause.Payload, out.Payload)
		if !ok && !cause.Tombstone {
			b.rejections = append(b.rejections, Rejection{cause, "the record is not JSON, so no field can be added"})
			return nil
		}
		out.Payload, out.Tombstone = merged, cause.Tombstone
	}
	if flags&abi.EmitTombstone != 0 {
		out.Payload, out.Tombstone = "", true
	}
	b.emitted[port] = append(b.emitted[port], out)
	return nil
}
