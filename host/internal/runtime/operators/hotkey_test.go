package operators

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/linked"
	"github.com/brume-edge/brume/plugins"
)

var stddevMember = regexp.MustCompile(`"stddev":([-+.e0-9]+)`)

// sameButForMerging allows for the last digits of a stddev, which depend on where a hot key's records were cut.
func sameButForMerging(got, want emitted) bool {
	g, w := stddevMember.FindStringSubmatch(got.payload), stddevMember.FindStringSubmatch(want.payload)
	if g != nil && w != nil {
		x, _ := strconv.ParseFloat(g[1], 64)
		if y, _ := strconv.ParseFloat(w[1], 64); math.Abs(x-y) <= 1e-13*y {
			got.payload = strings.Replace(got.payload, g[0], w[0], 1)
		}
	}
	return got == want
}

// A mergeCounter counts the batches that ask a guest to merge.
type mergeCounter struct {
	abi.Guest
	merges *atomic.Int64
}

func (c mergeCounter) Process(message []byte) ([]byte, error) {
	const flags, merge = 28, 1 << 5
	reply, err := c.Guest.Process(message)
	if err == nil && message[flags]&merge != 0 {
		c.merges.Add(1)
	}
	return reply, err
}

func TestAHotKeysWindowsAreThoseOfOneInstance(t *testing.T) {
	var merges atomic.Int64
	eachSeed(t, 24, func(t *testing.T, rng *rand.Rand) {
		params := pick(rng, `size = "10s"`, "size = \"20s\"\nslide = \"6s\"", "size = \"4s\"\nslide = \"9s\"",
			"size = \"30s\"\nearly = \"7s\"", "size = \"1h\"\ntime_zone = \"Europe/Berlin\"",
			"size = \"10s\"\nby = \"arrival\"", "size = \"9s\"\nslide = \"3s\"\nby = \"processing\"")
		input := fmt.Sprintf("max_delay = %q\nwatermark = %q", pick(rng, "0s", "3s", "40s"),
			pick(rng, "input", "per_key", "auto"))
		text := strings.Replace(fmt.Sprintf(windowPipeline, input, params), "[output.out]",
			"p90 = \"quantile(v, 0.9)\"\n[output.out]", 1)
		tr := trial{text: text, guest: func(use string) abi.NewGuest {
			return func(imports abi.Imports) (abi.Guest, error) {
				guest, err := linked.Guest(plugins.Standard()[use])(imports)
				return mergeCounter{guest, &merges}, err
			}
		}}
		// The clocks in Berlin go back a minute after this.
		at := time.Date(2025, 10, 26, 0, 59, 0, 0, time.UTC).UnixNano()
		for i := range 600 {
			// Many records share a time, so first, last and collect depend on their order.
			at += int64(rng.IntN(4)/3) * int64(time.Second)
			key, t, v := "hot", at, fmt.Sprint(float64(rng.IntN(2000)-500)/pick(rng, 1., 10., 7.))
			switch rng.IntN(40) {
			case 0, 1, 2:
				key = pick(rng, "b", "c")
			case 3, 4, 5:
				t -= int64(rng.IntN(30)) * int64(time.Second)
			case 6:
				v = pick(rng, "null", `"high"`)
			}
			m := sample(key, t, `"v":`+v)
			m.now = int64(1_800_000_000+i/40*3) * int64(time.Second)
			tr.messages = append(tr.messages, m)
		}
		one := tr.play(t, nil)
		one.mustEqual(t, tr, tr.play(t, rng))
		tr.text = strings.Replace(tr.text, `use = "window"`,
			fmt.Sprintf("use = \"window\"\nparallelism = %d", pick(rng, 2, 3, 8)), 1)
		one.mustEqual(t, tr, tr.play(t, nil))
	})
	if n := merges.Load(); n < 200 {
		t.Errorf("only %d merges were made", n)
	}
}
