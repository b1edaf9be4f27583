package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/brume-edge/brume/internal/rig"
)

// A crowd is what was seen of one process whose pipelines all have the same module.
type crowd struct {
	compiles       int
	code, resident int64
}

// sharing compares many pipelines with one. The log says how often the module was
// compiled, and the kernel how much machine code the process holds.
func (l *lab) sharing(b *mqttBroker, pipelines int) error {
	rows, seen := [][]string{{"Pipelines", "Compiles", "Machine code", "Resident"}}, [2]crowd{}
	for i, n := range []int{1, pipelines} {
		progress("sharing a module among %d", n)
		c, err := l.crowd(b, n)
		if err != nil {
			return err
		}
		seen[i], rows = c, append(rows, []string{
			grouped(n), grouped(c.compiles), inMiB.format(mib(c.code)), inMiB.format(mib(c.resident)),
		})
	}
	l.say("Pipelines in one process that each name their own copy of a Go module, on a cold cache, " +
		"after each has given a result.")
	l.table(rows)
	l.target(fmt.Sprintf("Compiles for %d pipelines", pipelines), "1", grouped(seen[1].compiles), seen[1].compiles == 1)
	l.atMost("Their machine code to that of one", float64(seen[1].code)/float64(seen[0].code), 1.1, times)
	return nil
}

func (l *lab) crowd(b *mqttBroker, n int) (crowd, error) {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("crowd-%d-%d", n, i)
	}
	topic, err := b.newTopic(names...)
	if err != nil {
		return crowd{}, err
	}
	args := []string{"run", "--log-level", "debug", "--state", l.state(names[0])}
	for _, name := range names {
		if err := os.Link(l.path("detect.wasm"), l.path(name+".wasm")); err != nil {
			return crowd{}, err
		}
		actor := fmt.Sprintf(detectActor, fmt.Sprintf("wasm = %q", name+".wasm"))
		if err := l.write(name+".toml", restingJob, b.input(topic, name), actor, "stdout = {}"); err != nil {
			return crowd{}, err
		}
		args = append(args, name+".toml")
	}
	readings := plant{seed: l.seed, machines: 1, changeEvery: 1}.readings(2)
	if err := b.publish(topic, readings); err != nil {
		return crowd{}, err
	}
	cmd := l.command(l.brume, args...)
	cmd.Env = append(cmd.Env, "BRUME_CACHE="+l.path(names[0]+".cache"))
	p, err := rig.Start(cmd)
	if err != nil {
		return crowd{}, err
	}
	defer p.Kill()
	if err := l.await(p, "results", func() int { return strings.Count(p.Stdout.String(), "\n") }, n); err != nil {
		return crowd{}, err
	}
	c := crowd{
		strings.Count(p.Stderr.String(), "compiled a module"),
		machineCode(p), readProc(p, "status").number("VmRSS") << 10,
	}
	return c, printsAs[change](slices.Repeat(changesIn(readings, 1), n))(p.Stdout.String())
}

// machineCode adds up the executable mappings that no file backs.
func machineCode(p *rig.Process) (size int64) {
	for line := range strings.Lines(string(readProc(p, "maps"))) {
		var from, to int64
		var access string
		if _, err := fmt.Sscanf(line, "%x-%x %s", &from, &to, &access); err == nil && strings.Contains(access, "x") &&
			len(strings.Fields(line)) == 5 {
			size += to - from
		}
	}
	return size
}
