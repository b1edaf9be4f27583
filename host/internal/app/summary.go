package app

import (
	"errors"
	"slices"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/linked"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/plugins"
	"github.com/brume-edge/brume/sdk/go/actor"
)

// Summarize returns a key's state as a JSON object with names that people can read, or nil if the actor is no
// plugins.Summarizer. entries is a result of KeyEntries. The work is done by an instance of its own, so it neither
// waits for the pipeline nor changes it.
func (l *Live) Summarize(i int, key []byte, entries []store.Change) ([]byte, error) {
	running := l.running(i)
	desc := running.Description()
	// A standard actor that runs as a module stores the same as the linked one.
	newActor := plugins.Standard()[desc.Name]
	if newActor == nil {
		return nil, nil
	}
	summarizer, ok := newActor().(plugins.Summarizer)
	if !ok {
		return nil, nil
	}
	code, err := abi.LoadLike(running, linked.Guest(func() actor.Actor { return summaryActor{summarizer} }))
	if code == nil {
		return nil, err
	}
	defer code.Close()
	state, err := store.ParseKeyState(entries[0].Value, desc.Values)
	if own := code.Description(); err != nil || own.StateVersion != state.Version ||
		!slices.Equal(own.Values, desc.Values) {
		return nil, err
	}
	instance, err := code.NewInstance()
	if err != nil {
		return nil, err
	}
	defer instance.Close()
	var effects abi.Effects
	err = instance.Process(&abi.Call{
		Keys: []abi.Key{
			{Key: key, Values: state.Values[:len(desc.Values)], Version: state.Version, Watermark: record.NoTime},
		},
		Records: []abi.Record{
			{
				Record: &record.Record{Key: key}, Watermark: record.NoTime,
				Fields: make([]record.Value, len(desc.Fields)),
			},
		},
		Collections: excerpt{desc.Collections, len(store.Collections.Of(l.Spec.Actors[i].Name)), entries[1:]},
	}, &effects)
	if err != nil {
		return nil, err
	}
	return effects.Emits[0].Payload, nil
}

// A summaryActor answers any record with the summary of its key.
type summaryActor struct{ plugins.Summarizer }

func (s summaryActor) Receive(ctx *actor.Context, _ actor.Record) error {
	out := ctx.Emit()
	s.Summarize(ctx, out)
	out.Send()
	return nil
}

// Upgrade is never called, but an actor that reads older state must have it.
func (summaryActor) Upgrade(*actor.Context, int) error { return errors.ErrUnsupported }

// An excerpt serves one key's collections, from their stored entries. It supports only Get.
type excerpt struct {
	names []string
	// spaceLength is that of the entries' common prefix.
	spaceLength int
	entries     []store.Change
}

func (x excerpt) Get(c abi.Collection, wanted []byte) ([]byte, bool, error) {
	for _, stored := range x.entries {
		name, entry, value, err := engine.ParseCollection(stored.Key[x.spaceLength:], stored.Value)
		if err != nil || string(name) == x.names[c.Index] && string(entry) == string(wanted) {
			return value, err == nil, err
		}
	}
	return nil, false, nil
}

func (excerpt) Put(abi.Collection, []byte, []byte) error { return errors.ErrUnsupported }
func (excerpt) Delete(abi.Collection, []byte) error      { return errors.ErrUnsupported }

func (excerpt) Scan(abi.Collection, []byte, bool) (entry, value []byte, ok bool, err error) {
	return nil, nil, false, errors.ErrUnsupported
}
