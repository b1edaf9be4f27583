// Package solve places tasks on machines so that the flows between them have the least
// delay, within each machine's bandwidth and capacity. It knows nothing of pipelines.
//
// A Lagrangian relaxation gives a lower bound and good starting points, a local search
// improves those, and branch and bound finishes the proof where the problem is small.
// Effort is counted in steps and never in time, so one problem always gets one answer.
package solve

import "math"

// A Problem is what Solve solves. Loads and limits should be multiples of one power of
// two, so that their sums are exact in any order.
type Problem struct {
	// Limits has an element for each machine. +Inf means no limit.
	Limits []Load
	// Delay[a][b] is the time from machine a to machine b, and is 0 where they are the same.
	Delay [][]float64
	// Copies has, for each kind of task, the most machines that may hold that kind.
	Copies []int
	Tasks  []Task
	Flows  []Flow
}

// The resources of a machine.
const (
	Traffic = iota
	CPU
	resources
)

// A Load is an amount of each resource.
type Load [resources]float64

// A Task runs on one machine.
type Task struct {
	Kind int
	CPU  float64
	// Allowed lists its possible machines, the preferred one first. Putting every task on its
	// first must keep within Copies.
	Allowed []int
}

// A Flow between tasks on different machines costs Weight times their delay, and adds
// Traffic to both.
type Flow struct {
	From, To        int
	Weight, Traffic float64
	// Cut says that, among equally fast placements, those that keep this flow on one machine are better.
	Cut bool
}

func (f *Flow) other(task int) int { return f.From + f.To - task }

// A Result is the best placement that was found.
type Result struct {
	// At has each task's machine. If it is not Feasible, it is the least overloaded one found.
	At       []int
	Feasible bool
	// Proved says that no placement is faster, or that none is feasible.
	Proved bool
	// Bound is a delay that no feasible placement is below.
	Bound float64
}

// Evaluate returns a placement's summed delay and each machine's load.
func (p *Problem) Evaluate(at []int) (delay float64, loads []Load) {
	s := newState(newGraph(p), at)
	return s.delay, s.loads
}

// A graph is a problem with what all the solvers look up in it.
type graph struct {
	*Problem
	machines int
	// flows lists each task's flows, and peers each kind's tasks.
	flows   [][]*Flow
	peers   [][]int
	allowed []bool // by task and machine
	// free lists the tasks that have a choice.
	free []int
	// unit is a typical demand for each resource, and hop a typical delay, so
	// that nothing depends on the units of measure.
	unit Load
	hop  float64
	// ceiling is a delay that no placement is above.
	ceiling float64
}

func newGraph(p *Problem) *graph {
	n := len(p.Limits)
	g := &graph{
		Problem: p, machines: n, flows: make([][]*Flow, len(p.Tasks)), peers: make([][]int, len(p.Copies)),
		allowed: make([]bool, len(p.Tasks)*n),
	}
	var cpu, traffic, delay typical
	longest := 0.0
	for _, row := range p.Delay {
		for _, d := range row {
			delay.add(d)
			longest = max(longest, d)
		}
	}
	for t, task := range p.Tasks {
		g.peers[task.Kind] = append(g.peers[task.Kind], t)
		for _, a := range task.Allowed {
			g.allowed[t*n+a] = true
		}
		if !g.fixed(t) {
			g.free = append(g.free, t)
		}
		cpu.add(task.CPU)
	}
	for i := range p.Flows {
		f := &p.Flows[i]
		g.flows[f.From], g.flows[f.To] = append(g.flows[f.From], f), append(g.flows[f.To], f)
		traffic.add(f.Traffic)
		g.ceiling += f.Weight * longest
	}
	g.unit, g.hop = Load{Traffic: traffic.value(), CPU: cpu.value()}, delay.value()
	return g
}

func (g *graph) fixed(task int) bool { return len(g.Tasks[task].Allowed) == 1 }

// limited reports whether a kind could have more copies than it may.
func (g *graph) limited(kind int) bool { return g.Copies[kind] < min(g.machines, len(g.peers[kind])) }

// typical is a mean in which each value counts by its size, so that many tiny ones don't drag it down.
type typical struct{ sum, squares float64 }

func (t *typical) add(v float64) { t.sum, t.squares = t.sum+v, t.squares+v*v }

func (t *typical) value() float64 {
	if t.sum == 0 {
		return 1
	}
	return t.squares / t.sum
}

var inf = math.Inf(1)

// below reports whether a is less than b by more than rounding explains.
func below(a, b float64) bool { return a < b-1e-9*(1+math.Abs(a)) }
