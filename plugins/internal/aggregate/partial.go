package aggregate

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/brume-edge/brume/plugins/internal/numeric"
	"github.com/brume-edge/brume/sdk/go/actor"
)

// An item is a value with its record's position in time.
type item struct {
	value actor.Value
	time  actor.Time
	seq   int64
}

func byTime(a, b item) int {
	if a.time != b.time {
		return cmp.Compare(a.time, b.time)
	}
	return cmp.Compare(a.seq, b.seq)
}

func byValue(a, b item) int { return numeric.Compare(a.value, b.value) }

// A partial is one aggregate of n values. Each function uses only its own fields.
type partial struct {
	function function
	// cut is set once a value has been dropped from items or byValue, and stays set if the limit is raised.
	cut bool
	n   int64

	total total // sum, mean, integral, delta
	// For stddev: the mean, and the sum of the squared distances from it.
	mean, squares float64
	best          item // min, max, first, last
	// items is sorted, and holds one more than the limit if the list is cut short.
	items            []item     // distinct, collect
	earliest, latest actor.Time // span

	// For integral: total is in value × nanoseconds, over this long.
	held    time.Duration
	byValue *tally[string] // time_in, in nanoseconds
	sketch  *sketch        // quantile
}

func (p *partial) add(it item, limit int) {
	switch p.function {
	case sum, mean:
		p.total.add(it.value)
	case stddev:
		x, _ := it.value.Float()
		p.spread(1, x, 0)
	case least, most, first, last:
		p.offer(it)
	case distinct, collect:
		if i, found := slices.BinarySearchFunc(p.items, it, p.order()); !found && i <= limit {
			p.items = slices.Insert(p.items[:min(len(p.items), limit)], i, it)
		}
		p.cut = p.cut || len(p.items) > limit
	case span:
		p.widen(it.time, it.time)
	case quantile:
		x, _ := it.value.Float()
		p.numbers().add(x)
	}
	p.n++
}

func (p *partial) merge(q *partial, limit int) {
	if q.function != p.function {
		*p = partial{function: unknown}
	}
	if q.n == 0 {
		return
	}
	switch p.function {
	case sum, mean, delta:
		p.total.merge(q.total)
	case integral:
		p.total.merge(q.total)
		p.held += q.held
	case timeIn:
		*p.times(), p.cut = p.times().plus(*q.times()), p.cut || q.cut
		p.trimTimes(limit)
	case quantile:
		p.numbers().merge(q.sketch)
	case stddev:
		p.spread(q.n, q.mean, q.squares)
	case least, most, first, last:
		p.offer(q.best)
	case distinct, collect:
		p.items = union(p.items, q.items, p.order(), limit+1)
		p.cut = p.cut || q.cut || len(p.items) > limit
	case span:
		p.widen(q.earliest, q.latest)
	}
	p.n += q.n
}

func (p *partial) numbers() *sketch {
	if p.sketch == nil {
		p.sketch = new(sketch)
	}
	return p.sketch
}

// spread takes in n more values by the update of Chan, Golub and LeVeque, which for one
// value is Welford's. Unlike a sum of squares, it keeps small differences between large values.
func (p *partial) spread(n int64, mean, squares float64) {
	if p.n == 0 {
		p.mean, p.squares = mean, squares
		return
	}
	// The conversions rule out fused multiply-adds, so that ARM and a module round alike.
	distance := mean - p.mean
	shift := float64(distance * (float64(n) / float64(p.n+n)))
	p.mean += shift
	p.squares += squares + float64(distance*shift*float64(p.n))
}

func (p *partial) offer(it item) {
	var better bool
	switch p.function {
	case least:
		better = it.value.Compare(p.best.value) < 0
	case most:
		better = it.value.Compare(p.best.value) > 0
	case first:
		better = byTime(it, p.best) < 0
	case last:
		better = byTime(it, p.best) > 0
	}
	if better || p.n == 0 {
		p.best = it
	}
}

func (p *partial) widen(earliest, latest actor.Time) {
	if p.n > 0 {
		earliest, latest = min(earliest, p.earliest), max(latest, p.latest)
	}
	p.earliest, p.latest = earliest, latest
}

func (p *partial) order() func(a, b item) int {
	if p.function == distinct {
		return byValue
	}
	return byTime
}

// union returns the first items of two sorted lists, without repeats.
func union(a, b []item, compare func(a, b item) int, limit int) []item {
	all := make([]item, 0, min(len(a)+len(b), limit))
	for len(all) < limit && len(a)+len(b) > 0 {
		switch {
		case len(a) == 0 || len(b) > 0 && compare(a[0], b[0]) > 0:
			all, b = append(all, b[0]), b[1:]
		case len(b) > 0 && compare(a[0], b[0]) == 0:
			b = b[1:]
		default:
			all, a = append(all, a[0]), a[1:]
		}
	}
	return all
}

// result returns the value of an aggregate that is not a list.
func (p *partial) result(a *aggregate) actor.Value {
	switch {
	case p.function == count:
		return actor.IntValue(p.n)
	case p.n == 0, p.n == 1 && p.function == stddev:
		return actor.NullValue()
	case p.function == sum, p.function == delta:
		return p.total.value()
	case p.function == mean:
		return p.total.over(p.n)
	case p.function == stddev:
		return actor.FloatValue(math.Sqrt(p.squares / float64(p.n-1)))
	case p.function == quantile:
		share, _ := a.argument.Float()
		return actor.FloatValue(p.sketch.quantile(share, p.n))
	case p.function == integral && a.called == "integral":
		return actor.FloatValue(p.total.quotient(float64(time.Second)))
	case p.function == integral && p.held == 0:
		return actor.NullValue()
	case p.function == integral:
		return actor.FloatValue(p.total.quotient(float64(p.held)))
	}
	return p.best.value
}
