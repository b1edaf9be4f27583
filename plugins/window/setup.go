package window

import (
	"errors"
	"strconv"
	"time"

	"github.com/brume-edge/brume/plugins/internal/aggregate"
	"github.com/brume-edge/brume/sdk/go/actor"
)

const (
	maxLength = 3660 * day
	maxCount  = 1_000_000_000
	// maxOverlap bounds the windows that hold one record, which may all close in one call.
	maxOverlap = 100_000
	maxValues  = 10_000
)

func (w *window) Setup(s *actor.Setup) error {
	s.Describe("window", "Sums up records in tumbling, sliding, session or count windows.")

	size := s.Param("size", "The length of a window of time.").ShapesState()
	slide := s.Param("slide", "The time from one window's start to the next. Default: size.").ShapesState()
	offset := s.Param("offset", "How long after midnight, or the epoch, windows start.").ShapesState()
	zone := s.Param("time_zone", "The zone whose clocks windows follow. Default: UTC.").ShapesState()
	gap := s.Param("gap", "The silence that ends a session.").ShapesState()
	count := s.Param("count", "The number of records in a count window.").ShapesState()
	every := s.Param("every", "The records from one count window's start to the next. Default: count.").ShapesState()
	by := s.Param("by", "The time to go by: event, arrival or processing.").Default("event").ShapesState()
	early := s.Param("early", "How often to emit a window that is still open.")
	table := s.Param("aggregates", `What to work out, as { name = "mean(field)" }.`).Required()
	limit := s.Param("max_values", "The most values from distinct, collect or time_in.").Default(1000).ShapesState()
	hold := s.Param("hold", "The longest that a reading holds, for time_mean, integral, time_in and delta.").
		Default("24h")

	w.gap, w.early, w.hold = length(gap), length(early), length(hold)
	w.grid = timeGrid(size, slide, offset, zone)
	if counted := countGrid(count, every); count.Given() {
		w.grid, w.counted = counted, true
	}
	switch by.OneOf("event", "arrival", "processing") {
	case "arrival":
		w.clock = clock{actor.WallClock, arrivalLag}
	case "processing":
		w.clock = clock{kind: actor.WallClock}
	}
	if w.counted || w.clock.kind == actor.WallClock {
		s.WallClockOnly()
	}
	if w.aggregates = aggregate.Declare(s, table, int(number(limit, maxValues)),
		"key", "start", "end", "early"); w.counted {
		w.aggregates.KeepSpan()
	}
	w.held = w.aggregates.Held()

	s.StateVersion(2, 0, 1)
	w.late, w.skipped = s.Port("late"), s.Counter("skipped")
	w.open = actor.NewState[open](s, "open")
	w.queue = queue{w.aggregates, actor.NewMap[actor.Time, pane](s, "queue")}
	w.overlap = overlap{w.aggregates, actor.NewMap[actor.Time, suffix](s, "overlap"), actor.NewState[fresh](s, "fresh")}
	w.backlog = actor.NewMap[position, run](s, "backlog")

	switch {
	case size.Given():
		if exclude(size, gap, count, every); len(w.held) == 0 {
			s.MergeWith(w.merge)
		}
	case gap.Given():
		exclude(gap, slide, offset, zone, count, every, hold)
		w.aggregates.RefuseHeld(table, "sessions")
	case count.Given():
		exclude(count, slide, offset, zone, by, early, hold)
		w.aggregates.RefuseHeld(table, "count windows")
	default:
		return errors.New(`a window needs one of size = "1m" for time, gap = "30s" for sessions, or count = 100`)
	}
	return nil
}

func timeGrid(size, slide, offset, zone *actor.Param) grid {
	g := grid{size: length(size), slide: length(slide), offset: offset.Duration()}
	if g.offset < -maxLength || g.offset > maxLength {
		offset.Refuse("must be at most 3660d either way")
	}
	g.setSlide(slide)
	g.calendar = calendar{zone: zone.Zone(), zoned: zone.Given(), hourly: g.slide > 0 && time.Hour%g.slide == 0}
	return g
}

func countGrid(count, every *actor.Param) grid {
	g := grid{size: time.Duration(number(count, maxCount)), slide: time.Duration(number(every, maxCount))}
	g.setSlide(every)
	return g
}

// setSlide gives the slide its default, or checks it.
func (g *grid) setSlide(slide *actor.Param) {
	if g.slide <= 0 {
		g.slide = g.size
	} else if (g.size-1)/g.slide >= maxOverlap {
		slide.Refuse("is so small that a record would be in more than " + strconv.Itoa(maxOverlap) +
			" windows; make it larger")
	}
}

func length(p *actor.Param) time.Duration {
	d := p.Duration()
	if p.Given() && (d <= 0 || d > maxLength) {
		p.Refuse("must be longer than 0 and at most 3660d")
	}
	return d
}

func number(p *actor.Param, most int64) int64 {
	n := p.Int()
	if p.Given() && (n < 1 || n > most) {
		p.Refuse("must be from 1 to " + strconv.FormatInt(most, 10))
	}
	return n
}

// exclude refuses the params of other kinds of window than the one chosen.
func exclude(chosen *actor.Param, others ...*actor.Param) {
	for _, p := range others {
		if p.Given() {
			p.Refuse("does not go with " + chosen.Name() + "; remove one of them")
		}
	}
}
