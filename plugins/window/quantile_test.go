package window_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/brume-edge/brume/plugins/window"
	"github.com/brume-edge/brume/sdk/go/actortest"
)

func TestQuantilesAreWithinOnePercentInAnyOrder(t *testing.T) {
	percents := aggregates{}
	for _, percent := range []int{0, 1, 7, 50, 95, 99, 100} {
		percents[fmt.Sprint(percent)] = fmt.Sprintf("quantile(v, %v)", float64(percent)/100)
	}
	rng := rand.New(rand.NewPCG(1, 0))
	for name, c := range map[string]struct {
		draw  func() float64
		error float64
	}{
		"few":         {func() float64 { return float64(rng.IntN(128)-60) / 10 }, 0},
		"narrow":      {func() float64 { return 70 + rng.Float64() }, 0.0002},
		"around zero": {func() float64 { return rng.NormFloat64() * float64(rng.IntN(3)) }, 0.01},
		"negative":    {func() float64 { return -rng.ExpFloat64() }, 0.01},
		"any size":    {func() float64 { return rng.NormFloat64() * math.Pow10(rng.IntN(600)-300) }, 0.01},
	} {
		const perSecond = 300
		var values []float64
		var records []actortest.Record
		for i := range 6 * perSecond {
			values = append(values, c.draw())
			records = append(records, at(i/perSecond, values[i]))
		}
		run := func() []actortest.Record {
			h := actortest.New(t, window.New, params{"size": "3s", "slide": "1s", "aggregates": percents})
			h.MaxDelay = time.Minute
			for batch := range slices.Chunk(records, 100) {
				h.Send(batch...)
			}
			h.End()
			return h.Take("")
		}
		ordered := run()
		rng.Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })
		shuffled := run()
		for i := range 8 {
			if ordered[i].Payload != shuffled[i].Payload {
				t.Errorf("%s: in order\n%s\nshuffled\n%s", name, ordered[i].Payload, shuffled[i].Payload)
			}
			var got map[string]any
			if err := json.Unmarshal([]byte(ordered[i].Payload), &got); err != nil {
				t.Fatal(err)
			}
			sorted := slices.Sorted(slices.Values(values[max(i-2, 0)*perSecond : min(i+1, 6)*perSecond]))
			for text := range percents {
				percent, _ := strconv.Atoi(text)
				want := sorted[max((percent*len(sorted)+99)/100-1, 0)]
				if x := got[text].(float64); math.Abs(x-want) > c.error*math.Abs(want) {
					t.Errorf("%s: window %d has %v at %d%%, want %v", name, i, x, percent, want)
				}
			}
		}
	}
}

func TestQuantilesOfSessionsAndCounts(t *testing.T) {
	for _, p := range []params{{"gap": "1ns"}, {"count": 4}} {
		p["aggregates"] = aggregates{"median": "quantile(v, .5)"}
		h := actortest.New(t, window.New, p)
		h.Send(at(0, 4), at(0, `"+0.1"`), at(0, 0), at(0, 9))
		h.End()
		h.Want(`{"key":"k","start":"1970-01-01T00:00:00Z","end":"1970-01-01T00:00:00.000000001Z","median":0.1}`)
	}
}
