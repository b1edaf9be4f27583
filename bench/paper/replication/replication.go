// Package replication reproduces the comparison of Zhyliuk (2024): nearest-first replication against Raft, here in
// virtual time.
package replication

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/brume-edge/brume/bench/internal/lab"
)

// A spreadTrial is what host/internal/cluster/mesh/spread reads, and writes back with its result.
type spreadTrial struct {
	OneWay                                 [][]time.Duration
	Uplink, Nearest, Origin, Commits, Size int
	Result                                 spreadResult
}

type spreadResult struct {
	First, Majority, All, Acked time.Duration
	Busiest, Total, Idle        float64
}

var (
	meshSizes = []int{10, 15, 20, 25}
	// fanouts are the values of n. 0 stands for Raft.
	fanouts = []int{0, 1, 2, 3, 5}
)

// Declare is the lab.Benchmark.
func Declare(flags *flag.FlagSet) func(*lab.Lab) error {
	file := lab.DelaysFlag(flags)
	size := lab.Count(flags, "size", 16<<10, "bytes in a commit")
	uplink := lab.Count(flags, "uplink", 10, "each node's rate in the second table, in Mbit/s")
	meshes := lab.Count(flags, "meshes", 5, "how many meshes to draw of each size, each with another origin")
	commits := lab.Count(flags, "commits", 2, "how many commits to time in each mesh")
	return func(l *lab.Lab) error {
		drawn, err := drawMeshes(l, *file, *meshes)
		if err != nil {
			return err
		}
		lab.Progress("building host/internal/cluster/mesh/spread")
		build := exec.CommandContext(l.Ctx, "go", "test", "-c", "-vet=off", "-o", l.Path("spread"),
			"./host/internal/cluster/mesh/spread")
		build.Dir = l.Root
		if out, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, out)
		}
		for _, rate := range []int{0, *uplink} {
			rows := [][]string{
				{"Nodes", "", "First replica", "Majority", "All", "Acknowledged",
					"Busiest node", "All nodes", "Idle, a second"},
			}
			for _, nodes := range meshSizes {
				if nodes > len(drawn[0]) {
					continue
				}
				lab.Progress("%d nodes", nodes)
				trial := spreadTrial{Uplink: rate * 1e6 / 8, Commits: *commits, Size: *size}
				results, err := spread(l, drawn, nodes, trial)
				if err != nil {
					return err
				}
				for _, n := range fanouts {
					rows = append(rows, results[n].row(nodes, n))
				}
				if rate == 0 {
					what := fmt.Sprintf("%d nodes, n = 2, over Raft: ", nodes)
					l.AtMost(what+"time to the first replica",
						results[2].First.Seconds()/results[0].First.Seconds(), 1.05, lab.Times)
					l.AtMost(what+"bytes from the busiest node", results[2].Busiest/results[0].Busiest, 0.5, lab.Times)
				}
			}
			if rate == 0 {
				l.Say("Commits of %s bytes, with no limit on bandwidth", lab.Grouped(*size))
			} else {
				l.Say("The same, with %d Mbit/s out of each node", rate)
			}
			l.Table(rows)
		}
		return nil
	}
}

// drawMeshes returns matrices of one-way delays, each with the regions in another random order.
func drawMeshes(l *lab.Lab, file string, meshes int) (drawn [][][]time.Duration, err error) {
	trips, err := l.RoundTrips(file)
	if err != nil {
		return nil, err
	}
	regions := slices.Sorted(maps.Keys(trips.Data))
	if len(regions) < meshSizes[0] {
		return nil, fmt.Errorf("%s has %d regions, and the smallest mesh needs %d", file, len(regions), meshSizes[0])
	}
	random := rand.New(rand.NewPCG(l.Seed, 3))
	for range meshes {
		random.Shuffle(len(regions), func(i, j int) { regions[i], regions[j] = regions[j], regions[i] })
		chosen := regions[:min(len(regions), slices.Max(meshSizes))]
		matrix := make([][]time.Duration, len(chosen))
		for i, from := range chosen {
			for _, to := range chosen {
				trip := trips.Data[from][to]
				if from != to && (trip <= 0 || trip > 1000) {
					return nil, fmt.Errorf("%s: data[%q][%q] is missing, or not above 0 and up to 1000 ms",
						file, from, to)
				}
				matrix[i] = append(matrix[i], time.Duration(trip/2*float64(time.Millisecond)))
			}
		}
		drawn = append(drawn, matrix)
	}
	return drawn, nil
}

// spread runs each protocol on the first nodes of each mesh, and returns the means by n.
func spread(l *lab.Lab, drawn [][][]time.Duration, nodes int, trial spreadTrial) (map[int]spreadResult, error) {
	var trials []spreadTrial
	for _, matrix := range drawn {
		trial.OneWay = nil
		for _, row := range matrix[:nodes] {
			trial.OneWay = append(trial.OneWay, row[:nodes])
		}
		for _, trial.Nearest = range fanouts {
			trials = append(trials, trial)
		}
	}
	text, _ := json.Marshal(trials)
	if err := l.Write("trials.json", "%s", text); err != nil {
		return nil, err
	}
	// Virtual time gains nothing from a second core.
	if out, err := l.Command(l.Path("spread"), "-test.cpu=1", "-trials=trials.json").CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w\n%s", err, out)
	}
	text, err := os.ReadFile(l.Path("trials.json"))
	if err == nil {
		err = json.Unmarshal(text, &trials)
	}
	means := map[int]spreadResult{}
	for _, t := range trials {
		m, r, d, f := means[t.Nearest], t.Result, time.Duration(len(drawn)), float64(len(drawn))
		means[t.Nearest] = spreadResult{
			m.First + r.First/d, m.Majority + r.Majority/d, m.All + r.All/d, m.Acked + r.Acked/d,
			m.Busiest + r.Busiest/f, m.Total + r.Total/f, m.Idle + r.Idle/f,
		}
	}
	return means, err
}

func (r spreadResult) row(nodes, n int) []string {
	const ms, kib lab.Unit = "%.0f ms", "%.0f KiB"
	row := []string{fmt.Sprint(nodes), fmt.Sprint("n = ", n)}
	if n == 0 {
		row[1] = "Raft"
	}
	for _, d := range []time.Duration{r.First, r.Majority, r.All, r.Acked} {
		row = append(row, ms.Format(lab.Millis(d)))
	}
	return append(row, kib.Format(r.Busiest/1024), kib.Format(r.Total/1024), kib.Format(r.Idle/1024))
}
