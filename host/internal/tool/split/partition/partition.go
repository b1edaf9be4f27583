// Package partition divides a weighted graph into groups of like weight with light edges between them.
//
// It merges the ends of heavy edges until the graph is small, divides that in several ways,
// and improves each by moving single vertices while it undoes the merges.
package partition

import "slices"

const (
	// Slack is how far above the mean a group's weight may be, where the vertices allow it.
	Slack = 1.1
	// A graph with this many vertices for each group is small enough to divide.
	coarseEnough = 6
	// These bound the work to a fixed number of passes over the graph.
	tries, maxPasses = 24, 8
)

// An Edge joins two vertices, in no direction.
type Edge struct {
	A, B   int
	Weight float64
}

type arc struct {
	to     int
	weight float64
}

type graph struct {
	weights []float64
	arcs    [][]arc
	// merged has, for each vertex, the vertex of the next coarser graph that holds it.
	merged []int
}

// Divide returns each vertex's group, from 0 to k-1 in the order of their first vertices. None is empty.
// Weights are positive, and k is at most their number. Work counts the vertices and edges that it looked at.
func Divide(weights []float64, edges []Edge, k int) (groups []int, work int) {
	g, total := &graph{weights: weights, arcs: make([][]arc, len(weights))}, 0.0
	for _, e := range edges {
		g.arcs[e.A], g.arcs[e.B] = append(g.arcs[e.A], arc{e.B, e.Weight}), append(g.arcs[e.B], arc{e.A, e.Weight})
	}
	for _, w := range weights {
		total += w
	}
	d := &divider{k: k, total: total, limit: max(Slack*total/float64(k), slices.Max(weights))}
	levels := []*graph{g}
	for len(g.weights) > coarseEnough*k {
		coarser := d.coarsen(g)
		if len(coarser.weights) > len(g.weights)*9/10 {
			break
		}
		g, levels = coarser, append(levels, coarser)
	}
	// The order of a file often keeps together what belongs together.
	best := d.grow(levels[0], 0, inOrder)
	d.refine(levels[0], best)
	d.score(levels[0], best)
	for try := range tries {
		now := d.grow(g, try*len(g.weights)/tries, []growth{breadthFirst, closestFirst}[try%2])
		for i, level := range slices.Backward(levels) {
			if i < len(levels)-1 {
				now = d.project(level, now)
			}
			d.refine(level, now)
		}
		if d.score(levels[0], now); now.excess < best.excess || now.excess == best.excess && now.cut < best.cut {
			best = now
		}
	}
	numbers := map[int]int{}
	for v, group := range best.of {
		if _, seen := numbers[group]; !seen {
			numbers[group] = len(numbers)
		}
		best.of[v] = numbers[group]
	}
	return best.of, d.work
}

type divider struct {
	k            int
	total, limit float64
	work         int
}

// arcs returns a vertex's arcs, and counts the work.
func (d *divider) arcs(g *graph, v int) []arc {
	d.work += 1 + len(g.arcs[v])
	return g.arcs[v]
}

// coarsen pairs each vertex with its most closely tied free neighbour, while the pair stays a small share of a group.
func (d *divider) coarsen(g *graph) *graph {
	const free = -1
	heaviest := d.total / float64(3*d.k)
	g.merged = slices.Repeat([]int{free}, len(g.weights))
	coarser := &graph{}
	var members [][]int
	for v, weight := range g.weights {
		if g.merged[v] != free {
			continue
		}
		mate := arc{to: free}
		for _, a := range d.arcs(g, v) {
			if a.to != v && g.merged[a.to] == free && a.weight > mate.weight && weight+g.weights[a.to] <= heaviest {
				mate = a
			}
		}
		pair := []int{v}
		if g.merged[v] = len(members); mate.to != free {
			g.merged[mate.to], pair, weight = len(members), append(pair, mate.to), weight+g.weights[mate.to]
		}
		members, coarser.weights = append(members, pair), append(coarser.weights, weight)
	}
	ties := newTally(len(members))
	for c, pair := range members {
		for _, v := range pair {
			for _, a := range d.arcs(g, v) {
				if g.merged[a.to] != c {
					ties.add(g.merged[a.to], a.weight)
				}
			}
		}
		arcs := make([]arc, len(ties.used))
		for i, to := range ties.used {
			arcs[i] = arc{to, ties.sums[to]}
		}
		coarser.arcs = append(coarser.arcs, arcs)
		ties.reset()
	}
	return coarser
}

// A tally sums positive weights by index, and is reset in the time that it took to fill.
type tally struct {
	sums []float64
	used []int
}

func newTally(n int) *tally { return &tally{sums: make([]float64, n)} }

func (t *tally) add(i int, weight float64) {
	if t.sums[i] == 0 {
		t.used = append(t.used, i)
	}
	t.sums[i] += weight
}

func (t *tally) reset() {
	for _, i := range t.used {
		t.sums[i] = 0
	}
	t.used = t.used[:0]
}
