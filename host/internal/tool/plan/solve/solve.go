package solve

import (
	"context"
	"math/rand/v2"
)

// An effort bounds the work of each stage, in steps that each take a few nanoseconds.
type effort struct {
	// ascent is for the bound, and descent for each of the placements that are suggested on the way.
	ascent, descent      int
	kicks, anneal, proof int
}

var fullEffort = effort{ascent: 1 << 30, descent: 5e6, kicks: 4e7, anneal: 4e7, proof: 3e7}

const (
	maxAscents   = 1500
	suggestEvery = 50
	// stepsPerChoice caps a heuristic's steps for each task and machine, so that a small problem takes little time.
	stepsPerChoice = 2000
)

// Solve finds the best placement that it can. Its error is that of ctx.
func Solve(ctx context.Context, p *Problem) (Result, error) { return solveWith(ctx, p, fullEffort) }

type solver struct {
	*graph
	effort effort
	best   incumbent
	ascent *ascent
	proved bool
}

func solveWith(ctx context.Context, p *Problem, e effort) (Result, error) {
	g := newGraph(p)
	most := stepsPerChoice * min(len(g.free)*g.machines, 1<<19)
	e.kicks, e.anneal = min(e.kicks, most), min(e.anneal, most)
	s := &solver{graph: g, effort: e, best: incumbent{overload: inf}, ascent: newAscent(newRelaxation(g))}

	preferred := make([]int, len(p.Tasks))
	for t, task := range p.Tasks {
		preferred[t] = task.Allowed[0]
	}
	s.descend(preferred)
	s.raiseBound(ctx)
	if !s.optimal() && ctx.Err() == nil {
		s.explore()
	}
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	s.proved = s.optimal() || s.impossible() || prove(s.ascent.relaxation, s.ascent.best, &s.best, e.proof)
	return s.result(), nil
}

func (s *solver) optimal() bool { return s.best.feasible() && !below(s.ascent.value, s.best.delay) }

// impossible holds once the bound has passed the delay of the slowest placement.
func (s *solver) impossible() bool {
	return !s.best.feasible() && s.ascent.value > 1.01*s.ceiling+s.hop
}

func (s *solver) descend(from []int) (steps int) {
	search := newSearch(s.graph, from)
	search.descend(search.steps+s.effort.descent, &s.best)
	return search.steps
}

func (s *solver) raiseBound(ctx context.Context) {
	a := s.ascent
	rounds := min(maxAscents, s.effort.ascent/(1+(len(s.free)+len(a.loose))*s.machines*s.machines))
	for i := 0; i <= rounds && a.value < inf && ctx.Err() == nil; i++ {
		target := 2*a.value + s.hop
		if s.best.feasible() {
			target = s.best.delay
		}
		last := i == rounds || s.optimal() || s.impossible() || !a.step(target)
		if last || i%suggestEvery == 0 {
			if at := a.suggest(); at != nil {
				s.descend(at)
			}
		}
		if last {
			return
		}
	}
}

// explore looks for a better placement beyond the current local optimum.
func (s *solver) explore() {
	random := rand.New(rand.NewPCG(1, 1))
	for steps := 0; steps < s.effort.kicks; {
		search := newSearch(s.graph, s.best.at)
		search.kick(random)
		steps += search.steps + s.descend(search.at)
	}
	newSearch(s.graph, s.best.at).anneal(s.effort.anneal, random, &s.best)
	s.descend(s.best.at)
}

func (s *solver) result() Result {
	search := newSearch(s.graph, s.best.at)
	r := Result{At: search.at, Feasible: s.best.feasible(), Proved: s.proved}
	if r.Feasible {
		search.tidy(search.steps + s.effort.descent)
		r.Bound = s.ascent.value
	}
	if r.Feasible && r.Proved {
		r.Bound, _ = s.Evaluate(r.At)
	}
	return r
}
