package script

import (
	"cmp"
	"hash/crc32"
	"math"
	"slices"
	"strconv"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/core/record"
)

// A timer is the host's timer with the name that a script gave it. Its id is a hash of that name.
type timer struct {
	record.Timer
	name string
	// given says that it came with the batch.
	given bool
}

func newTimer(name string, clock record.TimerClock, at int64) timer {
	return timer{Timer: record.Timer{Time: at, Clock: clock, ID: crc32.ChecksumIEEE([]byte(name))}, name: name}
}

func (t timer) compare(u timer) int {
	return cmp.Or(cmp.Compare(t.Clock, u.Clock), cmp.Compare(t.Time, u.Time), cmp.Compare(t.name, u.name))
}

// timers are those of one key. Their names are a keyed value: a table from each name to a list of its time and clock.
type timers struct {
	// pending is in the order of clock, time and name.
	pending []timer
	// withheld are those that the host has left out of a call, as it does to find the one that traps.
	withheld []timer
	changed  bool
}

func loadTimers(stored []byte, given []record.Timer) (ts timers) {
	next := func() (token record.Value) {
		token, stored = abi.CutToken(stored)
		return token
	}
	if next().Kind != abi.TokenTable {
		return ts
	}
	for name := next(); name.Kind == record.Text; name = next() {
		_, at, clock, _ := next(), next(), next(), next()
		t := newTimer(string(name.Bytes), record.TimerClock(clock.Bits), at.Int())
		switch _, t.given = slices.BinarySearchFunc(given, t.Timer, record.Timer.Compare); {
		case t.given:
			ts.pending = append(ts.pending, t)
		case len(given) == 1:
			ts.withheld = append(ts.withheld, t)
		default:
			ts.changed = true // The host has dropped it.
		}
	}
	slices.SortFunc(ts.pending, timer.compare)
	return ts
}

func (ts *timers) encode() (stored []byte) {
	if len(ts.pending)+len(ts.withheld) == 0 {
		return nil
	}
	put := func(tokens ...record.Value) {
		for _, token := range tokens {
			stored = abi.AppendToken(stored, token)
		}
	}
	put(tableToken)
	for _, t := range slices.Concat(ts.pending, ts.withheld) {
		put(record.TextValue([]byte(t.name)), listToken,
			record.Value{Kind: abi.TokenTime, Bits: uint64(t.Time)}, record.IntValue(int64(t.Clock)), endToken)
	}
	put(endToken)
	return stored
}

func (ts *timers) forHost() []record.Timer {
	all := make([]record.Timer, len(ts.pending))
	for i, t := range ts.pending {
		all[i] = t.Timer
	}
	slices.SortFunc(all, record.Timer.Compare)
	return slices.Compact(all)
}

// set replaces the timer of t's name, unless that is the same.
func (ts *timers) set(t timer) {
	if _, same := slices.BinarySearchFunc(ts.pending, t, timer.compare); same {
		return
	}
	ts.clear(t.name)
	i, _ := slices.BinarySearchFunc(ts.pending, t, timer.compare)
	ts.pending, ts.changed = slices.Insert(ts.pending, i, t), true
}

func (ts *timers) clear(name string) {
	named := func(t timer) bool { return t.name == name }
	ts.takeFirst(named)
	if i := slices.IndexFunc(ts.withheld, named); i >= 0 {
		ts.withheld, ts.changed = slices.Delete(ts.withheld, i, i+1), true
	}
}

// due reports whether the first timer is an event timer that a watermark has reached.
func (ts *timers) due(watermark int64) bool {
	return len(ts.pending) > 0 && ts.pending[0].Clock == record.EventClock && ts.pending[0].Time <= watermark
}

func (ts *timers) take(i int) timer {
	t := ts.pending[i]
	ts.pending, ts.changed = slices.Delete(ts.pending, i, i+1), true
	return t
}

func (ts *timers) takeFirst(matches func(timer) bool) (_ timer, ok bool) {
	if i := slices.IndexFunc(ts.pending, matches); i >= 0 {
		return ts.take(i), true
	}
	return timer{}, false
}

// toMillis gives a time as JavaScript has it. Today's times keep their microseconds.
func toMillis(nanoseconds int64) float64 {
	return float64(nanoseconds/1e6) + float64(nanoseconds%1e6)/1e6
}

// fromMillis reads a time by its shortest decimal digits, since multiplying a fraction would add nanoseconds to it.
func fromMillis(millis float64) (nanoseconds int64, ok bool) {
	if !(math.Abs(millis) < math.MaxInt64/1e6-1) {
		return 0, false
	}
	whole, fraction := math.Modf(millis)
	if fraction != 0 {
		digits := strconv.FormatFloat(millis, 'f', -1, 64)
		point := len(strconv.FormatFloat(whole, 'f', 0, 64))
		fraction, _ = strconv.ParseFloat(digits[point:], 64)
	}
	return int64(whole)*1e6 + int64(math.Round(math.Copysign(fraction, millis)*1e6)), true
}
