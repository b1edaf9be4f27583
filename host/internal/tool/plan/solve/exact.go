package solve

import (
	"cmp"
	"slices"
)

// A proof is a branch and bound over every placement. A branch is dropped once it
// overloads a machine, or once the relaxation's bound and the regrets of its choices reach the best delay.
type proof struct {
	*state
	relaxed *relaxation
	prices  multipliers
	best    *incumbent
	budget  int
}

// prove improves best, and reports whether it has ruled out everything else within the budget.
func prove(r *relaxation, m multipliers, best *incumbent, budget int) bool {
	p := &proof{state: newState(r.graph, nil), relaxed: r, prices: m, best: best, budget: budget}
	return p.branch(r.order, r.bound(m, r.newMultipliers()))
}

func (p *proof) branch(rest []int, bound float64) (done bool) {
	if len(rest) == 0 {
		p.best.offer(p.state)
		return true
	}
	type option struct {
		machine int
		bound   float64
	}
	task, options := rest[0], make([]option, 0, 8)
	for _, machine := range p.Tasks[task].Allowed {
		if b := bound + p.relaxed.regret(p.prices, p.at, task, machine); p.promising(b) {
			options = append(options, option{machine, b})
		}
	}
	if p.steps += len(p.Tasks[task].Allowed); p.steps > p.budget {
		return false
	}
	slices.SortStableFunc(options, func(a, b option) int { return cmp.Compare(a.bound, b.bound) })
	for _, o := range options {
		p.put(task, o.machine)
		if p.feasible() && p.promising(max(o.bound, p.delay)) && !p.branch(rest[1:], o.bound) {
			return false
		}
	}
	p.put(task, nowhere)
	return true
}

func (p *proof) promising(bound float64) bool {
	return bound < inf && (!p.best.feasible() || below(bound, p.best.delay))
}
