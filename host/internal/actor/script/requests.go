package script

import (
	"errors"
	"fmt"
	"slices"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/script/quickjs"
	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/core/record"
)

// What the prelude can ask for.
const (
	requestEmit = iota
	requestSetTimer
	requestClearTimer
	requestAbout
	requestRead
	requestLearn
	requestLog
	requestWatch
)

const levelWarn = 2

// serve answers a request whose arguments are in the mailbox. An error becomes an exception in the script.
func (in *instance) serve(request uint32) (errno uint32) {
	// The prelude's own variables keep the arguments alive.
	answer, err := in.answer(request, in.js.Peek(in.mailbox, 0), in.js.Peek(in.mailbox, 1), in.js.Peek(in.mailbox, 2))
	if err != nil {
		answer, errno = in.js.NewString([]byte(err.Error())), 1
	}
	in.js.Poke(in.mailbox, 0, answer)
	return errno
}

func (in *instance) answer(request uint32, a, b, c quickjs.Value) (_ quickjs.Value, err error) {
	switch {
	case request == requestLog:
		in.log.Write(uint32(a.Float()), in.js.String(b))
	case request == requestWatch:
		return in.watch(a)
	case in.call == nil:
		err = errors.New("no record or timer is being handled")
	case request == requestEmit:
		err = in.emit(a, b, c)
	case request == requestSetTimer:
		err = in.setTimer(a, b, c)
	case request == requestClearTimer:
		var name string
		if name, err = in.name(a, "a timer's name", abi.MaxDeclaredLen); err == nil {
			in.key.timers.clear(name)
		}
	case request == requestAbout:
		return in.about(in.js.String(a)), nil
	case request == requestLearn:
		in.records.learn(in.js.String(a))
	case request == requestRead && a.Float() >= 0 && a.Float() < float64(len(in.call.Records)):
		return in.records.complete(int(a.Float()))
	default:
		err = errors.New("the record is from an earlier batch; " + useState)
	}
	return quickjs.Undefined, err
}

// watch has checkGlobals look after the parts of an object that cannot be frozen, and returns their values.
func (in *instance) watch(object quickjs.Value) (quickjs.Value, error) {
	values := in.js.NewArray()
	if object.Type() != quickjs.Object {
		return values, nil
	}
	slots, err := in.js.Slots(object)
	for i, slot := range slots {
		in.js.DefineAt(values, i, in.js.Keep(slot.Value))
	}
	in.watched = append(in.watched, slots...)
	return values, err
}

func (in *instance) emit(value, port, options quickjs.Value) error {
	emit := abi.Emit{Cause: in.cause, Time: record.NoTime}
	if port.Type() != quickjs.Nothing {
		name, err := in.name(port, "the port", abi.MaxDeclaredLen)
		if err != nil {
			return err
		}
		if emit.Port = 1 + slices.Index(in.description.Ports, name); emit.Port == 0 && name != "" {
			return fmt.Errorf(
				"there is no port %q; list the names that are computed, as in export const ports = [%[1]q]",
				name)
		}
	}
	if err := in.applyOptions(&emit, options); err != nil {
		return err
	}
	if err := in.setPayload(&emit, value); errors.Is(err, errTooMuch) {
		return in.spend(abi.MaxReply + 1)
	} else if err != nil {
		return err
	}
	size := abi.RecordCost + len(emit.Payload) + len(emit.Key)
	for _, item := range emit.Meta {
		size += abi.ItemCost + len(item.Name) + len(item.Value)
	}
	if emit.Forward {
		size += len(in.call.Records[in.cause.Record].Payload)
	}
	in.effects.Emits = append(in.effects.Emits, emit)
	return in.spend(size)
}

// setPayload passes on a record that the script has not changed byte for byte.
func (in *instance) setPayload(emit *abi.Emit, value quickjs.Value) error {
	if value == quickjs.Undefined {
		return errors.New("the value to emit is undefined")
	}
	isRecord := value == in.records.current
	if emit.Forward = isRecord && in.records.untouched; emit.Forward {
		return nil
	}
	encoded, err := in.encode(value, false)
	if err != nil {
		return below("the result", err)
	}
	start := len(in.payloads)
	if in.payloads, err = abi.AppendJSON(in.payloads, encoded); err != nil {
		return err
	}
	payload := slices.Clip(in.payloads[start:])
	if emit.Forward = isRecord && in.records.isAsRead(payload); emit.Forward {
		in.payloads = in.payloads[:start]
	} else {
		emit.Payload = payload
	}
	return nil
}

func (in *instance) applyOptions(emit *abi.Emit, options quickjs.Value) error {
	if options.Type() == quickjs.Nothing {
		return nil
	}
	if options.Type() != quickjs.Object {
		return errors.New("the options of emit must be an object, such as { key: record.line }")
	}
	return in.js.Members(options, func(option string, v quickjs.Value) (err error) {
		switch option {
		case "key":
			var key string
			key, err = in.name(v, "the new key", record.MaxKey)
			emit.Key = append([]byte{}, key...)
		case "time":
			emit.Time, err = in.time(v)
		case "meta":
			if v.Type() != quickjs.Object {
				return errors.New("meta must be an object")
			}
			return in.js.Members(v, func(name string, item quickjs.Value) error {
				text, err := in.name(item, "meta."+name, abi.MaxValue)
				emit.Meta = append(emit.Meta, record.Header{Name: name, Value: append([]byte{}, text...)})
				return err
			})
		default:
			err = fmt.Errorf("emit has no option %s%s", option, suggest.Hint(option, []string{"key", "time", "meta"}))
		}
		return err
	})
}

func (in *instance) setTimer(nameValue, timeValue, clockValue quickjs.Value) error {
	if !in.description.EventTimers {
		return errors.New("the script sets a timer, but has no handler; write export function timer(name, ctx) { ... }")
	}
	name, err := in.name(nameValue, "a timer's name", abi.MaxDeclaredLen)
	if err != nil {
		return err
	}
	at, err := in.time(timeValue)
	if err != nil {
		return err
	}
	clock := record.EventClock
	if clockValue.Type() != quickjs.Nothing {
		switch in.js.String(clockValue) {
		case "wall":
			clock = record.WallClock
		case "event":
		default:
			return errors.New(`a timer's clock must be "event" or "wall"`)
		}
	}
	timers, t := &in.key.timers, newTimer(name, clock, at)
	if timers.set(t); len(timers.pending) > abi.MaxTimers {
		in.js.Fail(
			fmt.Errorf("a key has more than %d timers; keep the times in ctx.state, and set a timer for the first",
				abi.MaxTimers))
	}
	if in.call.Ending { // A timer that is set now never fires, so its name must not be stored.
		timers.takeFirst(func(t timer) bool { return !t.given })
	}
	return nil
}

// name reads a string or a number as text.
func (in *instance) name(v quickjs.Value, what string, limit int) (string, error) {
	if t := v.Type(); t != quickjs.String && t != quickjs.Number && t != quickjs.BigInt {
		return "", fmt.Errorf("%s must be a string, and is %.40s", what, in.js.String(v))
	}
	text := in.js.String(v)
	if len(text) > limit {
		return "", fmt.Errorf("%s has %d bytes, and the limit is %d", what, len(text), limit)
	}
	return text, nil
}

// time reads epoch milliseconds or a Date.
func (in *instance) time(v quickjs.Value) (int64, error) {
	if v.Type() == quickjs.Number || v.Type() == quickjs.Object && in.js.Class(v) == quickjs.ClassDate {
		millis, err := in.js.ToFloat(v)
		if at, ok := fromMillis(millis); ok || err != nil {
			return at, err
		}
	}
	return 0,
		fmt.Errorf("a time must be a Date or a number of epoch milliseconds, such as ctx.time + 5000, and is %.40s",
			in.js.String(v))
}

// about returns one of the properties of ctx that few scripts read.
func (in *instance) about(property string) quickjs.Value {
	isRecord := in.cause.Record >= 0
	switch {
	case property == "now":
		return quickjs.Float(toMillis(in.call.Now))
	case property == "ending":
		return quickjs.Bool(in.call.Ending)
	case property == "watermark" && in.watermark != record.NoTime:
		return quickjs.Float(toMillis(in.watermark))
	case property == "source" && isRecord && int(in.call.Records[in.cause.Record].Source) < len(in.sources):
		return in.js.NewString([]byte(in.sources[in.call.Records[in.cause.Record].Source]))
	case property == "arrival" && isRecord:
		return quickjs.Float(toMillis(in.call.Records[in.cause.Record].Arrival))
	case property == "meta":
		meta := in.js.NewObject()
		if isRecord {
			for _, item := range slices.Backward(in.call.Records[in.cause.Record].Meta) { // The first of a name counts.
				value := quickjs.Null
				if item.Value != nil {
					value = in.js.NewString(item.Value)
				}
				in.js.Define(meta, []byte(item.Name), value)
			}
		}
		return meta
	}
	return quickjs.Undefined
}
