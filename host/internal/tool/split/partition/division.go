package partition

import (
	"container/heap"
	"slices"
)

// A division puts each vertex of one graph in a group.
type division struct {
	of    []int
	loads []float64
	sizes []int
	// excess is how far the heaviest group is above the limit, and cut the weight between groups.
	excess, cut float64
}

func (d *divider) newDivision(g *graph) *division {
	return &division{of: make([]int, len(g.weights)), loads: make([]float64, d.k), sizes: make([]int, d.k)}
}

func (p *division) put(g *graph, v, group int) {
	p.of[v] = group
	p.loads[group] += g.weights[v]
	p.sizes[group]++
}

// A growth says which vertex a group takes next. None is the best for all graphs.
type growth int

const (
	inOrder growth = iota
	breadthFirst
	closestFirst
)

// A frontier is a heap of the vertices that a growing group is tied to, with the next to take on top.
type frontier []arc

func (f frontier) Len() int           { return len(f) }
func (f frontier) Less(i, j int) bool { return f[i].weight > f[j].weight }
func (f frontier) Swap(i, j int)      { f[i], f[j] = f[j], f[i] }
func (f *frontier) Push(x any)        { *f = append(*f, x.(arc)) }

func (f *frontier) Pop() any {
	last := (*f)[len(*f)-1]
	*f = (*f)[:len(*f)-1]
	return last
}

// grow fills one group after another. While its frontier is empty, it takes the vertices in their order from start on.
func (d *divider) grow(g *graph, start int, how growth) *division {
	n := len(g.weights)
	p, taken, ties := d.newDivision(g), make([]bool, n), newTally(n)
	var near frontier
	for group, left, next, placed := 0, d.total, start, 0; placed < n; {
		for len(near) > 0 && taken[near[0].to] {
			heap.Pop(&near)
		}
		for taken[next] {
			next = (next + 1) % n
		}
		v := next
		if len(near) > 0 {
			v = near[0].to
		}
		later := d.k - 1 - group
		if p.sizes[group] > 0 && later > 0 &&
			(n-placed == later || p.loads[group]+g.weights[v]/2 > left/float64(later+1)) {
			left, group, near = left-p.loads[group], group+1, near[:0]
			ties.reset()
			continue
		}
		p.put(g, v, group)
		taken[v], placed = true, placed+1
		for _, a := range d.arcs(g, v) {
			switch {
			case taken[a.to]:
			case how == breadthFirst:
				heap.Push(&near, arc{a.to, -float64(placed)})
			case how == closestFirst:
				ties.add(a.to, a.weight)
				heap.Push(&near, arc{a.to, ties.sums[a.to]})
			}
		}
	}
	return p
}

// project carries a division of the next coarser graph over to g.
func (d *divider) project(g *graph, coarse *division) *division {
	p := d.newDivision(g)
	for v, c := range g.merged {
		p.put(g, v, coarse.of[c])
	}
	return p
}

// refine moves each vertex to the group that it is most tied to, if there is room. Once no
// such move is left, it also makes those that cost traffic but relieve a group above the limit.
func (d *divider) refine(g *graph, p *division) {
	ties, relieve := newTally(d.k), false
	for pass := range maxPasses {
		moved, lightest := false, slices.Index(p.loads, slices.Min(p.loads))
		for v, weight := range g.weights {
			own := p.of[v]
			if p.sizes[own] == 1 {
				continue
			}
			for _, a := range d.arcs(g, v) {
				ties.add(p.of[a.to], a.weight)
			}
			best, must := own, relieve && p.loads[own] > d.limit
			consider := func(group int) {
				after := p.loads[group] + weight
				evens := after < p.loads[own]
				better := ties.sums[group] > ties.sums[best] ||
					ties.sums[group] == ties.sums[best] && after < p.loads[best]
				if group != own && (after <= d.limit || evens) && (must && best == own || better) {
					best = group
				}
			}
			for _, group := range ties.used {
				consider(group)
			}
			consider(lightest)
			if ties.reset(); best != own {
				p.loads[own] -= weight
				p.sizes[own]--
				p.put(g, v, best)
				moved = true
			}
		}
		if !moved && (relieve || slices.Max(p.loads) <= d.limit) {
			return
		}
		relieve = relieve || !moved || pass >= 2
	}
}

func (d *divider) score(g *graph, p *division) {
	p.excess = max(0, slices.Max(p.loads)-d.limit)
	for v := range g.weights {
		for _, a := range d.arcs(g, v) {
			if a.to > v && p.of[a.to] != p.of[v] {
				p.cut += a.weight
			}
		}
	}
}
