// Package silence is the standard actor that reports keys which have stopped sending, and their return.
package silence

import (
	"strconv"
	"time"

	"github.com/brume-edge/brume/plugins/internal/timeline"
	"github.com/brume-edge/brume/sdk/go/actor"
)

// New returns the actor.
func New() actor.Actor { return &silence{} }

type silence struct {
	after time.Duration
	// field is what a record must have to count, if filtered is set.
	field    actor.Field
	filtered bool

	status  actor.State[status]
	outages outages
	line    *timeline.Line
}

// A status is what the state route shows of a key, so its names are part of the interface.
type status struct {
	state string
	since actor.Time
	// lastSeen is the time of the last reading, or null for an expected key that has had none.
	lastSeen actor.Value `state:"last_seen"`
}

const reporting, silent = "reporting", "silent"

func (s *silence) Setup(setup *actor.Setup) error {
	setup.Describe("silence", "Reports keys that have stopped sending, and when they are back.")

	after := setup.Param("after", "The longest time between two of a key's records that is normal.").Required()
	if s.after = after.Duration(); s.after <= 0 {
		after.Refuse("must be longer than 0")
	}
	field := setup.Param("field", "Count only the records that have this field.")
	s.field, s.filtered = field.Field(), field.Given()
	setup.Expect(keys(setup.Param("expect", "Keys that should report, and are silent if they never do.")), s.after)

	s.status = actor.NewState[status](setup, "silence")
	s.outages = newOutages(setup)
	s.line = timeline.New(setup, s)
	return nil
}

// keys reads a list of keys, among which a device's number need not be in quotes.
func keys(list *actor.Param) (all []string) {
	items := list.List()
	if len(items) > actor.MaxExpected {
		list.Refuse("can name at most " + strconv.Itoa(actor.MaxExpected) + " keys")
	}
	for _, item := range items {
		if item.Value().Kind() == actor.KindInt {
			all = append(all, item.Value().String())
		} else if all = append(all, item.String()); len(item.String()) > actor.MaxKeySize {
			item.Refuse("is longer than a key's " + strconv.Itoa(actor.MaxKeySize) + " bytes")
		}
	}
	return all
}

func (s *silence) Receive(ctx *actor.Context, rec actor.Record) error {
	if s.filtered && !rec.Has(s.field) {
		return nil
	}
	t := rec.Time()
	s.outages.heard(ctx, t)
	// A reading that is in time puts the deadline off whatever else comes, so it need not wait for the watermark.
	if last, ok := s.reportedAt(ctx); ok && t >= ctx.Watermark() && t <= last.Add(s.after) {
		s.Apply(ctx, t, timeline.Reading{})
		s.line.Reschedule(ctx)
	} else {
		s.line.Add(ctx, timeline.Reading{Time: t})
	}
	return nil
}

// reportedAt returns the time of a key's last reading, unless it is silent or new.
func (s *silence) reportedAt(ctx *actor.Context) (actor.Time, bool) {
	st := s.status.Get(ctx)
	last, _ := st.lastSeen.Time()
	return last, st.state == reporting
}

func (s *silence) OnTimer(ctx *actor.Context, timer actor.Timer) error {
	if timer.ID != actor.ExpectedTimer {
		s.line.OnTimer(ctx, timer)
		return nil
	}
	at := timer.Time
	if timer.Clock == actor.EventClock {
		at--
	}
	if end, ended := ctx.InputEnd(); !s.status.Has(ctx) && (!ended || at <= end) {
		s.status.Set(ctx, status{silent, at, actor.NullValue()})
		ctx.Emit().WithTime(at).String("key", ctx.Key()).Time("time", at).
			String("state", silent).Value("last_seen", actor.NullValue()).Send()
	}
	return nil
}

// Apply implements timeline.Rule.
func (s *silence) Apply(ctx *actor.Context, at actor.Time, _ timeline.Reading) {
	st := s.status.Edit(ctx)
	last, seen := st.lastSeen.Time()
	switch st.state {
	case reporting:
		at = max(at, last)
	case silent:
		if seen && at < last { // Its clock was set back while it was away.
			s.outages.forget(ctx, at)
		}
		s.change(ctx, reporting, at)
	default:
		st.state, st.since = reporting, at
	}
	st.lastSeen = actor.TimeValue(at)
	s.outages.reported(ctx, at)
}

// Deadline implements timeline.Rule: it is when the key will be silent.
func (s *silence) Deadline(ctx *actor.Context) actor.Time {
	last, ok := s.reportedAt(ctx)
	if !ok {
		return timeline.Never
	}
	return max(last, s.outages.excusedUntil(ctx)).Add(s.after)
}

// Elapse implements timeline.Rule.
func (s *silence) Elapse(ctx *actor.Context, at actor.Time) {
	if ctx.Idle() && !s.line.Waiting(ctx) {
		s.outages.excuseIdle(ctx, at)
	} else {
		s.outages.excuse(ctx)
	}
	if s.Deadline(ctx) == at {
		s.change(ctx, silent, at)
	}
}

func (s *silence) change(ctx *actor.Context, state string, at actor.Time) {
	st := s.status.Edit(ctx)
	st.state, st.since = state, at
	s.line.Emit(ctx, at).String("state", state).Value("last_seen", st.lastSeen).Send()
}
