package operators

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// A gateway runs silence live, one second at a time. What is sent while it is stopped or cut off is lost.
type gateway struct {
	*host
	second int
	// skews are how far the devices' clocks are ahead of the host's.
	skews map[string]int
	// noticed has, for each result, its key and state, and the second in which it came.
	noticed []notice
}

type notice struct {
	Key, State string
	second     int
}

const gatewayStart = 1_800_000_000

func newGateway(t *testing.T, rng *rand.Rand, watermark, params string) *gateway {
	g := &gateway{host: newHost(t, trial{text: fmt.Sprintf(`
[input.in]
%s
[actor.quiet]
from = ["in"]
use = "silence"
params = { %s }
[output.out]
from = ["quiet"]
`, watermark, params)}, rng)}
	t.Cleanup(func() { g.engine.Close() })
	return g
}

func (g *gateway) now() int64 { return int64(gatewayStart+g.second) * 1e9 }

// receive takes a device's record of some second.
func (g *gateway) receive(key string, sent int) {
	m := sample(key, int64(gatewayStart+sent+g.skews[key])*1e9)
	g.must(g.engine.Step(0, g.decode(0, []record.Message{m.Message}, g.now()), g.now()))
}

// tick ends a second.
func (g *gateway) tick(connected bool) {
	g.must(g.engine.Silence(0, connected, nil, g.now()))
	for _, e := range g.progress.got["out"][len(g.noticed):] {
		n := notice{second: g.second}
		g.must(json.Unmarshal([]byte(e.payload), &n))
		g.noticed = append(g.noticed, n)
	}
	g.second++
}

func (g *gateway) listen(seconds int, connected bool) {
	for range seconds {
		g.tick(connected)
	}
}

func (g *gateway) stop(seconds int) {
	g.commit()
	g.second += seconds
	g.restart()
}

// want checks that the results are these, each no sooner than its second, and at most within seconds later.
func (g *gateway) want(within int, want ...notice) {
	g.t.Helper()
	if !slices.EqualFunc(g.noticed, want, func(got, want notice) bool {
		return got.Key == want.Key && got.State == want.State &&
			got.second >= want.second && got.second <= want.second+within
	}) {
		g.t.Fatalf("got  %v\nwant %v\n%s", g.noticed, want, g.text)
	}
}

var watermarks = []string{
	"", `watermark = "input"`, "watermark = \"input\"\nmax_delay = \"0s\"", `watermark = "per_key"`,
}

func TestSilenceBlamesOnlyTheDeviceThatDied(t *testing.T) {
	eachSeed(t, 100, func(t *testing.T, rng *rand.Rand) {
		const after = 60
		watermark := pick(rng, watermarks...)
		g := newGateway(t, rng, watermark, `after = "60s"`)
		if watermark == "" {
			g.skews = map[string]int{"a": pick(rng, 0, -300, 3600), "b": pick(rng, 0, 40)}
		}
		period := pick(rng, 1, 7, 50)
		phases := map[string]int{"a": rng.IntN(period), "b": rng.IntN(period), "c": rng.IntN(period)}
		alive := slices.Clone(plantKeys)
		live := func(seconds int) {
			for range seconds {
				for _, key := range alive {
					if g.second%period == phases[key] {
						g.receive(key, g.second)
					}
				}
				g.tick(true)
			}
		}
		outage := func() {
			if length := pick(rng, 3, 30, 58, 200, 2000); rng.IntN(2) == 0 {
				g.stop(length)
				g.tick(false)
			} else {
				g.listen(length, false)
			}
		}
		for range 4 {
			live(period + rng.IntN(100))
			outage()
		}
		live(2 * period)
		g.want(0)

		// Some die in an outage, after which a broker may still have their last words.
		died, dead := g.second, alive[pick(rng, 0, 2):]
		outage()
		if alive = alive[:len(alive)-len(dead)]; period > 1 && rng.IntN(2) == 0 {
			g.receive("c", died)
		}
		resumed := g.second
		live(4 * after)
		var want []notice
		for _, key := range dead {
			want = append(want, notice{key, "silent", resumed + after - 1})
		}
		slices.SortFunc(g.noticed, func(a, b notice) int { return int(a.Key[0]) - int(b.Key[0]) })
		g.want(20, want...)
	})
}

func TestSilenceIsNoticedOnALinkThatKeepsFailing(t *testing.T) {
	g := newGateway(t, nil, "", `after = "10m", expect = ["b"]`)
	g.receive("a", 0)
	for range 12 {
		g.listen(int(4*time.Minute/time.Second), true)
		g.listen(20, false)
	}
	slices.SortFunc(g.noticed, func(a, b notice) int { return int(a.Key[0]) - int(b.Key[0]) })
	g.want(1500, notice{"a", "silent", 600}, notice{"b", "silent", 600})
}

func TestExpectedKeysAreMissedOnceAndOnlyWhileListening(t *testing.T) {
	for _, watermark := range watermarks {
		g := newGateway(t, nil, watermark, `after = "60s", expect = ["a", "b"]`)
		g.listen(500, false)
		g.listen(50, true)
		g.receive("a", g.second)
		g.listen(20, true)
		g.stop(1000)
		g.listen(30, true)
		g.receive("a", g.second)
		g.receive("b", g.second)
		g.listen(40, true)
		g.want(11, notice{"b", "silent", 559}, notice{"b", "reporting", 1600})
	}
}
