package partition

import "slices"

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

// grow fills one group after another with the vertices in breadth-first order.
func (d *divider) grow(g *graph, start int) *division {
	n := len(g.weights)
	order, seen := make([]int, 0, n), make([]bool, n)
	for i, next := 0, start; i < n; i++ {
		for ; i == len(order); next = (next + 1) % n {
			if !seen[next] {
				seen[next], order = true, append(order, next)
			}
		}
		for _, a := range d.arcs(g, order[i]) {
			if !seen[a.to] {
				seen[a.to], order = true, append(order, a.to)
			}
		}
	}
	p, group, left := d.newDivision(g), 0, d.total
	for i, v := range order {
		later := d.k - 1 - group
		if p.sizes[group] > 0 && later > 0 && (n-i == later || p.loads[group]+g.weights[v]/2 > left/float64(later+1)) {
			left -= p.loads[group]
			group++
		}
		p.put(g, v, group)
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
				if group != own && (after <= d.limit || evens) && (must && best == own ||
					ties.sums[group] > ties.sums[best] || ties.sums[group] == ties.sums[best] && after < p.loads[best]) {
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
