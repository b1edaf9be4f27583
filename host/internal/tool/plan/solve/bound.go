package solve

import (
	"cmp"
	"slices"
)

// bound returns the lower bound that m gives, and sets slope to the direction in which it rises.
func (r *relaxation) bound(m, slope multipliers) float64 {
	total := r.place(m, nil)
	clear(slope)
	for t, task := range r.Tasks {
		r.prices(slope, CPU)[r.at[t]] += task.CPU
	}
	for _, f := range r.anchored {
		r.carry(slope, f, r.at[f.From], r.at[f.To])
	}
	for _, f := range r.up {
		if f != nil {
			r.carry(slope, f, r.at[f.From], r.at[f.To])
		}
	}
	for i := range r.loose {
		total += r.placeLoose(m, slope, i)
	}
	for a, limits := range r.Limits {
		for of, limit := range limits {
			if limit == inf {
				r.prices(slope, of)[a] = 0
				continue
			}
			total -= r.prices(m, of)[a] * limit
			r.prices(slope, of)[a] -= limit
		}
	}
	for kind, tasks := range r.peers {
		if !r.limited(kind) {
			continue
		}
		dearest, refund := r.dearest(m, kind)
		total -= refund
		for _, t := range tasks {
			rents := r.rents(slope, t)
			rents[r.at[t]]++
			for _, a := range dearest {
				rents[a]--
			}
		}
	}
	return total
}

func (r *relaxation) carry(slope multipliers, f *Flow, from, to int) {
	if traffic := r.prices(slope, Traffic); from != to {
		traffic[from] += f.Traffic
		traffic[to] += f.Traffic
	}
}

// placeLoose lets a loose flow choose its ends, and returns its cost.
func (r *relaxation) placeLoose(m, slope multipliers, i int) float64 {
	f, least, from, to := r.loose[i], inf, 0, 0
	fromTolls, toTolls := r.tolls(m, i)
	for _, a := range r.Tasks[f.From].Allowed {
		for _, b := range r.Tasks[f.To].Allowed {
			if c := r.flowCost(m, f, f.From, a, b) - fromTolls[a] - toTolls[b]; c < least {
				least, from, to = c, a, b
			}
		}
	}
	r.carry(slope, f, from, to)
	fromTolls, toTolls = r.tolls(slope, i)
	fromTolls[r.at[f.From]]++
	fromTolls[from]--
	toTolls[r.at[f.To]]++
	toTolls[to]--
	return least
}

// dearest returns the machines at which a kind's rents are highest, and the sum of those rents.
func (r *relaxation) dearest(m multipliers, kind int) (machines []int, sum float64) {
	rent := make([]float64, r.machines)
	for _, t := range r.peers[kind] {
		for a, amount := range r.rents(m, t) {
			rent[a] += amount
		}
	}
	for a := range rent {
		machines = append(machines, a)
	}
	slices.SortStableFunc(machines, func(a, b int) int { return cmp.Compare(rent[b], rent[a]) })
	machines = machines[:r.Copies[kind]]
	for _, a := range machines {
		sum += rent[a]
	}
	return machines, sum
}

// An ascent raises the bound by the volume algorithm of Barahona and Anbil: it steps from
// the best multipliers so far, along a running average of the slopes.
type ascent struct {
	*relaxation
	best, trial, slope, heading multipliers
	// scale evens out multipliers whose units and sizes differ.
	scale  multipliers
	value  float64
	stride float64
	misses int
}

func newAscent(r *relaxation) *ascent {
	a := &ascent{relaxation: r, stride: 0.1}
	for _, m := range []*multipliers{&a.best, &a.trial, &a.slope, &a.heading, &a.scale} {
		*m = r.newMultipliers()
	}
	for machine, limits := range r.Limits {
		for of, limit := range limits {
			r.prices(a.scale, of)[machine] = 1 / (r.unit[of] * (r.unit[of] + limit))
		}
		for t, flows := range r.flows {
			for _, f := range flows {
				r.rents(a.scale, t)[machine] = max(r.rents(a.scale, t)[machine], f.Weight, lightest)
			}
		}
		for i, f := range r.loose {
			from, to := r.tolls(a.scale, i)
			from[machine], to[machine] = max(f.Weight, lightest), max(f.Weight, lightest)
		}
	}
	a.value = r.bound(a.best, a.heading)
	return a
}

const (
	// lightest is the least weight by which a multiplier's steps are scaled.
	lightest = 0.01
	// freshness is the newest slope's share in the heading.
	freshness = 0.05
	// patience is how many steps in a row may fail before the stride shrinks.
	patience = 20
)

// step tries for a bound of target, and reports whether there is any point in going on.
func (a *ascent) step(target float64) bool {
	norm := 0.0
	for i, h := range a.heading {
		if h > 0 || a.best[i] > 0 {
			norm += a.scale[i] * h * h
		}
	}
	if norm < 1e-12 || a.stride < 1e-4 {
		return false
	}
	length := a.stride * (target - a.value) / norm
	for i, h := range a.heading {
		a.trial[i] = max(0, a.best[i]+length*a.scale[i]*h)
	}
	value, agreement := a.bound(a.trial, a.slope), 0.0
	for i, s := range a.slope {
		if a.trial[i] > 0 {
			agreement += a.scale[i] * s * a.heading[i]
		}
		a.heading[i] += freshness * (s - a.heading[i])
	}
	if value > a.value {
		a.value, a.misses = value, 0
		copy(a.best, a.trial)
		if agreement >= 0 {
			a.stride = min(2, a.stride*1.1)
		}
	} else if a.misses++; a.misses == patience {
		a.stride, a.misses = a.stride*0.66, 0
	}
	return true
}

// suggest returns a placement on the machines that the last step chose, at its prices.
func (a *ascent) suggest() []int {
	open := make([][]int, len(a.Copies))
	for kind := range open {
		if a.limited(kind) {
			open[kind], _ = a.dearest(a.trial, kind)
		}
	}
	if a.place(a.trial, open) == inf {
		return nil
	}
	return a.at
}
