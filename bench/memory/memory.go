// Package memory measures the heap and the CPU time of jobs whose state or results are far larger than the cache.
package memory

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/brume-edge/brume/bench/internal/lab"
)

const (
	maxHeap = 256 // MiB
	// maxGrowth bounds the CPU time for ten times the work.
	maxGrowth = 15
	// tightLimit is less than any of the jobs would take by itself.
	tightLimit = "64MiB"
)

// A job is run at several sizes, each ten times the last. It reads in.jsonl and writes out.jsonl.
type job struct {
	id, name, pipeline string
	sizes              []int
	// write makes the input for a size. check reads the output.
	write func(w io.Writer, size int)
	check func(lines *bufio.Scanner, size int) error
}

const output = `
[output.results]
from = ["job"]
file = { path = "out.jsonl" }
`

// Declare implements lab.Benchmark.
func Declare(flags *flag.FlagSet) func(*lab.Lab) error {
	var ids []string
	for _, j := range jobs {
		ids = append(ids, j.id)
	}
	rows := flags.String("rows", strings.Join(ids, ","), "the jobs to run")
	return func(l *lab.Lab) error {
		table := [][]string{{"", "Size", "Peak heap", "CPU", "Written"}}
		for id := range strings.SplitSeq(*rows, ",") {
			i := slices.Index(ids, id)
			if i < 0 {
				return fmt.Errorf("%q is no row", id)
			}
			measured, err := jobs[i].measure(l)
			if err != nil {
				return fmt.Errorf("%s: %w", id, err)
			}
			table = append(table, measured...)
		}
		l.Say("Synthetic records from a file to a file, with state on disk and no option set. " +
			"The heap is all resident memory that no file backs.")
		l.Table(table)
		return nil
	}
}

func (j job) measure(l *lab.Lab) (rows [][]string, err error) {
	var last lab.Outcome
	for i, size := range j.sizes {
		if err := j.prepare(l, size); err != nil {
			return nil, err
		}
		o, row, err := j.run(l, size, j.name)
		if err != nil {
			return nil, err
		}
		if rows = append(rows, row); i > 0 {
			what := fmt.Sprintf("%s, %s", j.name, lab.Grouped(size))
			l.AtMost(what+": heap", lab.MiB(o.Heap), maxHeap, lab.InMiB)
			l.AtMost(what+": CPU to that for a tenth", float64(o.CPU)/float64(last.CPU), maxGrowth, lab.Times)
		}
		if last = o; i == 1 {
			if _, row, err = j.run(l, size, "The same, GOMEMLIMIT="+tightLimit, "GOMEMLIMIT="+tightLimit); err != nil {
				return nil, err
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}

func (j job) prepare(l *lab.Lab, size int) error {
	file, err := os.Create(l.Path("in.jsonl"))
	if err != nil {
		return err
	}
	w := bufio.NewWriter(file)
	j.write(w, size)
	if err := errors.Join(w.Flush(), file.Close()); err != nil {
		return err
	}
	return l.Pipeline(j.id, "%s", j.pipeline+output)
}

func (j job) run(l *lab.Lab, size int, name string, env ...string) (o lab.Outcome, row []string, err error) {
	lab.Progress("%s, %s", name, lab.Grouped(size))
	if err := os.RemoveAll(l.Path("out.jsonl")); err != nil {
		return o, nil, err
	}
	if o, err = l.Measure(lab.WithEnv(l.Fresh(j.id, "--final"), env...)); err != nil {
		return o, nil, err
	}
	out, err := os.Open(l.Path("out.jsonl"))
	if err != nil {
		return o, nil, err
	}
	defer out.Close()
	info, err := out.Stat()
	if err != nil {
		return o, nil, err
	}
	return o, []string{
		name, lab.Grouped(size), lab.InMiB.Format(lab.MiB(o.Heap)), fmt.Sprintf("%.1f s", o.CPU.Seconds()),
		lab.InMiB.Format(lab.MiB(o.Written - info.Size())),
	}, j.check(bufio.NewScanner(out), size)
}
