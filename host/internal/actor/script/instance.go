package script

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/script/quickjs"
)

//go:embed prelude.js
var preludeText []byte

// prelude has what prelude.js exports.
type prelude struct {
	mailbox, ctx, resumable                           quickjs.Value
	objectPrototype, partialPrototype, asWhole, place quickjs.Value
	start, rewind, toBigInt, classOf                  quickjs.Value
}

// The places of the properties of ctx that the host sets.
const (
	ctxKey = iota
	ctxTime
	ctxState
)

// An instance is an interpreter that has loaded the script.
type instance struct {
	*actor
	js *quickjs.Engine
	prelude
	handlers struct{ receive, timer quickjs.Value }
	// rewinds says that the script has global regular expressions that remember where they stopped.
	rewinds bool
	records recordReader
	// watched has the globals that cannot be frozen.
	watched []quickjs.Slot
	// careful makes it store and load a key's state around every handler. See Process.
	careful bool
	batch
}

// start returns a new instance, with the description that the script's exports give.
func (a *actor) start() (*instance, *abi.Description, error) {
	js, err := quickjs.New(a.interpreter, a.limits)
	if err != nil {
		return nil, nil, err
	}
	in := &instance{actor: a, js: js}
	js.Callback = in.serve
	description, err := in.load()
	if err != nil {
		in.Close()
		return nil, nil, errors.New(a.source.explain(err))
	}
	return in, description, nil
}

func (in *instance) load() (*abi.Description, error) {
	if err := in.loadPrelude(); err != nil {
		return nil, err
	}
	in.records.start(in)
	exports, err := in.js.Module(moduleName, in.source.text)
	if err != nil {
		return nil, err
	}
	params, _ := in.decode(in.params)
	described, err := in.js.Call(in.prelude.start, quickjs.Undefined, exports, params)
	if thrown, ok := errors.AsType[*quickjs.Thrown](err); ok {
		return nil, errors.New(thrown.Text) // It is the prelude's, so no line of the script is to blame.
	} else if err != nil {
		return nil, err
	}
	in.handlers.receive, _ = in.js.Get(exports, "receive")
	in.handlers.timer, _ = in.js.Get(exports, "timer")
	in.rewinds = in.js.Len(in.resumable) > 0
	text, err := in.appendJSON(nil, described, "its exports")
	if err != nil {
		return nil, err
	}
	description := new(abi.Description)
	return description, json.Unmarshal(text, description)
}

func (in *instance) loadPrelude() error {
	exports, err := in.js.Module("brume:prelude", preludeText)
	for name, v := range map[string]*quickjs.Value{
		"mailbox": &in.mailbox, "ctx": &in.ctx, "resumable": &in.resumable, "objectPrototype": &in.objectPrototype,
		"partialPrototype": &in.partialPrototype, "asWhole": &in.asWhole, "PLACE": &in.place,
		"start": &in.prelude.start, "rewind": &in.rewind, "toBigInt": &in.toBigInt, "classOf": &in.classOf,
	} {
		if err == nil {
			*v, err = in.js.Get(exports, name)
		}
	}
	return err
}

// checkGlobals fails if a handler has changed something that outlives it.
func (in *instance) checkGlobals() error {
	for i := range in.watched {
		if slot := &in.watched[i]; slot.Changed() {
			if slot.Name == "" {
				return fmt.Errorf("%s: a buffer that was made as the script loaded has been changed; %s",
					in.source.name, useState)
			}
			return fmt.Errorf("%s: %s has been changed; %s", in.source.placeOf(slot.Name), slot.Name, useState)
		}
	}
	return nil
}

func (in *instance) Close() { in.js.Close() }
