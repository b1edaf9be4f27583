package solve

import (
	"math"
	"math/rand/v2"
)

// A search improves a whole placement by moves that it can take back. It may overload
// machines on the way, at a penalty, but it never adds a copy too many.
type search struct {
	*state
	penalty float64
	// moved lists the moves since the last keep or undo.
	moved []move
}

type move struct{ task, from int }

// A pull says which neighbours on the same machine go along with a task.
type pull int

const (
	alone pull = iota
	withUpstream
	withDownstream
	pulls
)

func newSearch(g *graph, at []int) *search {
	return &search{state: newState(g, at), penalty: g.hop / 4}
}

func (s *search) score() float64 { return s.delay + s.penalty*s.overload() }

func (s *search) shift(task, to int, along pull) {
	from := s.at[task]
	if from == to || !s.allowed[task*s.machines+to] {
		return
	}
	s.moved = append(s.moved, move{task, from})
	s.put(task, to)
	for _, f := range s.flows[task] {
		if next := f.other(task); s.at[next] == from &&
			(along == withUpstream && next == f.From || along == withDownstream && next == f.To) {
			s.shift(next, to, along)
		}
	}
}

// relocate shifts a whole copy.
func (s *search) relocate(kind, from, to int, along pull) {
	for _, t := range s.peers[kind] {
		if s.at[t] == from {
			s.shift(t, to, along)
		}
	}
	s.steps += len(s.peers[kind]) / 8
}

// settle keeps the pending moves if they are good and allowed, and otherwise takes them back.
func (s *search) settle(good bool) bool {
	good = good && s.extra == 0
	for i := len(s.moved) - 1; i >= 0 && !good; i-- {
		s.put(s.moved[i].task, s.moved[i].from)
	}
	s.moved = s.moved[:0]
	return good
}

// sweep tries every shift and relocation once, and keeps those that better reports. It
// calls better after each, and mark before.
func (s *search) sweep(budget int, mark func(), better func() bool) (improved bool) {
	for _, t := range s.free {
		kind := s.Tasks[t].Kind
		for _, to := range s.Tasks[t].Allowed {
			if s.steps++; to == s.at[t] || s.steps > budget ||
				s.copies[kind] >= s.Copies[kind] && s.held[kind*s.machines+to] == 0 {
				continue
			}
			for along := range pulls {
				mark()
				s.shift(t, to, along)
				improved = s.settle(better()) || improved
			}
		}
	}
	for i := range s.held {
		kind, from := i/s.machines, i%s.machines
		for to := 0; to < s.machines && s.limited(kind) && s.held[i] > 0 && s.steps <= budget; to++ {
			for along := range pulls {
				mark()
				s.relocate(kind, from, to, along)
				improved = s.settle(better()) || improved
			}
		}
	}
	return improved
}

// descend goes downhill, and raises the penalty until the placement is feasible. A low
// penalty comes first so that the tasks that are cheapest to move are those that move.
func (s *search) descend(budget int, best *incumbent) {
	var before float64
	for range 8 {
		for s.sweep(budget, func() { before = s.score() }, func() bool { return below(s.score(), before) }) {
		}
		if best.offer(s.state); s.feasible() {
			return
		}
		s.penalty *= 6
	}
}

// tidy removes the cuts that gain nothing.
func (s *search) tidy(budget int) {
	delay, cuts := s.delay, 0
	for s.sweep(budget, func() {
		cuts = s.cuts
	}, func() bool { return s.cuts < cuts && s.feasible() && !below(delay, s.delay) }) {
	}
}

// anneal makes random shifts and swaps, and accepts ever fewer bad ones.
// Swaps pack full machines, which descend cannot do.
func (s *search) anneal(budget int, random *rand.Rand, best *incumbent) {
	heat := 0.0
	for i := 0; s.steps < budget; i++ {
		if i%512 == 0 {
			heat = s.hop / 20 * math.Pow(0.01, float64(s.steps)/float64(budget))
			if s.feasible() {
				s.penalty = max(s.penalty/1.1, s.hop/100)
			} else {
				s.penalty = min(s.penalty*1.1, s.hop*1e4)
			}
		}
		t := s.free[random.IntN(len(s.free))]
		task, before, along := &s.Tasks[t], s.score(), pull(random.IntN(int(pulls)))
		peer := s.peers[task.Kind][random.IntN(len(s.peers[task.Kind]))]
		from, to := s.at[t], s.at[peer]
		switch random.IntN(8) {
		case 0:
			s.shift(t, task.Allowed[random.IntN(len(task.Allowed))], along)
		case 1, 2, 3:
			s.shift(t, to, along)
		default:
			s.shift(t, to, along)
			s.shift(peer, from, along)
		}
		if s.steps++; s.settle(s.score() < before+heat*random.ExpFloat64()) {
			best.offer(s.state)
		}
	}
}

// kick moves one copy to a random machine, for better or worse.
func (s *search) kick(random *rand.Rand) {
	t := s.free[random.IntN(len(s.free))]
	from, to := s.at[t], s.Tasks[t].Allowed[random.IntN(len(s.Tasks[t].Allowed))]
	for kind := range s.Copies {
		if kind == s.Tasks[t].Kind || s.limited(kind) {
			s.relocate(kind, from, to, alone)
		}
	}
	s.settle(true)
}
