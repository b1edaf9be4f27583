package pattern

import (
	"cmp"
	"slices"

	"github.com/brume-edge/brume/sdk/go/actor"
)

// maxBytes bounds the stored size of a key's partial matches, well inside what a State may hold.
const maxBytes = 4 << 20

// match moves every partial on by one record, and begins another if the record
// fits the first step. As in a regular expression engine that never backtracks,
// all the ways of matching advance together, in order of preference.
func (p *pattern) match(ctx *actor.Context, g *progress, r *record) {
	g.serial++
	r.serial = g.serial
	next := p.scratch[:0]
	for rest := g.partials; len(rest) > 0; {
		from := len(next)
		for first := rest[0].first(); len(rest) > 0 && rest[0].first() == first; rest = rest[1:] {
			next = p.plan.branch(next, rest[0], r)
		}
		next = next[:from+len(p.merge(next[from:], r))]
	}
	if m, ok := p.plan.take(&partial{start: r.time}, 0, r); ok {
		next = append(next, m)
	}
	p.scratch, g.partials = next, append(g.partials[:0], next...)

	if slices.ContainsFunc(g.partials, func(m partial) bool { return m.last().serial == r.serial }) {
		p.taken.Set(ctx, r.serial, r.payload)
	}
	for i := 0; !p.endsAbsent && i < len(g.partials); i++ {
		if p.plan.complete(&g.partials[i]) {
			i = p.report(ctx, g, i, r.time) - 1
		}
	}
	p.shed(ctx, g)
}

// merge keeps only the best of the partials that have one first record and the same future.
func (p *pattern) merge(partials []partial, r *record) []partial {
	if len(partials) < 2 {
		return partials
	}
	outlooks := make(map[string]bool, len(partials))
	kept := partials[:0]
	for _, m := range partials {
		if p.outlook = m.appendFuture(p.outlook[:0], r); !outlooks[string(p.outlook)] {
			outlooks[string(p.outlook)], kept = true, append(kept, m)
		}
	}
	return kept
}

// expire ends the partials that no record at time t or later can join.
// If the pattern ends in an absence, the complete ones are then matches.
func (p *pattern) expire(ctx *actor.Context, g *progress, t actor.Time) {
	for len(g.partials) > 0 {
		m := &g.partials[0]
		switch deadline := m.start.Add(p.within); {
		case deadline.Add(1) > t:
			return
		case p.plan.complete(m):
			p.report(ctx, g, 0, deadline)
		default:
			g.partials = g.partials[1:]
		}
	}
}

// report emits partial i as a match, and removes the partials that it rules out. It returns the index of the next.
func (p *pattern) report(ctx *actor.Context, g *progress, i int, end actor.Time) int {
	m := g.partials[i]
	out := ctx.Emit().WithTime(end).String("key", ctx.Key()).Time("start", m.start).Time("end", end).Table("matched")
	for n, pick := range m.picks {
		if n == 0 || pick.step != m.picks[n-1].step {
			if n > 0 {
				out.End()
			}
			out.List(p.plan.steps[pick.step].name)
		}
		payload, _ := p.taken.Get(ctx, pick.serial)
		out.JSON("", payload)
	}
	out.Send()

	from, to := int64(0), m.last().serial
	if p.overlap {
		from, to = m.first(), m.first()
	}
	byFirst := func(m partial, serial int64) int { return cmp.Compare(m.first(), serial) }
	low, _ := slices.BinarySearchFunc(g.partials, from, byFirst)
	high, _ := slices.BinarySearchFunc(g.partials, to+1, byFirst)
	g.partials = slices.Delete(g.partials, low, high)
	return low
}

// shed keeps the partials within their bounds. It drops those with the fewest
// records, oldest first, so that a flood of beginnings cannot push out what is nearly a match.
func (p *pattern) shed(ctx *actor.Context, g *progress) {
	count, size := len(g.partials), 0
	for i := range g.partials {
		size += g.partials[i].size()
	}
	for count > p.maxPartial || size > maxBytes {
		fewest := len(slices.MinFunc(g.partials, func(a, b partial) int { return len(a.picks) - len(b.picks) }).picks)
		g.partials = slices.DeleteFunc(g.partials, func(m partial) bool {
			drop := len(m.picks) == fewest && (count > p.maxPartial || size > maxBytes)
			if drop {
				count, size = count-1, size-m.size()
				p.dropped.Add(ctx, 1)
			}
			return drop
		})
	}
}
