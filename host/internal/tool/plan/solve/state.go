package solve

import "slices"

const nowhere = -1

// A state is a placement, whole or partial, with its totals kept up to date.
type state struct {
	*graph
	at    []int
	delay float64
	loads []Load
	// over sums what the machines carry beyond their limits.
	over Load
	// held counts tasks by kind and machine, copies the machines that hold each kind, and extra those too many.
	held, copies []int
	extra        int
	cuts         int
	// steps counts the work done.
	steps int
}

// newState places the tasks as at says, or none of them if it is nil.
func newState(g *graph, at []int) *state {
	s := &state{
		graph: g, at: slices.Repeat([]int{nowhere}, len(g.Tasks)), loads: make([]Load, g.machines),
		held: make([]int, len(g.Copies)*g.machines), copies: make([]int, len(g.Copies)),
	}
	for t, machine := range at {
		s.put(t, machine)
	}
	return s
}

func (s *state) put(task, machine int) {
	if s.at[task] != nowhere {
		s.charge(task, -1)
	}
	if s.at[task] = machine; machine != nowhere {
		s.charge(task, 1)
	}
}

// charge adds a task to the totals, or takes it out.
func (s *state) charge(task, sign int) {
	machine, kind, times := s.at[task], s.Tasks[task].Kind, float64(sign)
	s.load(machine, CPU, times*s.Tasks[task].CPU)
	for _, f := range s.flows[task] {
		if from, to := s.at[f.From], s.at[f.To]; from != to && from != nowhere && to != nowhere {
			s.delay += times * f.Weight * s.Delay[from][to]
			s.load(from, Traffic, times*f.Traffic)
			s.load(to, Traffic, times*f.Traffic)
			if f.Cut {
				s.cuts += sign
			}
		}
	}
	s.steps += 1 + len(s.flows[task])

	held := &s.held[kind*s.machines+machine]
	if *held += sign; *held == 0 || *held == sign {
		s.extra -= max(0, s.copies[kind]-s.Copies[kind])
		s.copies[kind] += sign
		s.extra += max(0, s.copies[kind]-s.Copies[kind])
	}
}

func (s *state) load(machine, resource int, amount float64) {
	load, limit := &s.loads[machine][resource], s.Limits[machine][resource]
	if *load > limit {
		s.over[resource] -= *load - limit
	}
	if *load += amount; *load > limit {
		s.over[resource] += *load - limit
	}
}

// overload is the excess over all limits, in typical demands.
func (s *state) overload() float64 { return s.over[Traffic]/s.unit[Traffic] + s.over[CPU]/s.unit[CPU] }

func (s *state) feasible() bool { return s.extra == 0 && s.overload() <= 0 }

// An incumbent is the best whole placement so far: the least overloaded, and then the fastest.
type incumbent struct {
	at              []int
	overload, delay float64
}

func (b *incumbent) feasible() bool { return b.overload <= 0 }

func (b *incumbent) offer(s *state) {
	overload := max(0, s.overload())
	if s.extra == 0 && (overload < b.overload || overload == b.overload && below(s.delay, b.delay)) {
		b.at, b.overload, b.delay = append(b.at[:0], s.at...), overload, s.delay
	}
}
