package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/brume-edge/brume/bench/actors/churn"
	"github.com/brume-edge/brume/bench/internal/lab"
	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/internal/rig"
)

// churnActor takes the value of parallelism.
const churnActor = `
[actor.job]
from = ["readings"]
wasm = "churn.wasm"
parallelism = %s
`

func control(flags *flag.FlagSet) func(*lab.Lab) error {
	keys := lab.Count(flags, "keys", 100_000, "keys with state while the actor is changed")
	changes := lab.Count(flags, "changes", 5, "swaps, and rescales in each direction")
	heavy := lab.Count(flags, "heavy", 15_000, "records for the CPU-heavy actor")
	records := lab.Count(flags, "records", 1_000_000, "lines for the cost of measuring")
	rounds := lab.Count(flags, "runs", 3, "runs to take the median of; three times as many for the cost of measuring")
	pauseOnly := flags.Bool("pause", false, "measure only rescaling and swapping")
	return func(l *lab.Lab) error {
		if runtime.NumCPU() < 2 {
			return fmt.Errorf("two instances need two cores, and there is %d", runtime.NumCPU())
		}
		for _, name := range []string{"tally", "churn"} {
			if err := l.Module("bench/actors/"+name, name+".wasm"); err != nil {
				return err
			}
		}
		if err := pauses(l, *keys, *changes); err != nil || *pauseOnly {
			return err
		}
		capacity, err := speedUp(l, *heavy, *rounds)
		if err != nil {
			return err
		}
		if err := measuring(l, *records, 3**rounds); err != nil {
			return err
		}
		return loadStep(l, capacity)
	}
}

// appendIndexed appends the small reading with an index. The keys take turns.
func appendIndexed(dst []byte, index, keys int) []byte {
	return fmt.Appendf(dst, `{"machine":"m%d","ts":%d,"index":%d}`+"\n", index%keys,
		lab.PlantStart.UnixMilli()+int64(index), index)
}

// chains checks that there is a result for each of n readings, in order, with the wanted chain.
func chains(text string, n int, want func(index int) int64) error {
	seen := 0
	for line := range strings.Lines(text) {
		var got struct{ Index, Chain int64 }
		if chain := want(seen); json.Unmarshal([]byte(line), &got) != nil ||
			got.Index != int64(seen) || got.Chain != chain {
			return fmt.Errorf("wrong results: number %d is %q, and should have the chain %d", seen+1, line, chain)
		}
		seen++
	}
	if seen != n {
		return fmt.Errorf("wrong results: got %d and want %d", seen, n)
	}
	return nil
}

func churned() func(index int) int64 {
	base, slope := churn.Churn(0), churn.Churn(1)-churn.Churn(0)
	return func(index int) int64 { return int64(base + slope*uint32(index)) }
}

const churnKeys = 1000

// speedUp returns the records a second of one instance.
func speedUp(l *lab.Lab, records, rounds int) (float64, error) {
	var text []byte
	for i := range records {
		text = appendIndexed(text, i, churnKeys)
	}
	if err := os.WriteFile(l.Path("heavy.jsonl"), text, 0o600); err != nil {
		return 0, err
	}
	var rows []*lab.Contender
	for i, name := range []string{"One instance", "Two instances"} {
		c, err := fileContender(l, name, "heavy.jsonl", fmt.Sprintf(churnActor, fmt.Sprint(i+1)), records,
			func(text string) error { return chains(text, records, churned()) })
		if rows = append(rows, c); err != nil {
			return 0, err
		}
	}
	if err := l.Compare(rounds, rows...); err != nil {
		return 0, err
	}
	l.Say("A CPU-heavy Go module with %s keys, from a file. The median of %d runs, start-up included.",
		lab.Grouped(churnKeys), rounds)
	l.Contenders(rows...)
	l.AtLeast("Rate with two instances to that with one", rows[1].Rate()/rows[0].Rate(), 1.7, lab.Times)
	return rows[0].Rate(), nil
}

func measuring(l *lab.Lab, records, rounds int) error {
	readings := lab.DEBSPlant(l.Seed).Readings(records)
	if _, err := l.AppendReadings("readings.jsonl", readings); err != nil {
		return err
	}
	plain, err := fileContender(l, "Plain", "readings.jsonl", fmt.Sprintf(lab.DetectActor, `use = "detect"`),
		records, lab.PrintsAs[lab.Change](lab.ChangesIn(readings, 1)))
	if err != nil {
		return err
	}
	addr, err := rig.FreeAddr()
	if err != nil {
		return err
	}
	measured := *plain
	measured.Name, measured.Command = "With --listen", func() *exec.Cmd { return lab.Listening(plain.Command(), addr) }
	if err := l.Compare(rounds, plain, &measured); err != nil {
		return err
	}
	l.Say("Change detection, linked in, from a file. The median of %d runs, start-up included.", rounds)
	l.Contenders(plain, &measured)
	l.AtLeast("Rate while measuring to that without", measured.Rate()/plain.Rate(), 0.97, "%.3f×")
	return nil
}

// loadStep offers the heavy actor a light load, then more than one instance can do, then the light load again.
func loadStep(l *lab.Lab, capacity float64) error {
	const steady, patience = 4 * time.Second, 40 * time.Second
	s, err := startSteered(l, "auto", fmt.Sprintf(churnActor, `"auto"`+"\nmax_parallelism = 2"), churnKeys)
	if err != nil {
		return err
	}
	defer s.close()
	rows := [][]string{{"Load", "Records a second", "Instances", "After"}}
	for _, phase := range []struct {
		name      string
		share     float64
		instances int
	}{{"Light", 0.2, 1}, {"Heavy", 1.3, 2}, {"Light again", 0.2, 1}} {
		lab.Progress("%s load", strings.ToLower(phase.name))
		s.rate.Store(int64(phase.share * capacity))
		began, now := time.Now(), client.Operator{}
		for {
			if now, err = s.api.Operator(l.Ctx, "auto", "job"); err != nil {
				return err
			}
			if now.Parallelism == phase.instances || time.Since(began) > patience {
				break
			}
			if err := l.Sleep(100 * time.Millisecond); err != nil {
				return err
			}
		}
		rows = append(rows, []string{
			phase.name, lab.Grouped(s.rate.Load()), fmt.Sprint(now.Parallelism),
			fmt.Sprintf("%.1f s", time.Since(began).Seconds()),
		})
		if err := l.Sleep(steady); err != nil {
			return err
		}
	}
	if err := s.finish(churned()); err != nil {
		return err
	}
	l.Say(`The same actor with parallelism = "auto", under a step in load.`)
	l.Table(rows)
	steps := []string{"1"}
	for _, after := range strings.Split(s.Stderr.String(), "parallelism is now ")[1:] {
		steps = append(steps, after[:1])
	}
	got := strings.Join(steps, ", ")
	l.Target("Instances that the autoscaler chose", "1, 2, 1", got, got == "1, 2, 1")
	return nil
}
