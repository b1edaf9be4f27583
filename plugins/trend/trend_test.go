package trend

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/brume-edge/brume/sdk/go/actor"
	"github.com/brume-edge/brume/sdk/go/actortest"
)

var epoch = actor.TimeOf(time.Date(2024, 5, 1, 0, 0, 0, 0, time.UTC))

func reading(after time.Duration, v float64) actortest.Record {
	return actortest.Record{Key: "k", Time: epoch.Add(after), Payload: fmt.Sprintf(`{"v":%v}`, v)}
}

type result struct {
	Slope, Intercept float64
	Count            int
}

func last(t *testing.T, h *actortest.Harness) (r result) {
	t.Helper()
	out := h.Take("")
	if err := json.Unmarshal([]byte(out[len(out)-1].Payload), &r); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestFollowsTheSpanInAnyOrder(t *testing.T) {
	h := actortest.New(t, New, actortest.Params{"field": "v", "over": "10s"})
	h.Send(reading(0, 100), reading(4*time.Second, 108), reading(10*time.Second, 105))
	h.Restart()
	h.Send(reading(0, 1), reading(7*time.Second, 112.5))
	h.SendJSON("k", `{"v":null}`, `{}`)
	h.Want(
		`{"key":"k","time":"2024-05-01T00:00:00Z","slope":null,"intercept":100,"count":1}`,
		`{"key":"k","time":"2024-05-01T00:00:04Z","slope":2,"intercept":108,"count":2}`,
		`{"key":"k","time":"2024-05-01T00:00:10Z","slope":-0.5,"intercept":105,"count":2}`,
		`{"key":"k","time":"2024-05-01T00:00:10Z","slope":-0.5,"intercept":107,"count":3}`)
	h.WantOn("late", reading(0, 1).Payload)
	if n := h.Counter("too_old"); n != 1 {
		t.Errorf("counted %d as too old", n)
	}
}

func TestAlarmsOnceOnCrossing(t *testing.T) {
	h := actortest.New(t, New, actortest.Params{"field": "v", "over": "2s", "alarm_increase": 0.25})
	for i, v := range []float64{4, 5, 10, 20, 20, 30} {
		h.Send(reading(time.Duration(i)*time.Second, v))
	}
	h.WantOn("alarm",
		`{"key":"k","time":"2024-05-01T00:00:02Z","slope":5,"intercept":10,"count":2,"since":"2024-05-01T00:00:01Z",`+
			`"increase":1}`,
		`{"key":"k","time":"2024-05-01T00:00:05Z","slope":10,"intercept":30,"count":2,"since":"2024-05-01T00:00:04Z",`+
			`"increase":0.5}`)

	h.Replace(New, actortest.Params{"field": "v", "over": "2s", "alarm_increase": 0.25, "alarm_count": 3})
	h.Send(reading(time.Minute, 1), reading(time.Minute+time.Second, 9))
	h.WantOn("alarm")
}

// Half a year of large values with small changes, and now and then a wild one.
func TestDoesNotDrift(t *testing.T) {
	const step, span, total = 10 * time.Minute, 144, 26_000
	h, random := actortest.New(t, New, actortest.Params{"field": "v", "over": "24h"}), rand.New(rand.NewPCG(1, 2))
	var values []float64
	for len(values) < total {
		var batch []actortest.Record
		for i := range 500 {
			v := 1e6 + float64(len(values))/100 + random.Float64()
			if i == 500-span-1 && len(values) < total/2 {
				v = 1e18
			}
			batch, values = append(batch, reading(time.Duration(len(values))*step, v)), append(values, v)
		}
		h.Send(batch...)

		var mean, xy, xx float64
		for i, v := range values[len(values)-span:] {
			x := (float64(i) - (span-1)/2.0) * step.Seconds()
			mean, xy, xx = mean+(v-1e6)/span, xy+x*(v-1e6), xx+x*x
		}
		want := result{xy / xx, 1e6 + mean + xy/xx*(span-1)/2*step.Seconds(), span}
		got := last(t, h)
		if got.Count != span || math.Abs(got.Slope/want.Slope-1) > 1e-7 ||
			math.Abs(got.Intercept-want.Intercept) > 1e-7 {
			t.Fatalf("after %d values: got %+v, want %+v", len(values), got, want)
		}
	}
}

// counting reports the size of the trend's map in place of a line, when a record has no value.
type counting struct{ trend }

func (c *counting) Receive(ctx *actor.Context, rec actor.Record) error {
	if !rec.Has(c.field) {
		var n int64
		for range c.points.All(ctx) {
			n++
		}
		ctx.Emit().Int("count", n).Send()
	}
	return c.trend.Receive(ctx, rec)
}

func TestDenseValuesTakeBoundedRoom(t *testing.T) {
	const perSlice, span = 4, 4 * maxPoints
	h := actortest.New(t, func() actor.Actor {
		return &counting{}
	}, actortest.Params{"field": "v", "over": span * time.Millisecond})
	var batch []actortest.Record
	for i := range 3 * span {
		if batch = append(batch, reading(time.Duration(i)*time.Millisecond, float64(i))); (i+1)%span != 0 {
			continue
		}
		h.Send(batch...)
		batch = batch[:0]
		got := last(t, h)
		if got.Count > span || got.Count <= span-perSlice || math.Abs(got.Slope-1000) > 1e-6 ||
			math.Abs(got.Intercept-float64(i)) > 1e-6 {
			t.Errorf("after %d values: %+v", i+1, got)
		}
		if h.SendJSON("k", `{}`); last(t, h).Count > 2*maxPoints+1 {
			t.Errorf("too many entries after %d values", i+1)
		}
	}
}

func TestRejectsWhatIsNoUsableNumber(t *testing.T) {
	h := actortest.New(t, New, actortest.Params{"field": "v", "over": "1s"})
	h.SendJSON("k", `{"v":"warm"}`, `{"v":1e200}`)
	if got := h.Rejections(); len(got) != 2 || len(h.Keys()) > 0 {
		t.Errorf("rejected %v, and kept state for %q", got, h.Keys())
	}
}

func TestBadParams(t *testing.T) {
	got := actortest.Problems(New, actortest.Params{"over": "0s", "alarm_increase": -1, "alarm_count": 1})
	want := []string{
		"field: is required", "over: must be positive", "alarm_increase: must be 0 or more",
		"alarm_count: must be at least 2",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
