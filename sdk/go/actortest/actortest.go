// Package actortest runs an actor under plain go test, with no broker and no
// WebAssembly. It plays the host: it sends the same messages, and keeps the
// state in its stored form between them.
//
//	h := actortest.New(t, New, actortest.Params{"limit": 80})
//	h.SendJSON("press-1", `{"temp": 70}`, `{"temp": 91}`)
//	h.Want(`{"machine": "press-1", "temp": 91}`)
//
// A test fails if the actor panics, or rejects a record that the test never
// collects with [Harness.Rejections].
package actortest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/sdk/go/actor"
)

// Params are a node's params: strings, numbers, bools, durations, and slices and maps of those.
type Params map[string]any

// A Record is a record on its way into or out of an actor.
type Record struct {
	Key  string
	Time actor.Time
	// Payload is JSON or raw bytes.
	Payload   string
	Tombstone bool
	Meta      map[string]string
	// Source is the entry of the sources by which a record comes in. The default is the first.
	Source string
}

// A Rejection is a record or timer that went to the errors port.
type Rejection struct {
	// Record has only a key and a time, for a timer.
	Record Record
	Reason string
}

// A Harness is one running actor with its state, its clocks and what it has emitted.
type Harness struct {
	// MaxDelay is how far the watermark stays behind the latest time sent, as the input option max_delay says.
	MaxDelay time.Duration

	t        testing.TB
	newActor func() actor.Actor
	params   Params
	sources  []string

	runner      *actor.Runner
	description description
	host        host

	now, watermark, latest actor.Time
	keys                   map[string]*keyState
	emitted                map[string][]Record
	rejections             []Rejection
	counters               map[string]int64
}

// New starts an actor, and fails the test if it refuses its params. Sources are
// the node's from list, by default one named "input". The wall clock starts at
// the Unix epoch. In an example t may be nil, which makes failures panic.
func New(t testing.TB, newActor func() actor.Actor, params Params, sources ...string) *Harness {
	h := newHarness(newActor, params, sources)
	if t != nil {
		t.Helper()
		t.Cleanup(func() {
			for _, r := range h.rejections {
				t.Errorf("the actor rejected %s: %s", r.Record.Payload, r.Reason)
			}
		})
	}
	h.t = t
	h.Restart()
	return h
}

func newHarness(newActor func() actor.Actor, params Params, sources []string) *Harness {
	if len(sources) == 0 {
		sources = []string{"input"}
	}
	return &Harness{
		newActor: newActor, params: params, sources: sources, watermark: actor.NoTime, latest: actor.NoTime,
		keys: map[string]*keyState{}, emitted: map[string][]Record{}, counters: map[string]int64{},
	}
}

// Problems returns what keeps an actor from starting with these params, each as "param: message".
func Problems(newActor func() actor.Actor, params Params, sources ...string) []string {
	return newHarness(newActor, params, sources).start()
}

func (h *Harness) start() (problems []string) {
	setup, err := appendParam(nil, Params{"params": h.params, "sources": h.sources})
	if err == nil {
		h.runner = actor.NewRunner(h.newActor, &h.host)
		h.description, err = describe(h.runner, setup)
	}
	if err != nil {
		return []string{err.Error()}
	}
	return h.description.problems(h.params)
}

// Restart replaces the instance, as Brume may at any time. Only state and timers carry over.
func (h *Harness) Restart() {
	h.tb().Helper()
	if problems := h.start(); len(problems) > 0 {
		h.check(errors.New("the actor does not start:\n" + strings.Join(problems, "\n")))
	}
}

// Replace restarts with another actor or other params, on the same state.
func (h *Harness) Replace(newActor func() actor.Actor, params Params) {
	h.tb().Helper()
	h.newActor, h.params = newActor, params
	h.Restart()
	for _, k := range h.keys {
		if d := &h.description; k.version != d.StateVersion && !slices.Contains(d.UpgradesFrom, k.version) {
			h.check(fmt.Errorf("the state is of version %d, which the actor does not upgrade from", k.version))
		}
	}
}

// Send passes records to the actor as one batch. Their times move the
// watermark, and so fire the event timers of every key.
func (h *Harness) Send(records ...Record) {
	h.tb().Helper()
	h.check(h.call(records, false))
}

// SendJSON sends payloads for one key as one batch. Their time is the wall clock's.
func (h *Harness) SendJSON(key string, payloads ...string) {
	h.tb().Helper()
	records := make([]Record, len(payloads))
	for i, payload := range payloads {
		records[i] = Record{Key: key, Time: h.now, Payload: payload}
	}
	h.Send(records...)
}

// AdvanceWatermark moves event time forward to t, and fires the timers that are then due.
func (h *Harness) AdvanceWatermark(t actor.Time) {
	h.tb().Helper()
	h.watermark = max(h.watermark, t)
	h.Send()
}

// AdvanceClock moves the wall clock forward. It stops at each timer on the way,
// so a periodic one fires as often as it would have.
func (h *Harness) AdvanceClock(d time.Duration) {
	h.tb().Helper()
	for end := h.now.Add(d); ; {
		next := end
		for _, k := range h.keys {
			for _, t := range k.timers {
				if t.Clock == actor.WallClock && t.Time > h.now {
					next = min(next, t.Time)
				}
			}
		}
		h.now = next
		if h.Send(); next == end {
			return
		}
	}
}

// End ends the input for good, which fires every timer that is left.
func (h *Harness) End() {
	h.tb().Helper()
	h.check(h.call(nil, true))
}

// Take returns what has been emitted on a port since the last Take or Want. The main port is "".
func (h *Harness) Take(port string) []Record {
	h.tb().Helper()
	if port != "" && !slices.Contains(h.description.Ports, port) {
		h.check(fmt.Errorf("the actor has no port %q; it declares %q", port, h.description.Ports))
	}
	records := h.emitted[port]
	delete(h.emitted, port)
	return records
}

// Want takes the records of the main port, and fails the test unless they have
// just these payloads. Spacing, the order of members and the spelling of numbers do not count.
func (h *Harness) Want(payloads ...string) {
	h.tb().Helper()
	h.WantOn("", payloads...)
}

// WantOn is Want for any port.
func (h *Harness) WantOn(port string, payloads ...string) {
	h.tb().Helper()
	var got []string
	for _, r := range h.Take(port) {
		got = append(got, r.Payload)
	}
	if !slices.EqualFunc(got, payloads, sameJSON) {
		h.check(fmt.Errorf("port %q\ngot:%s\nwant:%s", port, indent(got), indent(payloads)))
	}
}

func indent(lines []string) string {
	if len(lines) == 0 {
		return " nothing"
	}
	return "\n\t" + strings.Join(lines, "\n\t")
}

// Rejections returns what has gone to the errors port since it was last called.
func (h *Harness) Rejections() []Rejection {
	rejections := h.rejections
	h.rejections = nil
	return rejections
}

// Counter returns a counter's total.
func (h *Harness) Counter(name string) int64 {
	h.tb().Helper()
	if !slices.Contains(h.description.Counters, name) {
		h.check(fmt.Errorf("the actor has no counter %q; it declares %q", name, h.description.Counters))
	}
	return h.counters[name]
}

// Logs returns every line that the actor has logged, such as "warn: no limit is set".
func (h *Harness) Logs() []string { return slices.Clone(h.host.logs) }

// Keys returns, in order, the keys that have any state or timers. It is empty when nothing is left.
func (h *Harness) Keys() []string { return slices.Sorted(maps.Keys(h.keys)) }

// State returns a key's [actor.State] of that name as JSON, or "" if it is not set.
func (h *Harness) State(key, name string) string {
	k := h.keys[key]
	if k == nil || k.values[name] == nil {
		return ""
	}
	r := reader(k.values[name])
	text, err := r.appendJSON(nil)
	h.check(err)
	return string(text)
}

func (h *Harness) check(err error) {
	if err != nil {
		h.tb().Helper()
		h.tb().Fatal(err)
	}
}

func (h *Harness) tb() testing.TB {
	if h.t == nil {
		return example{}
	}
	return h.t
}

// example stands in for a test where there is none.
type example struct{ testing.TB }

func (example) Helper()           {}
func (example) Fatal(args ...any) { panic(fmt.Sprint(args...)) }
