package main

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

// replication compares nearest-first replication with the Raft library, in virtual time.
func replication(flags *flag.FlagSet) func(*lab) error {
	file := flags.String("delays", "",
		"round trips in milliseconds, as data[from][to] in this JSON `file` (default: 33 synthetic regions)")
	size := count(flags, "size", 16<<10, "bytes in a commit")
	uplink := count(flags, "uplink", 10, "each node's rate in the second table, in Mbit/s")
	meshes := count(flags, "meshes", 5, "how many meshes to draw of each size, each with another origin")
	commits := count(flags, "commits", 2, "how many commits to time in each mesh")
	return func(l *lab) error {
		drawn, err := l.drawMeshes(*file, *meshes)
		if err != nil {
			return err
		}
		progress("building host/internal/cluster/mesh/spread")
		build := exec.CommandContext(l.ctx, "go", "test", "-c", "-vet=off", "-o", l.path("spread"),
			"./host/internal/cluster/mesh/spread")
		build.Dir = l.root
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
				progress("%d nodes", nodes)
				results, err := l.spread(drawn,
					nodes, spreadTrial{Uplink: rate * 1e6 / 8, Commits: *commits, Size: *size})
				if err != nil {
					return err
				}
				for _, n := range fanouts {
					rows = append(rows, results[n].row(nodes, n))
				}
				if rate == 0 {
					what := fmt.Sprintf("%d nodes, n = 2, over Raft: ", nodes)
					l.atMost(what+"time to the first replica",
						results[2].First.Seconds()/results[0].First.Seconds(), 1.05, times)
					l.atMost(what+"bytes from the busiest node", results[2].Busiest/results[0].Busiest, 0.5, times)
				}
			}
			if rate == 0 {
				l.say("Commits of %s bytes, with no limit on bandwidth", grouped(*size))
			} else {
				l.say("The same, with %d Mbit/s out of each node", rate)
			}
			l.table(rows)
		}
		return nil
	}
}

// drawMeshes returns matrices of one-way delays, each with the regions in another random order.
func (l *lab) drawMeshes(file string, meshes int) (drawn [][][]time.Duration, err error) {
	trips, err := l.roundTrips(file)
	if err != nil {
		return nil, err
	}
	regions := slices.Sorted(maps.Keys(trips.Data))
	if len(regions) < meshSizes[0] {
		return nil, fmt.Errorf("%s has %d regions, and the smallest mesh needs %d", file, len(regions), meshSizes[0])
	}
	random := rand.New(rand.NewPCG(l.seed, 3))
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
func (l *lab) spread(drawn [][][]time.Duration, nodes int, trial spreadTrial) (map[int]spreadResult, error) {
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
	if err := l.write("trials.json", "%s", text); err != nil {
		return nil, err
	}
	// Virtual time gains nothing from a second core.
	if out, err := l.command(l.path("spread"), "-test.cpu=1", "-trials=trials.json").CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w\n%s", err, out)
	}
	text, err := os.ReadFile(l.path("trials.json"))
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
	const ms, kib unit = "%.0f ms", "%.0f KiB"
	row := []string{fmt.Sprint(nodes), fmt.Sprint("n = ", n)}
	if n == 0 {
		row[1] = "Raft"
	}
	for _, d := range []time.Duration{r.First, r.Majority, r.All, r.Acked} {
		row = append(row, ms.format(millis(d)))
	}
	return append(row, kib.format(r.Busiest/1024), kib.format(r.Total/1024), kib.format(r.Idle/1024))
}
