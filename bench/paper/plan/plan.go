// Package plan measures how soon `brume plan` solves the placement problem of Arpentii (2021), and how near it
// comes to its lower bound.
package plan

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/brume-edge/brume/bench/internal/lab"
)

const planPipeline = `[input.sensors]
stdin = {}
key = "machine"

[actor.edges]
from = ["sensors"]
use = "detect"
params = { fields = ["bm05", "bm08"] }

[actor.delays]
from = ["edges"]
use = "correlate"
params = { pairs = [{ x = "bm08", y = "bm05" }] }

[output.print]
from = ["delays"]
stdout = {}
`

// A planCase limits the copies and, if it has a share, each node's bandwidth: to what the
// node's own streams send, and that share of all the streams' traffic.
type planCase struct {
	copies int
	share  float64
}

// Declare is the lab.Benchmark.
func Declare(flags *flag.FlagSet) func(*lab.Lab) error {
	file := lab.DelaysFlag(flags)
	streams := lab.Count(flags, "streams", 200, "how many synthetic streams")
	return func(l *lab.Lab) error {
		regions, err := writeDelays(l, *file)
		if err != nil {
			return err
		}
		if err := l.Write("fog.toml", planPipeline); err != nil {
			return err
		}
		rows := [][]string{
			{"Bandwidth", "Copies", "Summed delay", "All in the cloud", "Lower bound",
				"Gap", "Fullest link", "CPU time"},
		}
		for _, c := range []planCase{{3, 0}, {5, 0}, {10, 0}, {5, 0.2}, {5, 0.18}, {10, 0.08}} {
			row, err := planRow(l, c, regions, *streams)
			if err != nil {
				return fmt.Errorf("%d copies, share %v: %w", c.copies, c.share, err)
			}
			rows = append(rows, row)
		}
		l.Say("%d nodes, %d streams", len(regions), *streams)
		l.Table(rows)
		return nil
	}
}

func writeDelays(l *lab.Lab, file string) (regions []string, err error) {
	trips, err := l.RoundTrips(file)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(trips)
	if err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(trips.Data)), l.Write("delays.json", "%s", text)
}

func (c planCase) site(regions []string, streams int, random *rand.Rand) string {
	const recordSize = 540
	var text strings.Builder
	fmt.Fprintf(&text, `cloud = "node-0"
copies = %d
delays = { file = "delays.json", round_trip = true }
actor.edges = { selectivity = 0.01, size = 120, cost = "1us" }
actor.delays = { selectivity = 0.5, size = 150, cost = "2us" }
`, c.copies)
	sent, total := make([]float64, len(regions)), 0.0
	for i := range streams {
		origin, rate := random.IntN(len(regions)), float64(20+random.IntN(181))
		sent[origin], total = sent[origin]+rate*recordSize, total+rate*recordSize
		fmt.Fprintf(&text, "stream.s%d = { origin = \"node-%d\", rate = %v, size = %d, keys = \"m%[1]d\" }\n",
			i, origin, rate, recordSize)
	}
	for i, region := range regions {
		fmt.Fprintf(&text, "node.node-%d.region = %q\n", i, region)
		if c.share > 0 {
			fmt.Fprintf(&text, "node.node-%d.bandwidth = \"%.0fB/s\"\n", i, sent[i]+c.share*total)
		}
	}
	return text.String()
}

func planRow(l *lab.Lab, c planCase, regions []string, streams int) ([]string, error) {
	if err := l.Write("site.toml", "%s", c.site(regions, streams, rand.New(rand.NewPCG(l.Seed, 2)))); err != nil {
		return nil, err
	}
	name := "unlimited"
	if c.share > 0 {
		name = fmt.Sprintf("own + %.0f%%", 100*c.share)
	}
	lab.Progress("%d copies, bandwidth %s", c.copies, name)
	o, err := l.Measure(l.Command(l.Brume, "plan", "fog.toml", "--site", "site.toml", "--json"))
	if err != nil {
		return nil, err
	}
	type predicted struct {
		Delay float64 `json:"summed_delay_ms"`
		Nodes []struct {
			Traffic   float64 `json:"traffic_bytes_per_s"`
			Bandwidth float64 `json:"bandwidth_bytes_per_s"`
		}
	}
	var got struct {
		Bound       float64 `json:"lower_bound_ms"`
		Gap         float64
		Plan, Cloud predicted
	}
	if err := json.Unmarshal([]byte(o.Stdout), &got); err != nil {
		return nil, err
	}
	fullest := 0.0
	for _, node := range got.Plan.Nodes {
		if node.Bandwidth > 0 {
			fullest = max(fullest, node.Traffic/node.Bandwidth)
		}
	}
	if fullest > 1 || got.Bound > got.Plan.Delay {
		return nil, fmt.Errorf("the plan fills a link %v times, and has the delay %v with the bound %v",
			fullest, got.Plan.Delay, got.Bound)
	}
	const percent, ms, seconds lab.Unit = "%.2f%%", "%.0f ms", "%.1f s"
	what := fmt.Sprintf("%d copies, %s: ", c.copies, name)
	if l.AtMost(what+"CPU time", o.CPU.Seconds(), 10, seconds); c.share == 0 {
		l.AtMost(what+"gap", 100*got.Gap, 10, percent)
	}
	return []string{
		name, fmt.Sprint(c.copies), ms.Format(got.Plan.Delay), ms.Format(got.Cloud.Delay), ms.Format(got.Bound),
		percent.Format(100 * got.Gap), percent.Format(100 * fullest), seconds.Format(o.CPU.Seconds()),
	}, nil
}
