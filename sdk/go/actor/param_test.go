package actor_test

import (
	"testing"
	"time"

	"github.com/brume-edge/brume/sdk/go/actor"
	"github.com/brume-edge/brume/sdk/go/actortest"
)

type settings struct {
	n      int64
	f      float64
	b      bool
	d      time.Duration
	kind   string
	summer time.Duration
	names  map[string][]string
}

func (got *settings) actor() actor.Actor {
	return &script{setup: func(s *actor.Setup) {
		got.n = s.Param("n", "").Required().Int()
		got.f = s.Param("f", "").Default(1.5).Float()
		got.b = s.Param("b", "").Bool()
		got.d = s.Param("d", "").Default(time.Minute).Duration()
		got.kind = s.Param("kind", "").Default("inner").OneOf("inner", "left")
		got.summer = s.Param("zone", "").Zone().Offset(actor.TimeOf(time.Date(2024, 7, 1, 0, 0, 0, 0, time.UTC)))
		for _, member := range s.Param("names", "").Members() {
			got.names = map[string][]string{member.Name(): member.Get("of").Strings()}
		}
	}}
}

func TestParams(t *testing.T) {
	var got settings
	actortest.New(t, got.actor, actortest.Params{"n": 3.0})
	equal(t, got, settings{n: 3, f: 1.5, d: time.Minute, kind: "inner"})

	actortest.New(t, got.actor, actortest.Params{
		"n": "9007199254740993", "f": "2", "b": "true", "d": "1d12h", "kind": "left", "zone": "Europe/Berlin",
		"names": actortest.Params{"a": actortest.Params{"of": []string{"x"}}},
	})
	equal(t, got, settings{1<<53 + 1, 2, true, 36 * time.Hour, "left", 2 * time.Hour, map[string][]string{"a": {"x"}}})
}

func TestEveryProblemIsReportedOnce(t *testing.T) {
	var got settings
	equal(t, actortest.Problems(got.actor, nil), []string{"n: is required"})
	equal(t, actortest.Problems(got.actor, actortest.Params{
		"n": 1.5, "f": "fast", "b": 2, "d": 30, "kind": "outer", "zone": "Mars/Olympus", "typo": 1,
		"names": actortest.Params{"a": actortest.Params{"of": []int{1}, "off": 1}, "b": []int{}},
	}), []string{
		"n: must be a whole number, not 1.5",
		`f: must be a number, not "fast"`,
		"b: must be true or false, not 2",
		`d: must be a duration such as "30s", "1h30m" or "7d", not 30`,
		`kind: must be one of inner, left, not "outer"`,
		`zone: must be a time zone such as "Europe/Berlin", not "Mars/Olympus"`,
		"names.a.of.0: must be text in quotes, not 1",
		"names.b: must be a table, not a list",
		"names.a.off: is unknown; the keys here are of",
		"typo: unknown param",
	})
}
