package actortest_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/sdk/go/actor"
	"github.com/brume-edge/brume/sdk/go/actortest"
)

// echo passes records on, refuses those from "bad", and ticks each second after one from "clock".
type echo struct{ ticks actor.Counter }

func newEcho() actor.Actor { return &echo{} }

func (e *echo) Setup(s *actor.Setup) error {
	e.ticks = s.Counter("ticks")
	return nil
}

func (e *echo) Receive(ctx *actor.Context, rec actor.Record) error {
	switch rec.Source() {
	case "bad":
		return errors.New("refused")
	case "clock":
		ctx.Log(actor.LevelWarn, "ticking from "+rec.Arrival().String())
		ctx.SetTimer(actor.Timer{Clock: actor.WallClock, Time: ctx.Now().Add(time.Second)})
	}
	ctx.Forward()
	return nil
}

func (e *echo) OnTimer(ctx *actor.Context, _ actor.Timer) error {
	e.ticks.Add(ctx, 1)
	ctx.SetTimer(actor.Timer{Clock: actor.WallClock, Time: ctx.Now().Add(time.Second)})
	return nil
}

// A spy is a test that notes its failures.
type spy struct {
	testing.TB
	failures string
	cleanUp  func()
}

func (s *spy) Fatal(args ...any)                 { s.failures += fmt.Sprint(args...) }
func (s *spy) Errorf(format string, args ...any) { s.failures += fmt.Sprintf(format, args...) }
func (s *spy) Cleanup(f func())                  { s.cleanUp = f }

func TestWhatFailsATest(t *testing.T) {
	sent := func(payload string, want ...string) func(*actortest.Harness) {
		return func(h *actortest.Harness) { h.SendJSON("k", payload); h.Want(want...) }
	}
	for i, test := range []struct {
		run  func(*actortest.Harness)
		want string
	}{
		{sent(`{"a":1,"b":[2.0]}`, `{ "b": [2], "a": 1e0 }`), ""},
		{sent(`9007199254740993`, `9007199254740992`), "got:\n\t9007199254740993"},
		{sent(`{"a":1}`, `{"a":"1"}`), "got:"},
		{sent(`{"a":1,"b":null}`, `{"a":1}`), "got:"},
		{sent(`raw`), "want: nothing"},
		{func(h *actortest.Harness) { h.Take("late") }, `no port "late"`},
		{func(h *actortest.Harness) { h.Counter("tocks") }, `no counter "tocks"`},
		{func(h *actortest.Harness) { h.Send(actortest.Record{Source: "other"}) }, `comes from "other"`},
		{func(h *actortest.Harness) { h.Send(actortest.Record{Source: "bad", Payload: "1"}) }, "rejected 1: refused"},
		{func(h *actortest.Harness) { h.Replace(newEcho, actortest.Params{"x": 1}) }, "x: unknown param"},
	} {
		s := &spy{TB: t}
		test.run(actortest.New(s, newEcho, nil, "good", "bad"))
		s.cleanUp()
		if !strings.Contains(s.failures, test.want) || test.want == "" && s.failures != "" {
			t.Errorf("case %d failed with %q, want %q", i, s.failures, test.want)
		}
	}
}

func TestTheClockStopsAtEachTimer(t *testing.T) {
	h := actortest.New(t, newEcho, nil, "clock")
	h.AdvanceClock(time.Minute)
	h.SendJSON("k", "{}")
	h.AdvanceClock(5500 * time.Millisecond)
	if n := h.Counter("ticks"); n != 5 {
		t.Errorf("%d ticks, want 5", n)
	}
	if logs := h.Logs(); !slices.Equal(logs, []string{"warn: ticking from 1970-01-01T00:01:00Z"}) {
		t.Errorf("logged %q", logs)
	}
}
