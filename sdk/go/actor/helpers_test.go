package actor_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/brume-edge/brume/sdk/go/actor"
	"github.com/brume-edge/brume/sdk/go/actortest"
)

// A script is an actor written in place. Its handlers may be changed between records.
type script struct {
	setup   func(*actor.Setup)
	receive func(*actor.Context, actor.Record) error
	onTimer func(*actor.Context, actor.Timer) error
	upgrade func(*actor.Context, int) error
}

func (s *script) Setup(setup *actor.Setup) error {
	if s.setup != nil {
		s.setup(setup)
	}
	return nil
}

func (s *script) Receive(ctx *actor.Context, rec actor.Record) error { return s.receive(ctx, rec) }
func (s *script) OnTimer(ctx *actor.Context, t actor.Timer) error    { return s.onTimer(ctx, t) }
func (s *script) Upgrade(ctx *actor.Context, from int) error         { return s.upgrade(ctx, from) }
func (s *script) new() actor.Actor                                   { return s }

// A stage runs steps as the Receive of an actor, each in a call of its own.
type stage struct {
	*actortest.Harness
	*script
}

// newStage starts an actor. With a nil t its failures are panics, for wantPanic.
func newStage(t testing.TB, setup func(*actor.Setup)) stage {
	s := &script{setup: setup}
	return stage{actortest.New(t, s.new, nil), s}
}

func (s stage) with(r actortest.Record, step func(*actor.Context, actor.Record)) {
	s.receive = func(ctx *actor.Context, rec actor.Record) error {
		step(ctx, rec)
		return nil
	}
	s.Send(r)
}

func (s stage) do(step func(*actor.Context)) {
	s.with(actortest.Record{Key: "k"}, func(ctx *actor.Context, _ actor.Record) { step(ctx) })
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func wantPanic(t *testing.T, want string, f func()) {
	t.Helper()
	defer func() {
		t.Helper()
		if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
			t.Errorf("got the panic %q, want one with %q", got, want)
		}
	}()
	f()
}
