package lab

import (
	"fmt"
	"os/exec"
	"time"
)

// A Contender is one row of a comparison between programs that read their input and end.
type Contender struct {
	Name    string
	Records int
	Command func() *exec.Cmd
	Check   func(stdout string) error
	Runs    []Outcome
}

// Compare runs the contenders in turns, so that a change in the machine's load falls on them all.
func (l *Lab) Compare(rounds int, contenders ...*Contender) error {
	for round := range rounds {
		Progress("round %d of %d", round+1, rounds)
		for _, c := range contenders {
			o, err := l.Measure(c.Command())
			if err == nil {
				err = c.Check(o.Stdout)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", c.Name, err)
			}
			o.Stdout = ""
			c.Runs = append(c.Runs, o)
		}
	}
	return nil
}

// Rate is in records a second, start-up included.
func (c *Contender) Rate() float64 {
	return medianOf(c.Runs, func(o Outcome) float64 { return float64(c.Records) / o.Wall.Seconds() })
}

func (c *Contender) CPUPerRecord() time.Duration {
	return medianOf(c.Runs, func(o Outcome) time.Duration { return o.CPU / time.Duration(c.Records) })
}

func (c *Contender) Peak() float64 {
	return medianOf(c.Runs, func(o Outcome) float64 { return MiB(o.Peak) })
}

func (c *Contender) Heap() float64 {
	return medianOf(c.Runs, func(o Outcome) float64 { return MiB(o.Heap) })
}

func (r *Report) Contenders(all ...*Contender) {
	rows := [][]string{{"", "Records", "Records a second", "CPU a record", "Peak memory", "Of it heap"}}
	for _, c := range all {
		rows = append(rows, []string{
			c.Name, Grouped(c.Records), Grouped(c.Rate()), Micros(c.CPUPerRecord()),
			InMiB.Format(c.Peak()), InMiB.Format(c.Heap()),
		})
	}
	r.Table(rows)
}
