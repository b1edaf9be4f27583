package solve

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"
)

// randomProblem has cycles, one-sided delays, pins, and limits from none to impossible.
func randomProblem(seed uint64) *Problem {
	r := rand.New(rand.NewPCG(seed, 0))
	n, p := 2+r.IntN(3), &Problem{}
	for a := range n {
		limits := Load{float64(r.IntN(60)), float64(r.IntN(16))}
		for of := range limits {
			if r.IntN(4) == 0 {
				limits[of] = inf
			}
		}
		p.Limits, p.Delay = append(p.Limits, limits), append(p.Delay, make([]float64, n))
		for b := range n {
			if a != b {
				p.Delay[a][b] = float64(r.IntN(100))
			}
		}
	}
	p.Copies = []int{n}
	for range 3 {
		p.Tasks = append(p.Tasks, Task{Allowed: []int{r.IntN(n)}})
	}
	for kind := range 1 + r.IntN(2) {
		p.Copies = append(p.Copies, 1+r.IntN(n))
		allowed := r.Perm(n)[:max(1, n-r.IntN(3)/2)]
		for range 2 + r.IntN(2) {
			for range 1 + r.IntN(3) {
				p.Flows = append(p.Flows, Flow{
					From: r.IntN(len(p.Tasks)), To: len(p.Tasks), Weight: float64(r.IntN(5)) / 3,
					Traffic: float64(r.IntN(12)), Cut: true,
				})
			}
			p.Tasks = append(p.Tasks, Task{Kind: 1 + kind, CPU: float64(r.IntN(6)), Allowed: allowed})
		}
	}
	return p
}

// judge returns a placement's delay, or +Inf if it breaks a limit.
func judge(p *Problem, at []int) (delay float64) {
	for _, f := range p.Flows {
		delay += f.Weight * p.Delay[at[f.From]][at[f.To]]
	}
	copies := make([]int, len(p.Copies))
	for machine, limit := range p.Limits {
		traffic, cpu, holds := 0.0, 0.0, make([]bool, len(p.Copies))
		for _, f := range p.Flows {
			if (at[f.From] == machine) != (at[f.To] == machine) {
				traffic += f.Traffic
			}
		}
		for t, task := range p.Tasks {
			if at[t] == machine {
				cpu, holds[task.Kind] = cpu+task.CPU, true
			}
		}
		for kind := range holds {
			if holds[kind] {
				copies[kind]++
			}
			if copies[kind] > p.Copies[kind] {
				return inf
			}
		}
		if traffic > limit[Traffic] || cpu > limit[CPU] {
			return inf
		}
	}
	return delay
}

func bruteForce(p *Problem, at []int) float64 {
	if len(at) == len(p.Tasks) {
		return judge(p, at)
	}
	least := inf
	for _, machine := range p.Tasks[len(at)].Allowed {
		least = min(least, bruteForce(p, append(at, machine)))
	}
	return least
}

// Each stage is also run with the others starved, so that none can cover for another's mistake.
func TestEqualsBruteForce(t *testing.T) {
	noHeuristics := effort{ascent: fullEffort.ascent, proof: fullEffort.proof}
	proofAlone := effort{proof: fullEffort.proof}
	noProof := effort{ascent: fullEffort.ascent, descent: fullEffort.descent}
	impossible, unproved := 0, 0
	const problems = 600
	for seed := range uint64(problems) {
		p := randomProblem(seed)
		want := bruteForce(p, nil)
		if want == inf {
			impossible++
		}
		for _, e := range []effort{fullEffort, noHeuristics, proofAlone, noProof} {
			got, err := solveWith(t.Context(), p, e)
			delay := judge(p, got.At)
			switch {
			case err != nil || got.Feasible != (delay < inf):
				t.Fatalf("seed %d, %+v: %+v (%v) has the delay %v", seed, e, got, err, delay)
			case got.Bound > want+1e-6:
				t.Fatalf("seed %d, %+v: the bound %v exceeds the optimum %v", seed, e, got.Bound, want)
			case got.Proved && delay != want && !(math.Abs(delay-want) < 1e-6):
				t.Fatalf("seed %d, %+v: proved %v, but the optimum is %v", seed, e, delay, want)
			case !got.Proved && e != noProof:
				t.Fatalf("seed %d, %+v: a small problem was not solved exactly", seed, e)
			case !got.Proved:
				unproved++
			}
		}
	}
	if impossible < problems/20 || impossible > problems/2 || unproved < problems/20 {
		t.Errorf("%d problems are impossible and %d need the proof; the generator should give a mix",
			impossible, unproved)
	}
}

func TestBoundHoldsAtEveryStep(t *testing.T) {
	for seed := range uint64(300) {
		p := randomProblem(seed)
		want, random := bruteForce(p, nil), rand.New(rand.NewPCG(seed, 1))
		a := newAscent(newRelaxation(newGraph(p)))
		for i := 0; i < 200 && a.value < inf && a.step(a.value+100*random.Float64()); i++ {
			if a.value > want+1e-6 {
				t.Fatalf("seed %d: the bound %v exceeds the optimum %v", seed, a.value, want)
			}
		}
	}
}

func TestOneProblemGetsOneAnswer(t *testing.T) {
	for seed := range uint64(50) {
		first, _ := Solve(t.Context(), randomProblem(seed))
		if second, _ := Solve(t.Context(), randomProblem(seed)); !reflect.DeepEqual(first, second) {
			t.Fatalf("seed %d: %+v, then %+v", seed, first, second)
		}
	}
}

func TestStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Solve(ctx, randomProblem(1)); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}
