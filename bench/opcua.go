package main

import (
	"flag"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/brume-edge/brume/bench/internal/lab"
	"github.com/brume-edge/brume/internal/rig"
)

const opcuaJob = `
[input.plant]
key = "tag"

[input.plant.opcua]
url = %q
trust = [%q]
timeout = "1m"
tags = [
%s]

[output.results]
from = ["plant"]
stdout = {}
`

func opcua(flags *flag.FlagSet) func(*lab.Lab) error {
	tags := lab.Count(flags, "tags", 10_000, "how many tags to read")
	rate := lab.Count(flags, "rate", 20_000, "how many changes a second the server tries to make")
	seconds := lab.Count(flags, "seconds", 30, "how long it does so")
	return func(l *lab.Lab) error {
		// asyncua takes time for each child that an object already has, so the tags are spread over many.
		server, err := rig.NewOPCUA(l.Dir, rig.OPCUAOptions{Setup: fmt.Sprintf(
			"names = [f'm{i // 100}.t{i}' for i in range(%d)]\nfor name in names: await put(name, 0.0)", *tags)})
		if err != nil {
			return err
		}
		defer server.Kill()
		var list strings.Builder
		for i := range *tags {
			fmt.Fprintf(&list, "{ name = \"t%d\", node = \"ns=2;s=m%d.t%[1]d\" },\n", i, i/100)
		}
		if err := l.Pipeline("opcua", opcuaJob, server.URL(), server.Fingerprint(), &list); err != nil {
			return err
		}
		var results lab.Lines
		cmd, started := l.Fresh("opcua"), time.Now()
		cmd.Stdout = &results
		p, err := rig.Start(cmd)
		if err != nil {
			return err
		}
		defer p.Kill()
		if err := l.Await(p, "first values", results.Count, *tags); err != nil {
			return err
		}
		ready, began := time.Since(started), time.Now()
		answer, err := server.Do(fmt.Sprintf("result = await churn(names, %d, %d)", *rate, *seconds))
		if err != nil {
			return err
		}
		changes, _ := strconv.Atoi(answer)
		offered := float64(changes) / time.Since(began).Seconds()
		if err := l.Await(p, "changes", results.Count, *tags+changes); err != nil {
			return err
		}
		taken := float64(changes) / time.Since(began).Seconds()
		peak := lab.ReadProc(p, "status").Number("VmHWM") << 10
		if err := lab.Terminate(p); err != nil {
			return err
		}
		if err := checkChanges(results.String(), *tags, changes); err != nil {
			return err
		}
		cpu := lab.CPUTime(p) / time.Duration(*tags+changes)
		l.Say(
			"%s synthetic tags from asyncua, signed and encrypted, with state on disk. All had a value after %.1f s.\n"+
				"The server made %s changes a second, and each arrived once and in its tag's order.\n"+
				"Brume took %s of CPU for each, start-up included, and at most %.0f MiB.",
			lab.Grouped(*tags), ready.Seconds(), lab.Grouped(offered), lab.Micros(cpu), lab.MiB(peak))
		l.AtLeast("Rate of changes to the server's", taken/offered, 0.95, lab.Times)
		l.AtMost("Cores that 20,000 changes a second would take", cpu.Seconds()*20_000, 1, lab.Times)
		return nil
	}
}

// checkChanges requires what churn wrote: 0 in each tag, and then the numbers from 1 to the tags in turn.
func checkChanges(output string, tags, changes int) error {
	var want []string
	for i := range tags {
		want = append(want, fmt.Sprintf("t%d 0 good", i))
	}
	for n := 1; n <= changes; n++ {
		want = append(want, fmt.Sprintf("t%d %d good", n%tags, n))
	}
	got, err := lab.LinesAs[tagChange](output)
	if err != nil {
		return err
	}
	return lab.SameRecords(lab.ByKey(got), lab.ByKey(want))
}

type tagChange struct {
	Tag, Quality string
	Value        float64
}

func (c tagChange) String() string { return fmt.Sprintf("%s %.0f %s", c.Tag, c.Value, c.Quality) }
