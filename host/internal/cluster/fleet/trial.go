package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
	"github.com/brume-edge/brume/host/internal/state/outbox"
	"github.com/brume-edge/brume/host/internal/state/store"
)

const (
	checkEvery = 250 * time.Millisecond
	// A node is judged once it has had enough records, or when the trial's time is up, few.
	enough, few = 10, 3
	// grace is how long a node has to show that its bad records were a burst, such as those that a broker has retained.
	grace = 2 * time.Second
)

// A trial is what a release must do to stay. It is measured by the one before, so that a device which was sending
// rubbish, or an uplink that was down, is not held against it.
type trial struct {
	// Accepted has the share of its records that a node accepted before, where that was not all.
	Accepted map[string]float64 `json:"accepted,omitempty"`
	// Links lists the inputs and outputs whose options have changed, in the place of some that worked.
	Links []string `json:"links,omitempty"`
	// Flow says that records were arriving at the inputs that those replace.
	Flow bool `json:"flow,omitempty"`
	// Letters is the number of the last dead letter before it.
	Letters uint64 `json:"letters"`
}

// A tally is what one node has done.
type tally struct {
	kind, name        string
	records, rejected int64
	// fault is why an input or output does not work at the moment.
	fault string
}

func (t tally) accepted() float64 { return 1 - float64(t.rejected)/float64(max(t.records, 1)) }

// A rejection is the tally of a node that fails the trial.
type rejection tally

func (r rejection) Error() string {
	return fmt.Sprintf("%s.%s has rejected %d of %d records", r.kind, r.name, r.rejected, r.records)
}

func tallies(s runner.Status) (all []tally) {
	fault := func(connected bool, lastError string) string {
		if connected {
			return lastError
		}
		return cmp.Or(lastError, "it is not connected")
	}
	for _, in := range s.Inputs {
		all = append(all, tally{"input", in.Name, in.In, in.Errors, fault(in.Connected, in.LastError)})
	}
	for _, a := range s.Actors {
		all = append(all, tally{"actor", a.Name, a.In, min(a.Errors+a.Late, a.In), ""})
	}
	for _, out := range s.Outputs {
		all = append(all, tally{
			"output", out.Name, out.Sent + out.Refused, out.Refused, fault(out.Connected, out.LastError),
		})
	}
	return all
}

// A stretch is what a version has done in some time.
type stretch struct {
	spec    *pipeline.Pipeline
	elapsed time.Duration
	nodes   []tally
}

// history has two samples of the version that runs, a trial's length apart.
type history struct {
	live         *app.Live
	older, newer runner.Status
}

func (h *history) add(live *app.Live) {
	if h.live != live {
		*h = history{live: live}
	}
	h.older, h.newer = h.newer, live.Status()
}

// recent returns what a version has done since the older sample, or its start.
func (h *history) recent(live *app.Live) stretch {
	now := live.Status()
	s := stretch{live.Spec, now.Elapsed, tallies(now)}
	if h.live == live {
		s.elapsed -= h.older.Elapsed
		for i, then := range tallies(h.older) {
			s.nodes[i].records -= then.records
			s.nodes[i].rejected -= then.rejected
		}
	}
	return s
}

// links returns the options of each input and output.
func links(p *pipeline.Pipeline, kind string) map[string]pipeline.Table {
	options := map[string]pipeline.Table{}
	if kind == "input" {
		for _, in := range p.Inputs {
			options[in.Name] = in.Component.Table()
		}
	} else {
		for _, out := range p.Outputs {
			options[out.Name] = out.Component.Table()
		}
	}
	return options
}

// newTrial sets the terms for next. If the release before is on trial itself, its terms are inherited: it has not shown
// that it is fit to be the measure.
func newTrial(old stretch, next *pipeline.Pipeline, inherited *trial, length time.Duration) *trial {
	t, unproven := &trial{Accepted: map[string]float64{}}, []string(nil)
	for _, n := range old.nodes {
		if n.records >= enough && n.rejected > 0 {
			t.Accepted[n.name] = n.accepted()
		}
	}
	if inherited != nil {
		t.Accepted, t.Flow, unproven = inherited.Accepted, inherited.Flow, inherited.Links
	}
	for _, kind := range []string{"input", "output"} {
		was, now := links(old.spec, kind), links(next, kind)
		replaces := false
		for _, n := range old.nodes {
			changed := !reflect.DeepEqual(was[n.name], now[n.name])
			if n.kind != kind {
				continue
			} else if !slices.Contains(unproven, n.name) && (!changed || n.fault != "") {
				delete(now, n.name)
				continue
			}
			replaces = true
			expected := float64(n.records) * min(1, length.Seconds()/old.elapsed.Seconds())
			t.Flow = t.Flow || kind == "input" && expected >= enough
		}
		for name := range now {
			if replaces {
				t.Links = append(t.Links, name)
			}
		}
	}
	slices.Sort(t.Links)
	return t
}

// A judge watches one run of a release on trial. It has no clock but the pipeline's, less the time that it is paused.
type judge struct {
	live    *app.Live
	elapsed time.Duration
	// ran is for how long it has run, and flowed for how long since its first record.
	ran, flowed time.Duration
	hasRecords  bool
	// warned has the nodes that reject too much, as they were when their grace began.
	warned map[string]warning
}

type warning struct {
	tally
	at time.Duration
}

// keepsRejecting reports whether a node has had its grace, and has not done better in that time.
func (j *judge) keepsRejecting(n tally, bar float64) bool {
	if w, ok := j.warned[n.name]; ok {
		since := tally{records: n.records - w.records, rejected: n.rejected - w.rejected}
		if over := j.ran-w.at >= grace; !over || since.records == 0 || since.accepted() < bar {
			return over
		}
	}
	j.warned[n.name] = warning{n, j.ran}
	return false
}

// weigh returns whether the release has passed, or why it has failed. It removes the terms that have been met.
func (j *judge) weigh(t *trial, s runner.Status, length time.Duration) (passed bool, _ error) {
	step := s.Elapsed - j.elapsed
	if j.elapsed = s.Elapsed; s.Paused {
		return false, nil
	}
	if j.ran += step; j.hasRecords {
		j.flowed += step
	}
	nodes := tallies(s)
	j.hasRecords = slices.ContainsFunc(nodes, func(n tally) bool { return n.kind == "input" && n.records > 0 })
	timeUp, doubt := j.flowed >= length, false
	for _, n := range nodes {
		before, known := t.Accepted[n.name]
		if !known {
			before = 1
		}
		if n.accepted() >= before/2 {
			delete(j.warned, n.name)
			continue
		}
		if doubt = true; timeUp && n.records >= few || n.records >= enough && j.keepsRejecting(n, before/2) {
			return false, rejection(n)
		}
	}
	if j.ran >= length {
		if err := t.checkLinks(nodes, length); err != nil {
			return false, err
		}
		t.Links, t.Flow = nil, false
	}
	return timeUp && !doubt, nil
}

func (t *trial) checkLinks(nodes []tally, length time.Duration) error {
	var silent string
	var arrived int64
	for _, n := range nodes {
		if !slices.Contains(t.Links, n.name) {
			continue
		}
		if n.records == 0 && n.fault != "" {
			return fmt.Errorf("%s.%s has not worked since its options changed: %s", n.kind, n.name, n.fault)
		}
		if n.kind == "input" {
			silent, arrived = n.name, arrived+n.records
		}
	}
	if t.Flow && silent != "" && arrived == 0 {
		return fmt.Errorf("input.%s has had no record in the %s since its options changed", silent, length)
	}
	return nil
}

// waitsFor ends the words "on trial". j may be nil.
func (j *judge) waitsFor(length time.Duration) string {
	switch {
	case j == nil || !j.hasRecords:
		return "until records arrive"
	case j.flowed >= length:
		return "until more records arrive"
	}
	return "for " + (length - j.flowed + time.Second - 1).Truncate(time.Second).String() + " more"
}

func (f *Follower) checkTrial(ctx context.Context) {
	live := f.running.Live()
	if f.judge == nil || f.judge.live != live {
		f.judge = &judge{live: live, warned: map[string]warning{}}
	}
	switch passed, err := f.judge.weigh(f.record.trial(), live.Status(), f.opts.Trial); {
	case live.Ended():
	case err != nil:
		if node, ok := errors.AsType[rejection](err); ok {
			_ = outbox.EachLetter(live.Store, f.record.trial().Letters,
				func(_ uint64, _ int64, d *store.DeadLetter) bool {
					if d.Node == node.name {
						err = fmt.Errorf("%w: %s", err, d.Cause)
					}
					return d.Node != node.name
				}) // The reason can do without an example.
		}
		f.goBack(ctx, failed, err)
	case passed:
		f.pass()
	case f.judge.ran >= f.opts.Trial: // It may wait long for records, and a power cut says nothing against it.
		f.noteCleanStop()
	}
}

func (f *Follower) pass() {
	f.record.pass()
	f.save()
	f.log.Info(fmt.Sprintf("release %s has passed its trial", f.record.current()))
}
