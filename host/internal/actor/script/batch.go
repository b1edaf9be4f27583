package script

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/script/quickjs"
	"github.com/brume-edge/brume/host/internal/core/record"
)

// A batch is the call in progress.
type batch struct {
	call    *abi.Call
	effects *abi.Effects
	runs    []keyRun
	// room is what is left of the call's limit on output, and payloads holds what has been emitted.
	room     int
	payloads []byte
	// grown is how much larger the keys' states have become.
	grown int
	// entangled says that an object in some key's state is frozen, or is there twice.
	entangled bool

	// The handler in progress.
	key       *keyRun
	cause     abi.Cause
	watermark int64

	// Reused memory.
	encoded, text []byte
	seen          map[quickjs.Value]bool
}

// A keyRun is a key's working state during one call.
type keyRun struct {
	index uint32
	// state is encoded. While open is set, the interpreter has the key's name, and a newer state in live.
	state      []byte
	open       bool
	name, live quickjs.Value
	timers     timers
}

var (
	errTooMuch  = fmt.Errorf("the script's output passes the limit of %d MiB for one call", abi.MaxReply>>20)
	errReturned = errors.New("what a handler returns goes nowhere; send a result with ctx.emit(value)")
)

// Process leaves a key's state in the interpreter from its first record in the batch to the end. A script can tell
// that from loading it for each record only if the state is entangled. Then the batch is run again in the slower way.
func (in *instance) Process(call *abi.Call, effects *abi.Effects) error {
	err := in.process(call, effects)
	if err == nil && in.entangled && !in.careful {
		in.careful = true
		err = in.process(call, effects)
	}
	in.call, in.effects = nil, nil
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errTooMuch) && call.Budget > 0:
		return abi.ErrOverBudget
	}
	return &abi.Trap{Cause: err, Suspect: in.cause.Record}
}

func (in *instance) process(call *abi.Call, effects *abi.Effects) error {
	effects.Reset()
	in.js.Begin()
	in.call, in.effects, in.grown, in.entangled = call, effects, 0, false
	in.room, in.payloads = cmp.Or(call.Budget, abi.MaxReply), make([]byte, 0, len(in.payloads))
	in.runs = in.runs[:0]
	for i := range call.Keys {
		key := &call.Keys[i]
		in.runs = append(in.runs, keyRun{
			index: uint32(i), state: key.Values[stateValue], timers: loadTimers(key.Values[timersValue], key.Timers),
		})
	}
	if err := in.run(); err != nil {
		return err
	}
	in.cause.Record = -1
	for i := range in.runs {
		if err := in.flush(&in.runs[i]); err != nil {
			return err
		}
	}
	return nil
}

// run follows "What a guest does with it" in sdk/abi.md.
func (in *instance) run() error {
	given := func(t timer) bool {
		return t.given && (in.call.Ending || t.Clock == record.WallClock && t.Time <= in.call.Now)
	}
	for i := range in.runs {
		in.key = &in.runs[i]
		for t, ok := in.key.timers.takeFirst(given); ok; t, ok = in.key.timers.takeFirst(given) {
			if err := in.fire(t); err != nil {
				return err
			}
		}
	}
	if in.call.Ending {
		return nil
	}
	for i := range in.call.Records {
		if err := in.receive(i); err != nil {
			return err
		}
	}
	for i := range in.runs {
		in.key = &in.runs[i]
		if err := in.fireUpTo(in.call.Keys[i].Watermark); err != nil {
			return err
		}
	}
	return nil
}

func (in *instance) receive(i int) error {
	rec := &in.call.Records[i]
	in.key = &in.runs[rec.KeyIndex]
	if err := in.fireUpTo(rec.Watermark); err != nil {
		return err
	}
	in.cause, in.watermark = abi.Cause{Record: i}, rec.Watermark
	object, err := in.records.read(i)
	if err != nil {
		return in.reject(err.Error())
	}
	err = in.callHandler(in.handlers.receive, object, rec.Time)
	if in.records.release(); err != nil {
		return err
	}
	return in.fireOverdue()
}

// fireUpTo fires the event timers that a watermark has reached.
func (in *instance) fireUpTo(watermark int64) error {
	for in.key.timers.due(watermark) {
		if err := in.fire(in.key.timers.take(0)); err != nil {
			return err
		}
	}
	return nil
}

// fire handles a timer as a cause of its own.
func (in *instance) fire(t timer) error {
	in.cause, in.watermark = abi.Cause{Record: -1, Key: in.key.index, Clock: t.Clock, Time: t.Time}, t.Time
	if t.Clock == record.WallClock {
		in.watermark = record.NoTime
	}
	if err := in.onTimer(t); err != nil || in.call.Ending {
		return err
	}
	return in.fireOverdue()
}

// fireOverdue fires the timers that a handler set at or before its watermark, under its cause.
func (in *instance) fireOverdue() error {
	for in.key.timers.due(in.watermark) {
		if err := in.onTimer(in.key.timers.take(0)); err != nil {
			return err
		}
	}
	return nil
}

func (in *instance) onTimer(t timer) error {
	if in.handlers.timer == quickjs.Undefined { // An earlier version of the script has set it.
		return nil
	}
	name := in.js.NewString([]byte(t.name))
	defer in.js.Free(name)
	return in.callHandler(in.handlers.timer, name, t.Time)
}

// callHandler passes a record or the name of a timer. An exception rejects the cause, and is not an error.
func (in *instance) callHandler(handler, cause quickjs.Value, at int64) error {
	js, key := in.js, in.key
	if in.rewinds {
		_, _ = js.Call(in.rewind, quickjs.Undefined) // It fails only at a limit, which Err reports.
	}
	in.open(key)
	js.Poke(in.ctx, ctxKey, js.Keep(key.name))
	js.Poke(in.ctx, ctxTime, quickjs.Float(toMillis(at)))
	js.Poke(in.ctx, ctxState, key.live)
	returned, err := js.Call(handler, quickjs.Undefined, cause, in.ctx)
	// A new object or the record was surely meant as a result. Others may be what an arrow function has assigned.
	if in.source.returns && returned.Type() == quickjs.Object && (returned == cause || !js.Shared(returned)) {
		err = errReturned
	}
	js.Free(returned)
	if key.live = js.Keep(js.Peek(in.ctx, ctxState)); key.live.Type() == quickjs.Nothing {
		key.live = js.NewObject()
	}
	js.Poke(in.ctx, ctxState, quickjs.Undefined)
	if failure := js.Err(); failure != nil {
		return fmt.Errorf("%s: %w", in.source.name, failure)
	}
	if err != nil {
		err = in.reject(in.source.explain(err))
	}
	if err = cmp.Or(err, in.checkGlobals()); err != nil || !in.careful {
		return err
	}
	return in.close(key)
}

func (in *instance) reject(reason string) error {
	reason = abi.OneLine(reason)
	in.effects.Emits = append(in.effects.Emits, abi.Emit{Cause: in.cause, Rejection: reason, Time: record.NoTime})
	return in.spend(abi.RecordCost + len(reason))
}

func (in *instance) spend(size int) error {
	if in.room -= size; in.room < 0 {
		in.js.Fail(errTooMuch)
	}
	return in.js.Err()
}

// open hands a key's name and state to the interpreter, unless it has them.
func (in *instance) open(key *keyRun) {
	if key.open {
		return
	}
	if len(key.state) > 0 {
		key.live, _ = in.decode(key.state)
	} else {
		key.live = in.js.NewObject()
	}
	key.name, key.open = in.js.NewString(in.call.Keys[key.index].Key), true
}

// close takes a key's state back. An empty object is no state at all.
func (in *instance) close(key *keyRun) error {
	if !key.open {
		return nil
	}
	encoded, err := in.encodeState(key.live)
	in.js.Free(key.live)
	in.js.Free(key.name)
	if err != nil {
		return fmt.Errorf("%s: %w", in.source.name, err)
	}
	if key.open = false; string(encoded) == emptyTable {
		encoded = nil
	}
	if in.grown += len(encoded) - len(key.state); in.grown > abi.MaxReply {
		return errTooMuch
	}
	if !bytes.Equal(encoded, key.state) {
		key.state = bytes.Clone(encoded)
	}
	return nil
}

// flush adds the effects that are made once for each call: state and timers.
func (in *instance) flush(key *keyRun) error {
	if err := in.close(key); err != nil {
		return err
	}
	set := func(index uint32, value []byte) {
		if !bytes.Equal(value, in.call.Keys[key.index].Values[index]) {
			in.effects.Values = append(in.effects.Values, abi.SetValue{Key: key.index, Index: index, Value: value})
		}
	}
	set(stateValue, key.state)
	if key.timers.changed {
		set(timersValue, key.timers.encode())
		if !in.call.Ending {
			in.effects.Timers = append(in.effects.Timers, abi.SetTimers{Key: key.index, Timers: key.timers.forHost()})
		}
	}
	return nil
}
