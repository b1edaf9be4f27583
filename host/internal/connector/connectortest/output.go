package connectortest

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
)

// A Sink is the receiving end of an output. A fixture fills it in.
type Sink struct {
	*Fixture
	// Received returns the payload of each message that has arrived so far. It may lag only if there is a Link.
	Received func() []string
	// Unfit is a payload that the output can never deliver. If there is none, NoRefusal says why.
	Unfit string
	// Channel says that the output takes enclosed records, with no gaps in their Seq.
	Channel bool

	component connector.Output
	output    stream.Output
	outbox    Outbox
	lastSeq   uint64
}

// TestOutput holds an output to each promise in a subtest, with a Sink of its own that setUp fills in.
// The calling test is named for the component, as in TestFileOutputConforms.
func TestOutput(t *testing.T, component connector.Output, setUp func(*Sink)) {
	t.Helper()
	checkName(t, connector.KindOutput, component.Name)
	for _, promise := range outputPromises {
		t.Run(promise.name, func(t *testing.T) {
			t.Parallel()
			testOutput(t, component, setUp, promise.test)
		})
	}
}

func testOutput(t testing.TB, component connector.Output, setUp, test func(*Sink)) {
	s := &Sink{Fixture: newFixture(t, component.Capabilities), component: component, outbox: Outbox{Store: *NewStore()}}
	setUp(s)
	t.Cleanup(func() {
		if s.output != nil {
			s.kill()
		}
	})
	s.withoutLeaks(func() { test(s) })
}

// start begins a run from what is stored.
func (s *Sink) start() {
	s.Helper()
	s.outbox.unsaved = stream.Progress{}
	s.outbox.Store.Runs = append(s.outbox.Store.Runs, stream.Run{ID: newID(), After: s.lastSeq})
	s.output = must.Get(s.NewOutput(s.component, s.Options))(s)
	must.OK(s, s.outbox.Open(s.Ctx, s.output))
}

func (s *Sink) add(payloads ...string) {
	for _, payload := range payloads {
		if s.lastSeq++; !s.Channel {
			s.lastSeq += 9 // A Seq may skip.
		}
		rec := stream.Outgoing{
			Seq: s.lastSeq, Payload: []byte(payload), Time: time.Now().UnixNano(),
			Run: s.outbox.Store.Runs.Of(s.lastSeq),
		}
		if s.Channel {
			Enclose(&rec, record.Carried{Record: record.Record{Payload: rec.Payload}})
		}
		s.outbox.Records = append(s.outbox.Records, rec)
	}
}

// deliver adds the payloads, and returns when the output has reported all that waits as delivered or refused.
func (s *Sink) deliver(payloads ...string) {
	s.Helper()
	s.add(payloads...)
	must.OK(s, s.outbox.Drain(s.Ctx, s.output))
}

// send is one try at delivering what waits.
func (s *Sink) send(ctx context.Context) error { return s.outbox.Send(ctx, s.output) }

// detach returns the output's Close, which is then the caller's to call.
func (s *Sink) detach() func(context.Context) error {
	output := s.output
	s.output = nil
	return output.Close
}

func (s *Sink) stop() {
	s.Helper()
	s.outbox.Save()
	must.OK(s, s.detach()(s.Ctx))
}

func (s *Sink) kill() {
	s.Helper()
	s.crash(s.detach())
}

// conclude stops, and verifies what has arrived. A last record shows that no repeat follows.
func (s *Sink) conclude(guarantee connector.Guarantee) {
	s.Helper()
	last := s.next(1)
	s.deliver(last...)
	s.stop()
	if s.Link != nil {
		s.Until("the last record has arrived", func() bool { return slices.Contains(s.Received(), last[0]) })
	}
	s.verify(s.Received(), guarantee)
	if len(s.outbox.Refused) > 0 {
		s.Fatalf("record %d was refused for no reason: %v", s.outbox.Refused[0].Seq, s.outbox.Refused[0])
	}
	if s.outbox.Store.Position != nil && !s.declared.HasPosition {
		s.Fatal("it stores a position, but does not declare HasPosition")
	}
}

var outputPromises = []struct {
	name string
	test func(*Sink)
}{
	{"Order", (*Sink).keepsOrder},
	{"AckAfterCommit", (*Sink).reportsOnlyWhatTheReceiverHas},
	{"Restart", (*Sink).goesOnAfterAStop},
	{"Crash", (*Sink).goesOnAfterACrash},
	{"CutLink", (*Sink).outlivesACutLink},
	{"RefusedRecord", (*Sink).refusesOnlyTheUnfitRecord},
	{"Shutdown", (*Sink).stopsWhenTold},
}

// With no fault, every output delivers each record once, and at the first try.
func (s *Sink) keepsOrder() {
	s.start()
	s.add(s.next(many)...)
	must.OK(s, s.send(s.Ctx))
	s.conclude(connector.ExactlyOnce)
}

func (s *Sink) omitIfBestEffort() {
	if s.declared.Delivery == connector.BestEffort {
		s.Skip("it declares best effort, so it may report as delivered what is then lost")
	}
}

// An output's acknowledgement is its Progress, upon which the outbox drops the records.
func (s *Sink) reportsOnlyWhatTheReceiverHas() {
	s.omitIfBestEffort()
	s.start()
	s.deliver(s.next(few)...)
	if s.Link == nil {
		s.verify(s.Received(), connector.ExactlyOnce)
	} else {
		s.Link.Stall()
		before := s.outbox.through()
		s.add(s.next(few)...)
		err := s.briefly("Write", s.send)
		if s.outbox.through() != before {
			s.Fatal("it reported records as delivered over a dead link")
		}
		if !errors.Is(err, context.DeadlineExceeded) {
			s.Fatalf("a Write that is cancelled must return its context's error, not: %v", err)
		}
		s.Link.Cut()
		s.Link.Resume()
		must.OK(s, s.outbox.Open(s.Ctx, s.output))
	}
	s.conclude(connector.ExactlyOnce)
}

// A stop in good order repeats nothing, and what waits in the outbox goes out in the next run.
func (s *Sink) goesOnAfterAStop() {
	s.start()
	for range 2 {
		s.deliver(s.next(few)...)
		s.add(s.next(few)...)
		s.stop()
		s.start()
	}
	s.conclude(connector.ExactlyOnce)
}

// The crash comes after a delivery, and before that is stored.
func (s *Sink) goesOnAfterACrash() {
	s.start()
	for range 2 {
		s.deliver(s.next(few)...)
		s.add(s.next(few)...)
		s.kill()
		s.start()
	}
	s.conclude(s.declared.Delivery)
}

// The link is cut while it is idle, then between a request and its answer, and then at places within a batch.
func (s *Sink) outlivesACutLink() {
	s.omitUnless(s.Link != nil, s.NoLink, "NoLink")
	s.omitIfBestEffort()
	s.start()
	s.deliver(s.next(few)...)
	s.probesTheLink()
	s.Link.Cut()
	s.deliver(s.next(few)...)
	for _, bytes := range []int{1, 500, 2000} {
		s.Link.CutAfter(bytes)
		s.deliver(s.next(500)...)
	}
	s.conclude(s.declared.Delivery)
}

// A Prober finds out with no record that its receiver has gone, and delivers again once that is back.
func (s *Sink) probesTheLink() {
	prober, ok := s.output.(stream.Prober)
	if !ok {
		return
	}
	must.OK(s, prober.Probe(s.Ctx))
	s.Link.Refuse()
	s.Until("a probe has failed", func() bool { return prober.Probe(s.Ctx) != nil })
	s.Link.Resume()
	s.Until("it is open again", func() bool { return s.outbox.Open(s.Ctx, s.output) == nil })
	s.deliver(s.next(few)...)
}

// Records that were on their way behind a refused one may be repeated, as after any fault.
func (s *Sink) refusesOnlyTheUnfitRecord() {
	s.omitUnless(s.Unfit != "", s.NoRefusal, "NoRefusal")
	s.start()
	var unfit, refused []uint64
	for _, fit := range []int{0, few, 0} {
		s.add(append(s.next(fit), s.Unfit)...)
		unfit = append(unfit, s.lastSeq)
	}
	s.add(s.next(few)...)
	must.OK(s, s.send(s.Ctx))
	for _, refusal := range s.outbox.Refused {
		refused = append(refused, refusal.Seq)
	}
	if !slices.Equal(refused, unfit) {
		s.Fatalf("it refused the records %v, but %v are unfit", refused, unfit)
	}
	s.outbox.Refused = nil
	s.conclude(s.declared.Delivery)
}

// Write and Close heed their context, even on a dead link. Like every promise, this one ends with no goroutine left.
func (s *Sink) stopsWhenTold() {
	unopened := must.Get(s.NewOutput(s.component, s.Options))(s)
	must.OK(s, unopened.Close(s.Ctx))

	s.start()
	if s.deliver(s.next(few)...); s.Link != nil {
		s.Link.Stall()
		defer s.Link.Resume()
	}
	s.add(s.next(many)...)
	// Either may complain of the link or the time.
	_ = s.briefly("Write", s.send)
	_ = s.briefly("Close", s.detach())
}
