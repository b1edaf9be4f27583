package abi

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"
)

// Config is what a node gives its actor.
type Config struct {
	// Params holds string, int64, float64, bool, time.Time, and slices and string-keyed maps of those.
	Params map[string]any
	// Sources is the node's from.
	Sources []string
	// Untagged, if not nil, has the layouts of state that the actor stored without layout tags.
	Untagged Layouts
	// OpenTable reads one of the actor's tables. If it is nil, they have no rows.
	OpenTable func(TableFile) (Table, error)
	// Log takes what the actor logs. Nil discards it.
	Log *slog.Logger
}

// Load starts a guest and configures it. That guest becomes the actor's first instance.
// Objections to the params are in the description's Problems, and are not an error.
func Load(newGuest NewGuest, cfg Config) (Actor, error) {
	setup, err := encodeSetup(cfg)
	if err != nil {
		return nil, fmt.Errorf("params: %w", err)
	}
	log := newGuestLog(cmp.Or(cfg.Log, slog.New(slog.DiscardHandler)), time.Now)
	a := &guestActor{newGuest: newGuest, config: cfg, setup: setup, log: log}
	first, reply, err := a.start()
	if err != nil {
		return nil, err
	}
	if a.description, err = decodeDescription(reply, cfg.Params); err != nil {
		first.Close()
		return nil, fmt.Errorf("the actor's description of itself is wrong: %w", err)
	}
	a.openTables()
	a.reply = bytes.Clone(reply)
	a.spare.Store(first)
	return a, nil
}

// Reconfigure loads an actor from Load again, with a changed Config. The result need not be closed.
func Reconfigure(actor Actor, change func(*Config)) (Actor, error) {
	a, ok := actor.(*guestActor)
	if !ok {
		return nil, errors.New("the actor takes no params")
	}
	cfg := a.config
	change(&cfg)
	other, err := Load(a.newGuest, cfg)
	if err == nil {
		other.Close()
	}
	return other, err
}

// A guestActor is an Actor whose instances are guests.
type guestActor struct {
	newGuest     NewGuest
	config       Config
	setup, reply []byte
	description  *Description
	tables       []Table
	log          *guestLog
	// spare is the guest that Load started, until it is used.
	spare atomic.Pointer[instance]
}

func (a *guestActor) Description() *Description { return a.description }

func (a *guestActor) NewInstance() (Instance, error) {
	if problems := a.description.Problems; len(problems) > 0 {
		return nil, fmt.Errorf("the actor refuses its params: %s: %s",
			cmp.Or(problems[0].Param, "params"), problems[0].Message)
	}
	if in := a.spare.Swap(nil); in != nil {
		return in, nil
	}
	in, reply, err := a.start()
	if err != nil {
		return nil, err
	}
	// State is named by its index in the description, so instances that differ would mix it up.
	if !bytes.Equal(reply, a.reply) {
		in.Close()
		return nil, errors.New(
			"the actor described itself differently when started again; its set-up must depend on its params alone")
	}
	return in, nil
}

func (a *guestActor) Close() {
	if in := a.spare.Swap(nil); in != nil {
		in.Close()
	}
	a.log.flush()
}

func (a *guestActor) start() (in *instance, reply []byte, err error) {
	in = &instance{actor: a, imports: imports{log: a.log}}
	if in.guest, err = a.newGuest(&in.imports); err != nil {
		return nil, nil, in.imports.explain(err)
	}
	reply, err = in.guest.Configure(bytes.Clone(a.setup))
	if err = cmp.Or(err, in.imports.violation); err != nil {
		in.Close()
		return nil, nil, fmt.Errorf("the actor failed in its set-up: %w", in.imports.explain(err))
	}
	return in, reply, nil
}

type instance struct {
	actor   *guestActor
	guest   Guest
	imports imports
	message []byte
	decoder decoder
}

func (in *instance) Process(call *Call, effects *Effects) error {
	effects.Reset()
	description := in.actor.description
	var err error
	if in.message, err = encodeBatch(recycle(in.message), description, call); err != nil {
		return err
	}

	in.imports.begin(description, call)
	in.imports.pin(in.actor.tables)
	reply, err := in.guest.Process(in.message)
	in.imports.call = nil
	clear(in.imports.rows)
	if in.imports.storeErr != nil {
		return in.imports.storeErr
	}
	if err = cmp.Or(err, in.imports.violation); err != nil {
		trap := &Trap{Cause: in.imports.explain(err), Suspect: -1}
		if cursor := le.Uint32(in.message[CursorOffset:]); uint64(cursor) <= uint64(len(call.Records)) {
			trap.Suspect = int(cursor) - 1
		}
		return trap
	}
	return in.decoder.decode(reply, description, call, effects)
}

func (in *instance) Close() { in.guest.Close() }
