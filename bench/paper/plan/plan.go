package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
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

// roundTrips has the shape of a site's file of delays.
type roundTrips struct {
	Data map[string]map[string]float64 `json:"data"`
}

// A planCase limits the copies and, if it has a share, each node's bandwidth: to what the
// node's own streams send, and that share of all the streams' traffic.
type planCase struct {
	copies int
	share  float64
}

// placement measures how soon brume plan answers, and how near to its lower bound.
func placement(flags *flag.FlagSet) func(*lab) error {
	file := flags.String("delays", "",
		"round trips in milliseconds, as data[from][to] in this JSON `file` (default: 33 synthetic regions)")
	streams := count(flags, "streams", 200, "how many synthetic streams")
	return func(l *lab) error {
		regions, err := l.writeDelays(*file)
		if err != nil {
			return err
		}
		if err := l.write("fog.toml", planPipeline); err != nil {
			return err
		}
		rows := [][]string{
			{"Bandwidth", "Copies", "Summed delay", "All in the cloud", "Lower bound",
				"Gap", "Fullest link", "CPU time"},
		}
		for _, c := range []planCase{{3, 0}, {5, 0}, {10, 0}, {5, 0.2}, {5, 0.18}, {10, 0.08}} {
			row, err := l.planRow(c, regions, *streams)
			if err != nil {
				return fmt.Errorf("%d copies, share %v: %w", c.copies, c.share, err)
			}
			rows = append(rows, row)
		}
		l.say("%d nodes, %d streams", len(regions), *streams)
		l.table(rows)
		return nil
	}
}

// roundTrips reads a file of delays, or makes a synthetic one if there is none.
func (l *lab) roundTrips(file string) (roundTrips, error) {
	trips := roundTrips{Data: map[string]map[string]float64{}}
	if file == "" {
		trips.synthesize(rand.New(rand.NewPCG(l.seed, 1)))
	} else if text, err := os.ReadFile(file); err != nil {
		return trips, err
	} else if err := json.Unmarshal(text, &trips); err != nil || len(trips.Data) == 0 {
		return trips, fmt.Errorf("%s is not JSON with data[from][to]", file)
	}
	return trips, nil
}

func (l *lab) writeDelays(file string) (regions []string, err error) {
	trips, err := l.roundTrips(file)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(trips)
	if err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(trips.Data)), l.write("delays.json", "%s", text)
}

// synthesize scatters regions on a plane, with links that are up to a third longer than a straight line.
func (t roundTrips) synthesize(random *rand.Rand) {
	var places [33][2]float64
	for i := range places {
		places[i] = [2]float64{300 * random.Float64(), 150 * random.Float64()}
	}
	for i, a := range places {
		row := map[string]float64{}
		for j, b := range places {
			row[fmt.Sprint("region-", j)] = math.Hypot(a[0]-b[0], a[1]-b[1]) * (1 + random.Float64()/3)
		}
		t.Data[fmt.Sprint("region-", i)] = row
	}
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

func (l *lab) planRow(c planCase, regions []string, streams int) ([]string, error) {
	if err := l.write("site.toml", "%s", c.site(regions, streams, rand.New(rand.NewPCG(l.seed, 2)))); err != nil {
		return nil, err
	}
	name := "unlimited"
	if c.share > 0 {
		name = fmt.Sprintf("own + %.0f%%", 100*c.share)
	}
	progress("%d copies, bandwidth %s", c.copies, name)
	o, err := l.measure(l.command(l.brume, "plan", "fog.toml", "--site", "site.toml", "--json"))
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
	if err := json.Unmarshal([]byte(o.stdout), &got); err != nil {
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
	const percent, ms, seconds unit = "%.2f%%", "%.0f ms", "%.1f s"
	what := fmt.Sprintf("%d copies, %s: ", c.copies, name)
	if l.atMost(what+"CPU time", o.cpu.Seconds(), 10, seconds); c.share == 0 {
		l.atMost(what+"gap", 100*got.Gap, 10, percent)
	}
	return []string{
		name, fmt.Sprint(c.copies), ms.format(got.Plan.Delay), ms.format(got.Cloud.Delay), ms.format(got.Bound),
		percent.format(100 * got.Gap), percent.format(100 * fullest), seconds.format(o.cpu.Seconds()),
	}, nil
}
