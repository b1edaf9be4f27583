package modbus

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/connector/modbus/bus"
)

const (
	// A block that the device has ignored maxStrikes times in a row, while answering others, rests for restTime,
	// since each try costs a timeout. After as many trials that it has ignored, there are no more.
	maxStrikes = 2
	restTime   = time.Minute
)

// A plan learns which requests a device takes. It starts with one for each unbroken run of tags, halves those that
// fail until the fault is narrowed to a tag, and tries joining neighbours that work. It has no clock or network.
type plan struct {
	// blocks are in the order of their addresses.
	blocks        []*block
	maxGap        int
	ignoredTrials int
}

// A block is the tags of one request.
type block struct {
	bus.Span
	points []*point
	// parts are the two blocks that it is to replace, while it is a trial.
	parts []*block
	// works says that it was answered when it was last asked for, and proven that it has ever been.
	works, proven bool
	// last says that it cannot be joined with the next.
	last bool
	// silences counts the times in a row that it got no answer, and strikes those when another block did.
	silences, strikes int
	restsUntil        time.Time
}

func newBlock(points []*point) *block {
	b := &block{Span: points[0].Span, points: points}
	for _, p := range points {
		b.Count = max(b.Count, p.End()-b.Start)
	}
	return b
}

func newPlan(points []*point, maxGap int) *plan {
	points = slices.SortedStableFunc(slices.Values(points), func(a, b *point) int {
		return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(a.Start, b.Start), cmp.Compare(a.Count, b.Count))
	})
	p := &plan{maxGap: maxGap}
	for len(points) > 0 {
		span, n := points[0].Span, 1
		for ; n < len(points) && joinable(span, points[n].Span, 0); n++ {
			span.Count = max(span.Count, points[n].End()-span.Start)
		}
		p.blocks, points = append(p.blocks, newBlock(points[:n])), points[n:]
	}
	return p
}

// joinable reports whether one request can cover a and then b, with a gap of up to that many registers' worth.
func joinable(a, b bus.Span, gap int) bool {
	unused := b.Start - a.End()
	if a.Table.HasBits() {
		unused = (unused + 15) / 16
	}
	return a.Table == b.Table && unused <= gap && b.End()-a.Start <= a.Table.MaxCount()
}

// halves divides the block between two tags that differ in their span. It returns nil if all have the same.
func (b *block) halves() []*block {
	cut, middle := 0, len(b.points)/2
	for i := 1; i < len(b.points) && (cut == 0 || i <= middle); i++ {
		if b.points[i].Span != b.points[i-1].Span {
			cut = i
		}
	}
	if cut == 0 {
		return nil
	}
	halves := []*block{newBlock(b.points[:cut]), newBlock(b.points[cut:])}
	halves[1].last = b.last
	return halves
}

func (b *block) fail(fault error) {
	for _, p := range b.points {
		p.fault = fault
	}
}

var errIgnored = errors.New("the device answers other requests, but not one for this address")

// A poll is one pass over a plan.
type poll struct {
	*plan
	read bus.ReadFunc
	now  time.Time
	// answered says that the device has answered, if only to refuse. stop is why no more is asked of it.
	answered bool
	stop     error
}

// poll sets every point's value or clears it. It fails only if the device answered nothing.
func (p *plan) poll(read bus.ReadFunc, now time.Time) error {
	run := poll{plan: p, read: read, now: now}
	for _, b := range p.blocks {
		for _, point := range b.points {
			point.value, point.fault = point.value[:0], nil
		}
	}
	// A poll ends at the first silence, so the blocks that have met with one go last.
	queue := slices.SortedStableFunc(slices.Values(p.blocks), func(a, b *block) int { return a.silences - b.silences })
	p.blocks = p.blocks[:0]
	for _, b := range queue {
		run.ask(b)
	}
	slices.SortFunc(p.blocks, func(a, b *block) int {
		first, second := a.points[0], b.points[0]
		return cmp.Or(cmp.Compare(a.Table, b.Table), a.Start-b.Start, first.Count-second.Count)
	})
	if !run.answered {
		return cmp.Or(run.stop, errIgnored)
	}
	p.proposeTrials()
	return nil
}

// ask reads a block, and puts it or the blocks that replace it back into the plan.
func (r *poll) ask(b *block) {
	replacements := r.try(b)
	if replacements == nil {
		r.blocks = append(r.blocks, b)
	}
	for _, other := range replacements {
		r.ask(other)
	}
	// If both parts work, joining them was the fault.
	if parts := b.parts; parts != nil && parts[0].works && parts[1].works && r.stop == nil {
		parts[0].last = true
	}
}

// try reads a block. If it is to be replaced, it returns the blocks that do so.
func (r *poll) try(b *block) []*block {
	if r.now.Before(b.restsUntil) {
		b.fail(errIgnored)
		return nil
	}
	if r.stop != nil || b.parts != nil && r.ignoredTrials >= maxStrikes {
		return b.parts
	}
	data, err := r.read(b.Span)
	switch b.works = err == nil; {
	case err == nil:
		r.answered, b.proven, b.parts, b.silences, b.strikes = true, true, nil, 0, 0
		for _, p := range b.points {
			p.take(b.Span, data)
		}
		return nil
	case bus.IsRefusal(err):
		r.answered, b.silences, b.strikes = true, 0, 0
		if b.parts != nil {
			return b.parts
		}
		halves := b.halves()
		if halves == nil {
			b.fail(err)
		}
		return halves
	case errors.Is(err, bus.ErrNoAnswer):
		return r.unanswered(b, err)
	}
	r.stop = err
	return b.parts
}

// unanswered allows for devices that meet an illegal address with silence, against the specification.
func (r *poll) unanswered(b *block, err error) []*block {
	if b.parts != nil {
		r.ignoredTrials++
		return b.parts
	}
	r.stop = err
	if b.silences++; r.answered {
		b.strikes++
	}
	if b.strikes < maxStrikes && (b.proven || b.silences < maxStrikes && !r.answered) {
		return nil
	}
	halves := b.halves()
	for _, half := range halves {
		half.silences = b.silences
	}
	if halves == nil && b.strikes >= maxStrikes {
		b.restsUntil = r.now.Add(restTime)
		b.fail(errIgnored)
	}
	return halves
}

// proposeTrials joins pairs of neighbours that work, for the next poll to try.
func (p *plan) proposeTrials() {
	if p.ignoredTrials >= maxStrikes {
		return
	}
	joined := p.blocks[:0]
	for i := 0; i < len(p.blocks); i++ {
		b := p.blocks[i]
		if i+1 < len(p.blocks) && b.works && !b.last {
			if next := p.blocks[i+1]; next.works && joinable(b.Span, next.Span, p.maxGap) {
				trial := newBlock(slices.Concat(b.points, next.points))
				trial.parts, trial.last = []*block{b, next}, next.last
				b, i = trial, i+1
			}
		}
		joined = append(joined, b)
	}
	p.blocks = joined
}
