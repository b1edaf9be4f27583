package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/brume-edge/brume/bench/internal/lab"
	"github.com/brume-edge/brume/internal/rig"
)

// A crowd is what was seen of one process whose pipelines all have the same module.
type crowd struct {
	compiles       int
	code, resident int64
}

// sharing compares many pipelines with one. The log says how often the module was
// compiled, and the kernel how much machine code the process holds.
func sharing(l *lab.Lab, b *lab.MQTTBroker, pipelines int) error {
	rows, seen := [][]string{{"Pipelines", "Compiles", "Machine code", "Resident"}}, [2]crowd{}
	for i, n := range []int{1, pipelines} {
		lab.Progress("sharing a module among %d", n)
		c, err := runCrowd(l, b, n)
		if err != nil {
			return err
		}
		seen[i], rows = c, append(rows, []string{
			lab.Grouped(n), lab.Grouped(c.compiles), lab.InMiB.Format(lab.MiB(c.code)),
			lab.InMiB.Format(lab.MiB(c.resident)),
		})
	}
	l.Say("Pipelines in one process that each name their own copy of a Go module, on a cold cache, " +
		"after each has given a result.")
	l.Table(rows)
	l.Target(fmt.Sprintf("Compiles for %d pipelines", pipelines),
		"1", lab.Grouped(seen[1].compiles), seen[1].compiles == 1)
	l.AtMost("Their machine code to that of one", float64(seen[1].code)/float64(seen[0].code), 1.1, lab.Times)
	return nil
}

func runCrowd(l *lab.Lab, b *lab.MQTTBroker, n int) (crowd, error) {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("crowd-%d-%d", n, i)
	}
	topic, err := b.NewTopic(names...)
	if err != nil {
		return crowd{}, err
	}
	args := []string{"run", "--log-level", "debug", "--state", l.State(names[0])}
	for _, name := range names {
		if err := os.Link(l.Path("detect.wasm"), l.Path(name+".wasm")); err != nil {
			return crowd{}, err
		}
		actor := fmt.Sprintf(lab.DetectActor, fmt.Sprintf("wasm = %q", name+".wasm"))
		if err := l.Write(name+".toml", lab.Job, b.Input(topic, name), actor, "stdout = {}"); err != nil {
			return crowd{}, err
		}
		args = append(args, name+".toml")
	}
	readings := lab.Plant{Seed: l.Seed, Machines: 1, ChangeEvery: 1}.Readings(2)
	if err := b.Publish(topic, readings); err != nil {
		return crowd{}, err
	}
	cmd := l.Command(l.Brume, args...)
	cmd.Env = append(cmd.Env, "BRUME_CACHE="+l.Path(names[0]+".cache"))
	p, err := rig.Start(cmd)
	if err != nil {
		return crowd{}, err
	}
	defer p.Kill()
	if err := l.Await(p, "results", func() int { return strings.Count(p.Stdout.String(), "\n") }, n); err != nil {
		return crowd{}, err
	}
	c := crowd{
		strings.Count(p.Stderr.String(), "compiled a module"),
		machineCode(p), lab.ReadProc(p, "status").Number("VmRSS") << 10,
	}
	return c, lab.PrintsAs[lab.Change](slices.Repeat(lab.ChangesIn(readings, 1), n))(p.Stdout.String())
}

// machineCode adds up the executable mappings that no file backs.
func machineCode(p *rig.Process) (size int64) {
	for line := range strings.Lines(string(lab.ReadProc(p, "maps"))) {
		var from, to int64
		var access string
		_, err := fmt.Sscanf(line, "%x-%x %s", &from, &to, &access)
		if err == nil && strings.Contains(access, "x") && len(strings.Fields(line)) == 5 {
			size += to - from
		}
	}
	return size
}
