package api

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/base/console"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

// This file decides what is wrong with a pipeline, once for all clients.

const (
	// connectingFor is how long after the start a link that has no error yet may be down.
	connectingFor = 5 * time.Second
	// heldUpAfter is how long the engine may take over one batch.
	heldUpAfter = 10 * time.Second
	// overloaded is the load from which an operator is a problem, and fillingUp that share of max_backlog.
	overloaded = 0.9
	fillingUp  = 0.5
)

type problems []client.Problem

func (ps *problems) add(level, node, brief, format string, args ...any) {
	*ps = append(*ps, client.Problem{Level: level, Node: node, Brief: brief, Text: fmt.Sprintf(format, args...)})
}

func (ps *problems) error(node, brief, format string, args ...any) {
	ps.add(client.LevelError, node, brief, format, args...)
}

func (ps *problems) warn(node, brief, format string, args ...any) {
	ps.add(client.LevelWarning, node, brief, format, args...)
}

// sorted puts the errors first.
func (ps *problems) sorted() []client.Problem {
	slices.SortStableFunc(*ps, func(a, b client.Problem) int { return strings.Compare(a.Level, b.Level) })
	return *ps
}

func counted[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return console.Count(int64(n)) + " " + noun
}

// problems lists what is wrong with p, which describes the view.
func (v *view) problems(p *client.Pipeline) []client.Problem {
	var ps problems
	if err := v.live.Err(); err != nil {
		node, cause := blame(v.live.Spec, err)
		ps.error(node, "failed", "failed: %s", cause)
	}
	if p.State != "stopped" {
		v.checkProgress(&ps, p)
		v.checkLinks(&ps, p)
	}
	for _, in := range p.Inputs {
		v.checkRecords(&ps, in.Name)
		v.checkMachine(&ps, in)
	}
	for _, o := range p.Operators {
		v.checkRecords(&ps, o.Name)
		v.checkOperator(&ps, o, o.Name == p.Bottleneck)
	}
	for _, out := range p.Outputs {
		v.checkRecords(&ps, out.Name)
		v.checkOutbox(&ps, out, out.Name == p.Bottleneck)
	}
	v.checkKept(&ps, p)
	if p.Release != nil {
		checkRelease(&ps, p.Release)
	}
	return ps.sorted()
}

// blame finds the node that an error names first, as in "input.plc: ...", and returns the error without that.
func blame(spec *pipeline.Pipeline, err error) (node, cause string) {
	text := err.Error()
	first, cause := len(text), text
	look := func(kind, name string) {
		before, after, found := strings.Cut(text, kind+"."+name+": ")
		if found && len(before) < first {
			first, node, cause = len(before), name, before+after
		}
	}
	for _, in := range spec.Inputs {
		look("input", in.Name)
	}
	for _, a := range spec.Actors {
		look("actor", a.Name)
	}
	for _, out := range spec.Outputs {
		look("output", out.Name)
	}
	return node, cause
}

// checkProgress looks for what holds up the whole pipeline.
func (v *view) checkProgress(ps *problems, p *client.Pipeline) {
	if trouble := v.now.CommitError; trouble != "" {
		ps.error(wholePipeline, "cannot commit", "cannot commit, so nothing is acknowledged or sent: %s", trouble)
	}
	if age := time.Since(v.taken); !v.taken.IsZero() && age >= heldUpAfter {
		ps.warn(wholePipeline, "held up", "has been working on one batch for %v, and these figures are as old",
			age.Round(time.Second))
	}
	if p.State == "paused" {
		ps.warn(wholePipeline, "paused", "is paused, so new records wait at their source")
	}
	var unowned []int
	for i, partition := range p.Partitions {
		if partition.Owner == "" {
			unowned = append(unowned, i)
		}
	}
	if unowned != nil {
		ps.warn(wholePipeline, "changing hands", "has no host for the partitions %v, which are changing hands", unowned)
	}
}

func (v *view) checkLinks(ps *problems, p *client.Pipeline) {
	check := func(node string, connected bool, trouble, failing string) {
		switch {
		case !connected && trouble != "":
			ps.error(node, "offline", "is offline: %s", trouble)
		case !connected && v.now.Elapsed >= connectingFor:
			ps.error(node, "offline", "is offline, and tries to connect")
		case trouble != "":
			ps.error(node, failing, "%s: %s", failing, trouble)
		}
	}
	for _, in := range p.Inputs {
		if !in.Finished {
			check(in.Name, in.Connected, in.Trouble, "cannot read")
		}
	}
	// An output closes once it has all that finished inputs have led to.
	finishing := allFinished(p.Inputs)
	for _, out := range p.Outputs {
		if !finishing || hasBacklog(out) {
			check(out.Name, out.Connected, out.Trouble, "cannot deliver")
		}
	}
}

func allFinished(inputs []client.Input) bool {
	return !slices.ContainsFunc(inputs, func(in client.Input) bool { return !in.Finished })
}

// checkRecords reports a node's recent failures and late records. Those that another node reads from a port are
// provided for, and so are a problem only when they are most of the records.
func (v *view) checkRecords(ps *problems, node string) {
	lately := v.recent[node]
	check := func(n int64, port, brief, format string) {
		all := max(lately.records, n)
		most, read := 2*n >= all, v.reads(pipeline.Port{Node: node, Name: port})
		if n <= 0 || read && !most {
			return
		}
		level, fate := client.LevelWarning, "set aside"
		if read {
			fate = "sent to the port " + port
		} else if most {
			level = client.LevelError
		}
		ps.add(level, node, console.Count(n)+" "+brief, format+" (%s)", console.Count(n), counted(all, "record"), fate)
	}
	check(lately.failed, pipeline.ErrorsPort, "rejected", "rejected %s of its last %s")
	check(lately.late, pipeline.LatePort, "late", "got %s of its last %s too late")
}

// reads reports whether any node reads a port.
func (v *view) reads(port pipeline.Port) bool {
	spec := v.live.Spec
	return slices.ContainsFunc(spec.Actors, func(a *pipeline.Actor) bool { return slices.Contains(a.From, port) }) ||
		slices.ContainsFunc(spec.Outputs, func(out *pipeline.Output) bool { return slices.Contains(out.From, port) })
}

func (v *view) checkMachine(ps *problems, in client.Input) {
	if in.Tags != nil && in.Connected {
		for _, quality := range []string{"bad", "uncertain", "stale"} {
			if n := in.Tags.Counts[quality]; n > 0 {
				tags := counted(n, quality+" tag")
				ps.warn(in.Name, tags, "has %s", tags)
			}
		}
	}
	events := v.recent[in.Name].events
	for _, name := range slices.Sorted(maps.Keys(events)) {
		if words := strings.ReplaceAll(name, "_", " "); events[name] > 0 {
			ps.warn(in.Name, words, "has lately had %s: %s", words, console.Count(events[name]))
		}
	}
}

func (v *view) checkOperator(ps *problems, o client.Operator, limits bool) {
	if o.Cut > 0 {
		ps.add(v.lossLevel(o.Name), o.Name, console.Count(o.Cut)+" cut short",
			"has cut short or missed %s at a limit; raise that, or key its records more finely",
			counted(o.Cut, "result"))
	}
	if o.Alarms != nil && o.Alarms.Active > 0 {
		ps.warn(o.Name, counted(o.Alarms.Active, "alarm"), "has %s", counted(o.Alarms.Active, "active alarm"))
	}
	// A file is read as fast as the slowest actor allows, and nothing falls behind.
	if limits && o.Load >= overloaded && !v.now.Finite {
		ps.warn(o.Name, "overloaded", "takes %.0f%% of the pipeline's time, so records may queue at their source",
			100*o.Load)
	}
}

func (v *view) checkOutbox(ps *problems, out client.Output, limits bool) {
	if out.Dropped > 0 {
		ps.add(v.lossLevel(out.Name), out.Name, console.Count(out.Dropped)+" lost",
			"has lost %s, the oldest, to stay within max_backlog", counted(out.Dropped, "record"))
	}
	if out.Lost > 0 {
		ps.add(v.lossLevel(out.Name), out.Name, console.Count(out.Lost)+" lost",
			"has a receiver that confirmed %s and then lost them", counted(out.Lost, "record"))
	}
	switch share := float64(out.BacklogBytes) / float64(cmp.Or(out.MaxBacklog, 1)); {
	case out.MaxBacklog == 0 || v.now.Finite && out.Connected:
	case share >= limitingFull:
		ps.error(out.Name, "outbox full", "has filled its outbox of %s, with %s",
			console.Size(out.MaxBacklog), counted(out.BacklogRecords, "record"))
	case share >= fillingUp:
		ps.warn(out.Name, "filling up", "has filled %.0f%% of its outbox, with %s",
			100*share, counted(out.BacklogRecords, "record"))
	case limits && out.Connected:
		ps.warn(out.Name, "falling behind", "is falling behind, with %s waiting", counted(out.BacklogRecords, "record"))
	}
}

// lossLevel makes a loss an error while it goes on. It stays a warning afterwards, since it cannot be undone.
func (v *view) lossLevel(node string) string {
	if v.recent[node].lost > 0 {
		return client.LevelError
	}
	return client.LevelWarning
}

// checkKept reports what outlasts a reload.
func (v *view) checkKept(ps *problems, p *client.Pipeline) {
	if n := v.now.DroppedLetters; n > 0 {
		ps.add(v.lossLevel(wholePipeline), wholePipeline, console.Count(n)+" lost",
			"has lost %s to stay within max_dead_letters", counted(n, "dead letter"))
	}
	if n := v.live.Earlier.Lost; n > 0 {
		ps.warn(wholePipeline, console.Count(n)+" lost", "lost %s before the last reload", counted(n, "record"))
	}
	for _, node := range slices.Sorted(maps.Keys(p.DeadLetters)) {
		// A node that is failing now has been named already.
		if lately := v.recent[node]; lately.failed+lately.late == 0 {
			letters := counted(p.DeadLetters[node], "dead letter")
			ps.warn(node, letters, "has %s to replay or discard", letters)
		}
	}
}

func checkRelease(ps *problems, r *client.Release) {
	if r.Trouble != "" {
		ps.warn(wholePipeline, "no updates", "cannot follow %s: %s", r.Source, r.Trouble)
	}
	if a := r.LastAttempt; a != nil && (a.Outcome == "refused" || a.Outcome == "failed") {
		ps.warn(wholePipeline, "release "+a.Outcome, "does not run the latest release (%s): %s", a.Outcome, a.Reason)
	}
}

// meshProblems lists what is wrong with a mesh, as one member sees it.
func meshProblems(m *client.Mesh) []client.Problem {
	var ps problems
	if m.Waiting != "" {
		ps.error(m.Node, "waiting", "takes no part in the mesh's decisions: %s", m.Waiting)
	}
	away := map[string]bool{}
	for _, peer := range m.Peers {
		if away[peer.Name] = !peer.Reachable; !peer.Reachable {
			ps.warn(peer.Name, "out of reach", "is out of reach: %s", cmp.Or(peer.Trouble, "it has not answered yet"))
		}
	}
	for _, p := range m.Pipelines {
		switch {
		case p.Activity == "broken" || p.Activity == "failed":
			ps.error(m.Node, p.Activity, "cannot run %s: %s", p.Name, cmp.Or(p.Trouble, p.Activity))
		case p.Activity == "waiting":
			ps.error(m.Node, "waiting", "owns %s, and waits to run it: %s", p.Name, cmp.Or(p.Trouble, "it is starting"))
		case p.Owner == "":
			ps.error("", "no owner", "has no member that runs %s", p.Name)
		case away[p.Owner]:
			ps.error(p.Owner, "out of reach", "owns %s, which may not run until another member takes over", p.Name)
		case p.Trouble != "":
			ps.warn(m.Node, "trouble", "has trouble with %s: %s", p.Name, p.Trouble)
		}
	}
	return ps.sorted()
}
