package actor_test

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/brume-edge/brume/sdk/go/actor"
	"github.com/brume-edge/brume/sdk/go/actortest"
)

func declare[T any](state *actor.State[T]) func(*actor.Setup) {
	return func(s *actor.Setup) { *state = actor.NewState[T](s, "s") }
}

// convert stores a value, and reads it as another type after a restart.
func convert[To, From any](t testing.TB, value From) (got To, stored string) {
	var from actor.State[From]
	var to actor.State[To]
	s := newStage(t, declare(&from))
	s.do(func(ctx *actor.Context) { from.Set(ctx, value) })
	s.setup = declare(&to)
	s.Restart()
	s.do(func(ctx *actor.Context) { got = to.Get(ctx) })
	return got, s.State("k", "s")
}

func roundTrip[T any](t *testing.T, value T, json string) {
	t.Helper()
	got, stored := convert[T](t, value)
	equal(t, got, value)
	equal(t, stored, json)
}

type tree struct {
	name    string
	Size    float32 `state:"size"`
	next    *tree
	skipped func() `state:"-"`
}

type point struct {
	x    float64
	tags []string
}

func (p *point) EncodeState(e *actor.Encoder) {
	e.Float(p.x)
	for _, tag := range p.tags {
		e.String(tag)
	}
}

func (p *point) DecodeState(d *actor.Decoder) {
	for p.x, p.tags = d.Float(), p.tags[:0]; d.More(); {
		p.tags = append(p.tags, d.String())
	}
}

func TestStoredTypes(t *testing.T) {
	roundTrip(t, false, `false`)
	roundTrip(t, int8(-128), `-128`)
	roundTrip(t, uint32(math.MaxUint32), `4294967295`)
	roundTrip(t, uint64(math.MaxUint64), `-1`)
	roundTrip(t, math.Inf(1), `null`)
	roundTrip(t, "héllo", `"héllo"`)
	roundTrip(t, [][]byte{nil, {}, {1}}, `[null,"","AQ=="]`)
	roundTrip(t, [2]int16{-1, 2}, `[-1,2]`)
	roundTrip(t, [][]int{nil, {}, {1}}, `[null,[],[1]]`)
	roundTrip(t, actor.Time(1), `"1970-01-01T00:00:00.000000001Z"`)
	roundTrip(t, []time.Time{{}, time.Unix(1, 0).UTC()}, `[null,"1970-01-01T00:00:01Z"]`)
	roundTrip(t, []actor.Value{actor.IntValue(1<<53 + 1), {}, actor.JSONValue([]byte(`{"a":1}`))},
		`[9007199254740993,null,{"a":1}]`)
	roundTrip(t, map[string][]bool{"b": {true}, "a": nil, "c": {}}, `{"a":null,"b":[true],"c":[]}`)
	roundTrip(t, map[int8]tree{-1: {name: "x"}}, `{"-1":{"name":"x","size":0,"next":null}}`)
	roundTrip(t, tree{"a", 0.5, &tree{name: "b"}, nil},
		`{"name":"a","size":0.5,"next":{"name":"b","size":0,"next":null}}`)
	roundTrip(t, point{1, []string{"a"}}, `[1,"a"]`)
	roundTrip(t, []*point{{x: 1}, nil, {x: 2}}, `[[1],null,[2]]`)
}

func TestStateSurvivesChangedFields(t *testing.T) {
	type before struct {
		a       int32
		dropped []tree
		b       string
	}
	type after struct {
		b     string
		added bool
		a     float64
	}
	got, _ := convert[after](t, before{7, []tree{{}}, "x"})
	equal(t, got, after{b: "x", added: false, a: 7})
	p, _ := convert[point](t, []int{})
	equal(t, p, point{})
}

func TestStateMistakes(t *testing.T) {
	wantPanic(t, `state "s" holds "x" where the actor wants a whole number`, func() { convert[int](nil, "x") })
	wantPanic(t, `holds 300 where`, func() { convert[uint8](nil, 300) })
	wantPanic(t, `holds 1 where the actor wants the list`, func() { convert[point](nil, 1) })
	wantPanic(t, `cannot store the type chan int`, func() { convert[int](nil, struct{ c chan int }{}) })
	wantPanic(t, "not declared", func() {
		newStage(nil, nil).do(func(ctx *actor.Context) { actor.State[int]{}.Get(ctx) })
	})
	wantPanic(t, "needs a name of its own", func() {
		newStage(nil, func(s *actor.Setup) { actor.NewState[int](s, "s"); actor.NewList[int](s, "s") })
	})
}

func TestHasAndClear(t *testing.T) {
	var n actor.State[int]
	s := newStage(t, declare(&n))
	s.do(func(ctx *actor.Context) {
		equal(t, n.Has(ctx), false)
		n.Set(ctx, 0)
		equal(t, n.Has(ctx), true)
	})
	s.do(func(ctx *actor.Context) {
		equal(t, n.Has(ctx), true)
		*n.Edit(ctx) += 2
	})
	s.do(func(ctx *actor.Context) {
		equal(t, n.Get(ctx), 2)
		n.Clear(ctx)
		equal(t, n.Get(ctx), 0)
		equal(t, n.Has(ctx), false)
	})
	equal(t, len(s.Keys()), 0)
}

func TestMemoryGivenToSetIsNotDecodedInto(t *testing.T) {
	var state actor.State[point]
	s := newStage(t, declare(&state))
	shared := []string{"default"}
	s.do(func(ctx *actor.Context) { state.Set(ctx, point{tags: []string{"own"}}) })
	s.with(actortest.Record{Key: "other"}, func(ctx *actor.Context, _ actor.Record) {
		state.Set(ctx, point{tags: shared})
	})
	s.do(func(ctx *actor.Context) { equal(t, state.Get(ctx).tags, []string{"own"}) })
	equal(t, shared, []string{"default"})
}

func TestUpgrade(t *testing.T) {
	var celsius actor.State[float64]
	var label actor.State[string]
	s := newStage(t, declare(&celsius))
	s.do(func(ctx *actor.Context) { celsius.Set(ctx, 21.5) })
	s.setup = func(s *actor.Setup) {
		s.StateVersion(1, 0)
		declare(&celsius)(s)
		label = actor.NewState[string](s, "label")
	}
	s.upgrade = func(ctx *actor.Context, from int) error {
		equal(t, from, 0)
		label.Set(ctx, actor.FloatValue(celsius.Get(ctx)).String()+" °C")
		celsius.Clear(ctx)
		return nil
	}
	s.Replace(s.new, nil)
	for range 2 {
		s.do(func(ctx *actor.Context) { equal(t, label.Get(ctx), "21.5 °C") })
	}
	equal(t, s.State("k", "s"), "")
}

func TestAFailedUpgradeIsATrap(t *testing.T) {
	var n actor.State[int]
	s := newStage(nil, declare(&n))
	s.do(func(ctx *actor.Context) { n.Set(ctx, 1) })
	s.setup = func(s *actor.Setup) { s.StateVersion(2, 0) }
	s.upgrade = func(*actor.Context, int) error { return errors.New("too old") }
	s.Replace(s.new, nil)
	wantPanic(t, "cannot upgrade state from version 0: too old", func() { s.do(func(*actor.Context) {}) })
}
