package operators

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/core/record"
)

const reorderPipeline = `
[input.in]
watermark = "input"
max_delay = "%s"
[actor.sorted]
from = ["in"]
use = "reorder"
[output.out]
from = ["sorted"]
[output.late]
from = ["sorted.late"]
`

// reorderTrial returns a trial and what it must emit.
func reorderTrial(rng *rand.Rand, n int, keys []string, delay time.Duration) (tr trial, onTime, late []emitted) {
	tr.text = fmt.Sprintf(reorderPipeline, delay)
	latest := int64(0)
	for i := range n {
		key, t := pick(rng, keys...), int64(i/2+rng.IntN(12))*1e9
		m, meta := sample(key, t, fmt.Sprintf(`"i": %d.50`, i)), ""
		if rng.IntN(2) == 0 {
			m.Meta, meta = record.Meta{{Name: "h", Value: fmt.Append(nil, i)}, {Name: "h"}}, fmt.Sprintf("h=%d h= ", i)
		}
		tr.messages, latest = append(tr.messages, m), max(latest, t)
		if e := (emitted{key, t, string(m.Payload), meta}); t < latest-int64(delay) {
			late = append(late, e)
		} else {
			onTime = append(onTime, e)
		}
	}
	slices.SortStableFunc(onTime, byEventTime)
	return tr, onTime, late
}

func byEventTime(a, b emitted) int { return cmp.Compare(a.time, b.time) }

func identical(a, b emitted) bool { return a == b }

func TestReorderSortsWhatIsNotLate(t *testing.T) {
	eachSeed(t, 60, func(t *testing.T, rng *rand.Rand) {
		tr, onTime, late := reorderTrial(rng, 150, []string{"a", "b", "c"},
			time.Duration(pick(rng, 0, 3, 8, 1000))*time.Second)
		got := tr.run(t, rng)
		tr.compare(t, "out", byKey(got["out"]), byKey(onTime), identical)
		tr.compare(t, "late", got["late"], late, identical)
		if !slices.IsSortedFunc(got["out"], byEventTime) {
			t.Errorf("the keys together are not in time order: %v", got["out"])
		}
	})
}

func TestReorderHoldsMoreRecordsThanAKeyHasTimers(t *testing.T) {
	eachSeed(t, 4, func(t *testing.T, rng *rand.Rand) {
		tr, onTime, _ := reorderTrial(rng, 3000, []string{"a"}, time.Duration(pick(rng, 130, 1300))*time.Second)
		tr.compare(t, "out", tr.run(t, rng)["out"], onTime, identical)
	})
}
