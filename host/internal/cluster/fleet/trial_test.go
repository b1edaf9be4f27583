package fleet

import (
	"fmt"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
	"github.com/brume-edge/brume/internal/must"
)

func linked(topic, url string) *pipeline.Pipeline {
	return &pipeline.Pipeline{
		Inputs:  []*pipeline.Input{{Name: "in", Component: pipeline.Component{Name: "mqtt", Value: topic}}},
		Outputs: []*pipeline.Output{{Name: "out", Component: pipeline.Component{Name: "http", Value: url}}},
	}
}

// A behaviour says what a release has done after some seconds.
type behaviour func(seconds int64) (records, rejected int64, outputError string)

func (b behaviour) after(seconds int64) runner.Status {
	s := runner.Blank(linked("", ""))
	in, out := &s.Inputs[0], &s.Outputs[0]
	s.Elapsed, in.Connected, out.Connected = time.Duration(seconds)*time.Second, true, true
	if in.In, in.Errors, out.LastError = b(seconds); out.LastError == "" {
		out.Sent = in.In - in.Errors
	}
	return s
}

func TestTrials(t *testing.T) {
	rejects := func(tenths int64) behaviour {
		return func(s int64) (int64, int64, string) { return 10 * s, tenths * s, "" }
	}
	var (
		well               = rejects(0)
		idle     behaviour = func(int64) (int64, int64, string) { return 0, 0, "" }
		cutOff   behaviour = func(s int64) (int64, int64, string) { return 10 * s, 0, "no route" }
		burst    behaviour = func(s int64) (int64, int64, string) { return 200 + 10*s, 200, "" }
		trickle  behaviour = func(s int64) (int64, int64, string) { return s / 100, s / 100, "" }
		onMonday behaviour = func(s int64) (int64, int64, string) { return max(0, s-500), 0, "" }
	)
	same, otherTopic, otherURL := linked("a", "a"), linked("b", "a"), linked("a", "b")
	for name, c := range map[string]struct {
		old, next behaviour
		spec      *pipeline.Pipeline
		want      string
	}{
		"all is well":              {well, well, same, "61s: passed"},
		"some are rejected":        {well, rejects(4), same, "61s: passed"},
		"most are rejected":        {well, rejects(6), same, "3s: input.in has rejected 18 of 30 records"},
		"most were before":         {rejects(8), rejects(8), same, "61s: passed"},
		"most were, now all are":   {rejects(8), rejects(10), same, "3s: input.in has rejected 30 of 30 records"},
		"a bad burst at the start": {well, burst, same, "61s: passed"},
		"few, all rejected":        {well, trickle, same, "300s: input.in has rejected 3 of 3 records"},
		"the uplink drops":         {well, cutOff, same, "61s: passed"},
		"a wrong URL": {well, cutOff, otherURL,
			"60s: output.out has not worked since its options changed: no route"},
		"a new URL in an outage": {cutOff, cutOff, otherURL, "61s: passed"},
		"a wrong topic": {well, idle, otherTopic,
			"60s: input.in has had no record in the 1m0s since its options changed"},
		"a new topic on Sunday": {idle, onMonday, otherTopic, "561s: passed"},
		"the machines stop":     {well, idle, same, "until records arrive"},
	} {
		t.Run(name, func(t *testing.T) {
			terms := newTrial(stretch{same, time.Minute, tallies(c.old.after(60))}, c.spec, nil, time.Minute)
			must.Equal(t, verdict(terms, c.next), c.want)
		})
	}

	t.Run("a release on trial is no measure for the next", func(t *testing.T) {
		first := newTrial(stretch{same, time.Minute, tallies(well.after(60))}, otherURL, nil, time.Minute)
		second := newTrial(stretch{otherURL, time.Second, tallies(cutOff.after(1))}, otherURL, first, time.Minute)
		must.Contain(t, verdict(second, cutOff), "output.out has not worked")
	})
}

func verdict(terms *trial, b behaviour) string {
	j := judge{warned: map[string]warning{}}
	for s := int64(1); s < 1000; s++ {
		if passed, err := j.weigh(terms, b.after(s), time.Minute); err != nil {
			return fmt.Sprintf("%ds: %v", s, err)
		} else if passed {
			return fmt.Sprintf("%ds: passed", s)
		}
	}
	return j.waitsFor(time.Minute)
}
