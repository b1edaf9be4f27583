package actor_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/brume-edge/brume/sdk/go/actor"
	"github.com/brume-edge/brume/sdk/go/actortest"
)

func shown[T any](v T, err error) string {
	if err != nil {
		return "-"
	}
	return fmt.Sprint(v)
}

func TestFieldsAsEachType(t *testing.T) {
	var f actor.Field
	s := newStage(t, func(s *actor.Setup) { f = s.Field("f") })
	for value, want := range map[string][5]string{ // Float, Int, Bool, String, Timestamp
		`1`:                      {"1", "1", "true", "1", "1970-01-01T00:00:01Z"},
		`2.0`:                    {"2", "2", "-", "2", "1970-01-01T00:00:02Z"},
		`2.5`:                    {"2.5", "-", "-", "2.5", "1970-01-01T00:00:02.5Z"},
		`"0071"`:                 {"71", "71", "-", "0071", "1970-01-01T00:01:11Z"},
		`"False"`:                {"-", "-", "false", "False", "-"},
		`true`:                   {"-", "-", "true", "true", "-"},
		`"2024-01-01T00:00:00Z"`: {"-", "-", "-", "2024-01-01T00:00:00Z", "2024-01-01T00:00:00Z"},
		`100000000000000000000`:  {"1e+20", "-", "-", "100000000000000000000", "-"},
		`[1]`:                    {"-", "-", "-", "-", "-"},
		`null`:                   {"-", "-", "-", "-", "-"},
	} {
		s.with(actortest.Record{Payload: `{"f":` + value + `}`}, func(_ *actor.Context, r actor.Record) {
			equal(t, [5]string{
				shown(r.Float(f)), shown(r.Int(f)), shown(r.Bool(f)), shown(r.String(f)), shown(r.Timestamp(f)),
			}, want)
		})
	}
	s.with(actortest.Record{Payload: `{}`}, func(_ *actor.Context, r actor.Record) {
		_, err := r.Float(f)
		equal(t, err.Error(), `field "f" is missing`)
		_, err = r.Int(actor.Field{})
		equal(t, err.Error(), "a Field was not declared; assign it from Setup.Field")
	})
}

func TestNumbersInTextAndPastAnInt64(t *testing.T) {
	var f, id actor.Field
	s := newStage(t, func(s *actor.Setup) { id, f = s.Identifier("f"), s.Field("f") })
	for value, want := range map[string][3]string{ // Number, Uint, and String of an identifier
		`"+21.50"`:               {"21.5", "-", "+21.50"},
		`" 2.1e+01"`:             {"21", "21", " 2.1e+01"},
		`1.10`:                   {"1.1", "-", "1.10"},
		`-1`:                     {"-1", "-", "-1"},
		`18446744073709551615`:   {"18446744073709551615", "18446744073709551615", "18446744073709551615"},
		`"18446744073709551615"`: {"18446744073709551615", "18446744073709551615", "18446744073709551615"},
		`18446744073709551616`:   {"-", "-", "18446744073709551616"},
		`"0x10"`:                 {"-", "-", "0x10"},
		`"NaN"`:                  {"-", "-", "NaN"},
	} {
		s.with(actortest.Record{Payload: `{"f":` + value + `}`}, func(_ *actor.Context, r actor.Record) {
			equal(t, [3]string{shown(r.Number(f)), shown(r.Uint(f)), shown(r.String(id))}, want)
		})
	}
}

func TestKeysAndValuesMayBeKept(t *testing.T) {
	var f actor.Field
	s := newStage(t, func(s *actor.Setup) { f = s.Field("f") })
	var kept, want []string
	for i := range 2000 {
		s.with(actortest.Record{Key: fmt.Sprint("key", i), Payload: fmt.Sprintf(`{"f":"text%d"}`, i)},
			func(_ *actor.Context, r actor.Record) {
				kept = append(kept, r.Key(), r.Value(f).String())
			})
		want = append(want, fmt.Sprint("key", i), fmt.Sprint("text", i))
	}
	equal(t, slices.Equal(kept, want), true)
}

func TestUnfold(t *testing.T) {
	var f actor.Field
	s := newStage(t, func(s *actor.Setup) { f = s.Field("f") })
	s.with(actortest.Record{Payload: `{"f":{"a":[1,{"b":"c"}],"d":null}}`}, func(ctx *actor.Context, r actor.Record) {
		v := ctx.Unfold(r.Value(f))
		items := slices.Collect(v.Get("a").Items())
		equal(t, []actor.Value{items[0], items[1].Get("b"), v.Get("d"), v.Get("e")},
			[]actor.Value{actor.IntValue(1), actor.StringValue("c"), actor.NullValue(), {}})
		ctx.Emit().SendValue(v)
	})
	s.Want(`{"a":[1,{"b":"c"}],"d":null}`)
}

func TestCompareIsAnExactOrder(t *testing.T) {
	i, u, f := actor.IntValue, actor.UintValue, actor.FloatValue
	ascending := [][]actor.Value{
		{{}}, {actor.NullValue()}, {actor.BoolValue(false)}, {actor.BoolValue(true)},
		{f(math.NaN())}, {f(-1e19)}, {i(math.MinInt64), f(-1 << 63)}, {f(-1.5)}, {i(-1), f(-1)}, {f(-0.5)},
		{i(0), f(0), f(math.Copysign(0, -1))}, {f(0.5)}, {i(1 << 53), f(1 << 53)}, {i(1<<53 + 1)}, {f(1<<53 + 2)},
		{i(math.MaxInt64)}, {f(1 << 63), u(1 << 63)}, {u(1<<63 + 1)}, {u(1e19), f(1e19)}, {u(math.MaxUint64)},
		{f(1 << 64)}, {f(math.Inf(1))},
		{actor.StringValue("")}, {actor.StringValue("a")}, {actor.JSONValue([]byte("[]"))},
		{actor.TimeValue(-1)}, {actor.TimeValue(1)},
	}
	for m, vs := range ascending {
		for n, ws := range ascending {
			for _, v := range vs {
				for _, w := range ws {
					if v.Compare(w) != max(-1, min(1, m-n)) || v.Equal(w) != (m == n) {
						t.Errorf("%v against %v: Compare %d, Equal %t", v, w, v.Compare(w), v.Equal(w))
					}
				}
			}
		}
	}
}

func TestTimeArithmeticDoesNotWrap(t *testing.T) {
	const last = actor.Time(math.MaxInt64)
	equal(t, []actor.Time{actor.NoTime.Add(-1), last.Add(1), actor.Time(-1).Truncate(10), actor.Time(19).Truncate(10)},
		[]actor.Time{actor.NoTime, last, -10, 10})
	equal(t, []int64{int64(actor.Time(1).Sub(actor.NoTime)), int64(actor.NoTime.Sub(1))},
		[]int64{math.MaxInt64, math.MinInt64})
	equal(t, actor.TimeOf(last.UTC().AddDate(1, 0, 0)), last)
}

func TestEmit(t *testing.T) {
	var side actor.Port
	s := newStage(t, func(s *actor.Setup) { side = s.Port("side") })
	in := actortest.Record{Key: "k", Time: 5, Payload: `{ "as": "is" }`, Meta: map[string]string{"a": "1"}}
	s.with(in, func(ctx *actor.Context, _ actor.Record) {
		outer := ctx.Emit().Value("gone", actor.Value{}).List("l").Float("", math.NaN()).Table("").
			Bool("b", true).End().Int("", 1).End()
		ctx.Emit().String("never", "sent")
		ctx.Emit().To(side).WithKey("").WithTime(7).WithMeta("a", "2").SendBytes([]byte{0xff})
		outer.Bytes("bytes", []byte{1}).JSON("json", []byte("[ 1 ]")).Table("open").Send()
		ctx.Forward()
		ctx.Emit().To(side).SendTombstone()
	})
	equal(t, s.Take(""), []actortest.Record{
		{Key: "k", Time: 5, Meta: in.Meta, Payload: `{"l":[null,{"b":true},1],"bytes":"AQ==","json":[1],"open":{}}`},
		in,
	})
	equal(t, s.Take("side"), []actortest.Record{
		{Time: 7, Meta: map[string]string{"a": "2"}, Payload: "\xff"},
		{Key: "k", Time: 5, Meta: in.Meta, Tombstone: true},
	})
}

func TestMembersOfEveryLengthComeOutWhole(t *testing.T) {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	for n := range len(letters) {
		name, text := letters[:n], letters[n:]
		s := newStage(t, nil) // whose buffers have yet to grow
		s.do(func(ctx *actor.Context) { ctx.Emit().String(name, text).Table(text).Int(name, 7).Send() })
		equal(t, s.Take("")[0].Payload, `{"`+name+`":"`+text+`","`+text+`":{"`+name+`":7}}`)
	}
}

func TestARecordCanBeHeldAndEmittedUnchanged(t *testing.T) {
	type held struct {
		payload []byte
		meta    actor.Metadata
	}
	var state actor.State[held]
	s := newStage(t, func(s *actor.Setup) { s.NeedPayload(); s.NeedMetadata(); declare(&state)(s) })
	s.MaxDelay = 1
	s.onTimer = func(ctx *actor.Context, _ actor.Timer) error {
		ctx.Emit().WithMetadata(state.Get(ctx).meta).SendBytes(state.Get(ctx).payload)
		return nil
	}
	for i, in := range []actortest.Record{
		{Payload: "raw\x00", Meta: map[string]string{"a": "", "b": "2"}}, {}, {Tombstone: true},
	} {
		in.Time = actor.Time(10 * i)
		s.with(in, func(ctx *actor.Context, r actor.Record) {
			b, _ := r.Meta().Get("b")
			equal(t, b == in.Meta["b"] && maps.Equal(maps.Collect(r.Meta().All()), in.Meta), true)
			state.Set(ctx, held{r.Payload(), r.Meta()})
			ctx.SetTimer(actor.Timer{Time: r.Time()})
		})
		s.AdvanceWatermark(in.Time)
		equal(t, s.Take(""), []actortest.Record{in})
	}
}

func TestEmitMistakes(t *testing.T) {
	for want, step := range map[string]func(*actor.Context, actor.Record){
		"sent twice":         func(ctx *actor.Context, _ actor.Record) { e := ctx.Emit(); e.Send(); e.Send() },
		"no Table or List":   func(ctx *actor.Context, _ actor.Record) { ctx.Emit().End() },
		"be sent with Send":  func(ctx *actor.Context, _ actor.Record) { ctx.Emit().Int("n", 1).Forward() },
		"call NeedPayload":   func(_ *actor.Context, r actor.Record) { r.Payload() },
		"gave \"{\" as JSON": func(ctx *actor.Context, _ actor.Record) { ctx.Emit().JSON("j", []byte("{")).Send() },
	} {
		wantPanic(t, want, func() { newStage(nil, nil).with(actortest.Record{}, step) })
	}
}
