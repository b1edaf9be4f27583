package solve

import (
	"cmp"
	"slices"

	"github.com/brume-edge/brume/host/internal/tool/plan/disjoint"
)

// A relaxation charges for the limits instead of enforcing them. Any multipliers give a lower bound:
//
//   - a price for each resource of each machine;
//   - a rent that a task pays at a machine, and that its kind gets back at its Copies dearest machines;
//   - for a flow that closes a cycle, a toll at each end, which lets the flow choose its ends by itself.
//
// What remains is a forest of tasks, which dynamic programming places exactly.
type relaxation struct {
	*graph
	// order has the fixed tasks first, and each other task after its parent.
	order []int
	up    []*Flow // by task: the flow to its parent, if it has one
	// anchored flows have a fixed end, and loose ones close cycles.
	anchored, loose []*Flow
	back            [][]float64 // Delay, transposed

	// By task and machine: cost is that of the task's subtree with the task at the machine, and
	// passed that of the subtree and its flow with the parent at the machine, given by choice.
	cost, passed []float64
	choice       []int
	at           []int
}

// multipliers holds the prices, then the rents, then the tolls. A direction among them has the same form.
type multipliers []float64

func (r *relaxation) newMultipliers() multipliers {
	return make(multipliers, (resources+len(r.Tasks)+2*len(r.loose))*r.machines)
}

func (r *relaxation) row(of []float64, i int) []float64      { return of[i*r.machines : (i+1)*r.machines] }
func (r *relaxation) prices(m multipliers, of int) []float64 { return r.row(m, of) }
func (r *relaxation) rents(m multipliers, task int) []float64 {
	return r.row(m, resources+task)
}

func (r *relaxation) tolls(m multipliers, loose int) (from, to []float64) {
	i := resources + len(r.Tasks) + 2*loose
	return r.row(m, i), r.row(m, i+1)
}

func newRelaxation(g *graph) *relaxation {
	size := len(g.Tasks) * g.machines
	r := &relaxation{
		graph: g, up: make([]*Flow, len(g.Tasks)), at: make([]int, len(g.Tasks)),
		cost: make([]float64, size), passed: make([]float64, size), choice: make([]int, size),
	}
	for a := range g.machines {
		r.back = append(r.back, make([]float64, g.machines))
		for b := range g.machines {
			r.back[a][b] = g.Delay[b][a]
		}
	}
	r.plant(r.sortFlows())
	return r
}

// sortFlows returns each task's flows in the heaviest forest, and notes the others.
func (r *relaxation) sortFlows() (forest [][]*Flow) {
	flows := make([]*Flow, len(r.Flows))
	for i := range flows {
		flows[i] = &r.Flows[i]
	}
	slices.SortStableFunc(flows, func(a, b *Flow) int { return cmp.Compare(b.Weight, a.Weight) })
	forest, trees := make([][]*Flow, len(r.Tasks)), disjoint.New(len(r.Tasks))
	for _, f := range flows {
		switch {
		case r.fixed(f.From) || r.fixed(f.To):
			r.anchored = append(r.anchored, f)
		case trees.Join(f.From, f.To):
			forest[f.From], forest[f.To] = append(forest[f.From], f), append(forest[f.To], f)
		default:
			r.loose = append(r.loose, f)
		}
	}
	return forest
}

func (r *relaxation) plant(forest [][]*Flow) {
	var visit func(task int)
	visit = func(task int) {
		r.order = append(r.order, task)
		for _, f := range forest[task] {
			if f != r.up[task] {
				r.up[f.other(task)] = f
				visit(f.other(task))
			}
		}
	}
	for t := range r.Tasks {
		if r.fixed(t) {
			visit(t)
		}
	}
	for _, t := range r.free {
		if r.up[t] == nil {
			visit(t)
		}
	}
}

// flowCost is the priced cost of a flow with one of its tasks at machine a, and the other at b.
func (r *relaxation) flowCost(m multipliers, f *Flow, task, a, b int) float64 {
	if a == b {
		return 0
	}
	if task == f.To {
		a, b = b, a
	}
	prices := r.prices(m, Traffic)
	return f.Weight*r.Delay[a][b] + f.Traffic*(prices[a]+prices[b])
}

// place finds the cheapest placement of the forest, leaves it in r.at, and returns its cost.
// If open is not nil, the kinds that it lists keep to those machines, and pay no rent.
func (r *relaxation) place(m multipliers, open [][]int) (total float64) {
	r.ownCosts(m, open)
	for _, t := range slices.Backward(r.order) {
		if r.up[t] != nil {
			r.pass(m, t)
		}
	}
	for _, t := range r.order {
		if f := r.up[t]; f != nil {
			r.at[t] = r.choice[t*r.machines+r.at[f.other(t)]]
			continue
		}
		cost, allowed := r.row(r.cost, t), r.Tasks[t].Allowed
		r.at[t] = slices.MinFunc(allowed, func(a, b int) int { return cmp.Compare(cost[a], cost[b]) })
		total += cost[r.at[t]]
	}
	return total
}

// ownCosts sets each task's cost at each machine to what depends on no other task's choice.
func (r *relaxation) ownCosts(m multipliers, open [][]int) {
	prices := r.prices(m, CPU)
	for t, task := range r.Tasks {
		cost, rents := r.row(r.cost, t), r.rents(m, t)
		for a := range cost {
			switch {
			case !r.allowed[t*r.machines+a] || task.CPU > r.Limits[a][CPU]:
				cost[a] = inf
			case open == nil:
				cost[a] = task.CPU*prices[a] + rents[a]
			case open[task.Kind] == nil || r.fixed(t) || slices.Contains(open[task.Kind], a):
				cost[a] = task.CPU * prices[a]
			default:
				cost[a] = inf
			}
		}
	}
	for _, f := range r.anchored {
		t := f.From
		if r.fixed(t) {
			t = f.To
		}
		cost, anchor := r.row(r.cost, t), r.Tasks[f.other(t)].Allowed[0]
		for _, a := range r.Tasks[t].Allowed {
			cost[a] += r.flowCost(m, f, t, a, anchor)
		}
	}
	for i, f := range r.loose {
		from, to := r.tolls(m, i)
		for a := range r.machines {
			r.cost[f.From*r.machines+a] += from[a]
			r.cost[f.To*r.machines+a] += to[a]
		}
	}
}

// pass adds a task's subtree to its parent's costs. Most of the bound's time is spent here.
func (r *relaxation) pass(m multipliers, task int) {
	f, prices := r.up[task], r.prices(m, Traffic)
	cost, passed, choice := r.row(r.cost, task), r.row(r.passed, task), r.choice[task*r.machines:][:r.machines]
	delays := r.Delay
	if task == f.To {
		delays = r.back
	}
	for b := range passed {
		passed[b], choice[b] = cost[b], b
		if !r.allowed[task*r.machines+b] {
			choice[b] = r.Tasks[task].Allowed[0]
		}
	}
	for a, own := range cost {
		if own == inf {
			continue
		}
		own += f.Traffic * prices[a]
		for b, delay := range delays[a][:len(passed)] {
			if c := own + f.Weight*delay + f.Traffic*prices[b]; c < passed[b] {
				passed[b], choice[b] = c, a
			}
		}
	}
	parent := r.row(r.cost, f.other(task))
	for b, c := range passed {
		parent[b] += c
	}
}

// regret is how much placing a task at a machine adds to the bound, given its parent's place in at.
func (r *relaxation) regret(m multipliers, at []int, task, machine int) float64 {
	cost, f := r.row(r.cost, task), r.up[task]
	if f == nil {
		return cost[machine] - cost[r.at[task]]
	}
	parent := at[f.other(task)]
	return cost[machine] + r.flowCost(m, f, task, machine, parent) - r.passed[task*r.machines+parent]
}
