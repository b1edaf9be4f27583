// Package pattern is the standard actor that finds sequences of records, in event time.
package pattern

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/brume-edge/brume/sdk/go/actor"
)

const (
	mostPartial            = 10_000
	endOfTime   actor.Time = math.MaxInt64
)

// New returns the actor.
func New() actor.Actor { return &pattern{} }

type pattern struct {
	plan               *plan
	strict, endsAbsent bool
	sources            []string
	fields             []actor.Field
	within             time.Duration
	overlap            bool
	maxPartial         int
	late               actor.Port
	dropped, abandoned actor.Counter

	// waiting holds records until the watermark has passed them.
	waiting  actor.Map[position, record]
	progress actor.State[progress]
	// taken holds the payloads that partials have picked, by serial.
	taken actor.Map[int64, []byte]
	// due is the time of the key's one timer.
	due actor.State[actor.Time]

	// Reused memory.
	values  []actor.Value
	scratch []partial
	outlook []byte
}

// A position orders records by time, then by their entry in from, then by arrival.
type position struct {
	time   actor.Time
	source int
	nth    int64
}

type record struct {
	key    string
	time   actor.Time
	source int
	serial int64
	// Only these are stored.
	payload []byte
	fields  []actor.Value
	// fieldIndexes and sourceIndexes are set if it was stored under other steps, or another from.
	fieldIndexes, sourceIndexes []int
	// unfit marks a record that fits no step, and was stored only because it separates others.
	unfit bool
}

func (r *record) EncodeState(e *actor.Encoder) {
	e.Bytes(r.payload)
	encodeValues(e, r.fields)
	e.Layout(fieldsLayout)
	e.Layout(sourcesLayout)
}

func (r *record) DecodeState(d *actor.Decoder) {
	r.payload, r.fields = d.Bytes(), decodeValues(d)
	r.fieldIndexes, r.sourceIndexes, r.unfit = d.Layout(fieldsLayout), d.Layout(sourcesLayout), len(r.payload) == 0
}

func (p *pattern) Setup(s *actor.Setup) error {
	s.Describe("pattern", "Finds sequences of records in event time.")

	p.sources = s.Sources()
	steps := s.Param("steps", "Tables of name, where, from, follows, min, max, distinct and absent.")
	p.plan = newPlan(steps.Required(), p.sources)
	for _, name := range p.plan.fields {
		declare := s.Field
		if strings.HasSuffix(name, asSpelled) {
			declare = s.Identifier
		}
		p.fields = append(p.fields, declare(strings.TrimSuffix(name, asSpelled)))
	}
	if n := len(p.plan.steps); n > 0 {
		p.strict, p.endsAbsent = p.plan.strict(), len(p.plan.steps[n-1].forbidden) > 0
	}
	within := s.Param("within", "The longest time from the start of a match to its end.").Required().ShapesState()
	if p.within = within.Duration(); p.within <= 0 {
		within.Refuse("must be positive")
	}
	overlap := s.Param("overlap",
		"skip to look for the next match after the last one, or allow for a match from every record.")
	p.overlap = overlap.Default("skip").OneOf("skip", "allow") == "allow"
	limit := s.Param("max_partial", "How many partial matches a key may have.").Default(1000)
	if p.maxPartial = int(limit.Int()); limit.Int() < 1 || limit.Int() > mostPartial {
		limit.Refuse("must be from 1 to " + strconv.Itoa(mostPartial))
	}

	p.declareLayouts(s)
	p.late, p.dropped, p.abandoned = s.Port("late"), s.LossCounter("dropped"), s.Counter("abandoned")
	p.waiting, p.taken = actor.NewMap[position, record](s, "waiting"), actor.NewMap[int64, []byte](s, "taken")
	p.progress, p.due = actor.NewState[progress](s, "progress"), actor.NewState[actor.Time](s, "due")
	s.NeedPayload()
	return nil
}

func (p *pattern) Receive(ctx *actor.Context, rec actor.Record) error {
	if rec.Time() < rec.Watermark() {
		ctx.Emit().To(p.late).Forward()
		return nil
	}
	p.values = p.values[:0]
	for _, f := range p.fields {
		p.values = append(p.values, rec.Value(f))
	}
	r := record{key: rec.Key(), time: rec.Time(), source: slices.Index(p.sources, rec.Source()), fields: p.values}
	if p.plan.concerns(&r) && !p.changesNothing(ctx, &r) {
		var err error
		if r.payload, err = rec.JSON(); err != nil {
			return err
		}
	} else if !p.strict {
		return nil
	}
	p.waiting.Set(ctx, p.nextPosition(ctx, &r), r)
	p.wakeAfter(ctx, r.time)
	return nil
}

// changesNothing reports whether r is the next record to be matched, and fits no step that it could come to. It then
// need not wait. A record is next if it is at the watermark, and no other of its time can go before it.
func (p *pattern) changesNothing(ctx *actor.Context, r *record) bool {
	if p.strict || r.time != ctx.Watermark() || r.source != 0 || p.plan.steps[0].passes(r, nil) {
		return false
	}
	if !p.due.Has(ctx) { // Nothing waits, and nothing has begun.
		return true
	}
	if p.due.Get(ctx) <= r.time.Add(1) { // Others may wait.
		return false
	}
	g := p.progress.Get(ctx)
	return g.stepIndexes == nil && g.recallIndexes == nil &&
		!slices.ContainsFunc(g.partials, func(m partial) bool { return p.plan.touches(&m, r) })
}

// nextPosition returns the position after the waiting records of r's time and source.
func (p *pattern) nextPosition(ctx *actor.Context, r *record) position {
	last, ok := p.waiting.KeyBefore(ctx, position{r.time, r.source, math.MaxInt64})
	if ok && last.time == r.time && last.source == r.source {
		return position{r.time, r.source, last.nth + 1}
	}
	return position{r.time, r.source, 0}
}

// wakeAfter makes the timer fire no later than when the watermark passes t.
func (p *pattern) wakeAfter(ctx *actor.Context, t actor.Time) {
	due := t.Add(1)
	if p.due.Has(ctx) {
		due = min(due, p.due.Get(ctx))
	}
	ctx.CancelTimers()
	ctx.SetTimer(actor.Timer{Time: due})
	p.due.Set(ctx, due)
}

// OnTimer handles one instant at a time, so that its matches are emitted before the watermark passes them.
func (p *pattern) OnTimer(ctx *actor.Context, timer actor.Timer) error {
	until := timer.Time
	if ctx.Ending() {
		until = endOfTime
	}
	p.due.Clear(ctx)
	g := p.progress.Edit(ctx)
	p.adaptProgress(ctx, g)
	for at, r := range p.waiting.All(ctx) {
		if at.time.Add(1) > until {
			p.wakeAfter(ctx, at.time)
			break
		}
		p.waiting.Delete(ctx, at)
		r.key, r.time, r.source = ctx.Key(), at.time, at.source
		p.adaptRecord(ctx, &r)
		p.expire(ctx, g, r.time)
		p.match(ctx, g, &r)
	}
	p.expire(ctx, g, until)

	if len(g.partials) == 0 {
		p.progress.Clear(ctx)
		p.taken.Clear(ctx)
		return nil
	}
	oldest := &g.partials[0]
	for serial, ok := p.taken.KeyBefore(ctx, oldest.first()); ok; serial, ok = p.taken.KeyBefore(ctx, serial) {
		p.taken.Delete(ctx, serial)
	}
	p.wakeAfter(ctx, oldest.start.Add(p.within))
	return nil
}
