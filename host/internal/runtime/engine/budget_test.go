package engine

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/must"
	sdk "github.com/brume-edge/brume/sdk/go/actor"
)

// randomLimits are so small that every step of a test passes them.
func randomLimits(rng *rand.Rand) limits {
	return limits{
		call: 300 + rng.IntN(2000), items: 1 + rng.IntN(9), unsorted: 1 + rng.IntN(3000), spooled: rng.Int64N(500),
	}
}

// pairs emits one record for each earlier one of its key.
type pairs struct{ earlier sdk.Map[int64, int64] }

func (a *pairs) Setup(s *sdk.Setup) error {
	a.earlier = sdk.NewMap[int64, int64](s, "earlier")
	return nil
}

func (a *pairs) Receive(ctx *sdk.Context, rec sdk.Record) error {
	var n int64
	for _, t := range a.earlier.All(ctx) {
		ctx.Emit().Int("with", t).Send()
		n++
	}
	a.earlier.Set(ctx, n, int64(rec.Time()))
	return nil
}

const heavy = `
[input.in] %s
[actor.pairs]
from = ["in"]
use = "pairs"
[actor.sliding]
from = ["in"]
use = "window"
params = { size = "%s", slide = "1s", aggregates = { n = "count()" } }
[actor.after]
from = ["sliding"]
use = "tally"
parallelism = 2
[actor.ordered]
from = ["sliding", "in"]
use = "number"
order = "time"
[output.paired]
from = ["pairs"]
[output.windows]
from = ["sliding"]
[output.tallies]
from = ["after"]
[output.numbered]
from = ["ordered"]
[output.late]
from = ["after.late"]
`

func TestALargeStepGivesTheSameResultsInParts(t *testing.T) {
	var manyKeys, hotKey []reading
	for i := range int64(3 * maxWakes) {
		manyKeys = append(manyKeys, reading{k: fmt.Sprint("k", i*7919%(3*maxWakes)), t: 100 + i/1000})
	}
	for i := range int64(60) {
		hotKey = append(hotKey, reading{k: "hot", t: 100 + i + i/40*5000})
	}
	for name, c := range map[string]struct {
		readings []reading
		size     string
	}{"many keys": {append(manyKeys, reading{k: "k0", t: 900}), "2s"}, "a hot key and a jump": {hotKey, "10m"}} {
		for _, options := range []string{"", "# defaults"} {
			t.Run(name+options, func(t *testing.T) {
				run := func(limits limits) map[string][]string {
					text := strings.Replace(fmt.Sprintf(heavy, options, c.size), "] \n", "]\n", 1)
					b := newHarness(t, text)
					if b.limits, b.relieves = limits, limits != defaultLimits; b.relieves {
						b.spec.State.Cache = 20 << 10
					}
					b.restart()
					for part := range slices.Chunk(c.readings, 500) {
						b.send(0, part...)
					}
					must.OK(t, b.End(0, true, b.now))
					// At the end, windows that close in stages come in the order of their times.
					slices.Sort(b.got["windows"])
					slices.Sort(b.got["tallies"])
					return b.got
				}
				want := run(defaultLimits)
				got := run(limits{call: 20 << 10, items: 100, unsorted: 30 << 10, spooled: 5000})
				if len(want["windows"]) < 1000 || len(want["tallies"]) < 100 || len(want["late"]) > 0 {
					t.Fatalf("%d windows, %d tallies, %d late",
						len(want["windows"]), len(want["tallies"]), len(want["late"]))
				}
				must.Equal(t, got, want)
			})
		}
	}
}
