// Package linked runs actors that are compiled into the host. They get the
// same messages as modules do, but no sandbox: nothing bounds their time or memory.
package linked

import (
	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/sdk/go/actor"
)

// Guest returns a way to start instances of an actor. A panic in one is the error of its call.
func Guest(newActor func() actor.Actor) abi.NewGuest {
	return func(host abi.Imports) (abi.Guest, error) {
		g := &guest{imports: imports{Imports: host}}
		g.runner = actor.NewRunner(newActor, &g.imports)
		return g, nil
	}
}

type guest struct {
	runner  *actor.Runner
	imports imports
}

func (g *guest) Configure(message []byte) ([]byte, error) {
	return g.result(g.runner.Configure(message))
}

func (g *guest) Process(message []byte) ([]byte, error) {
	return g.result(g.runner.Process(message))
}

func (g *guest) Close() {}

// result prefers an import's error to the actor's, even if the actor recovered from it.
func (g *guest) result(reply []byte, err error) ([]byte, error) {
	if g.imports.err != nil {
		return nil, g.imports.err
	}
	return reply, err
}

// imports ends the call at the host's first error, as a trap ends a module's.
type imports struct {
	abi.Imports
	err error
}

func (m *imports) check(err error) {
	if err != nil {
		m.err = err
		panic(err)
	}
}

func (m *imports) Get(key, collection uint32, entry []byte) ([]byte, bool) {
	value, ok, err := m.Imports.Get(abi.Collection{Key: key, Index: collection}, entry)
	m.check(err)
	return value, ok
}

func (m *imports) Put(key, collection uint32, entry, value []byte) {
	m.check(m.Imports.Put(abi.Collection{Key: key, Index: collection}, entry, value))
}

func (m *imports) Delete(key, collection uint32, entry []byte) {
	m.check(m.Imports.Delete(abi.Collection{Key: key, Index: collection}, entry))
}

func (m *imports) Scan(key, collection uint32, from []byte, reverse bool) (entry, value []byte, ok bool) {
	entry, value, ok, err := m.Imports.Scan(abi.Collection{Key: key, Index: collection}, from, reverse)
	m.check(err)
	return entry, value, ok
}
