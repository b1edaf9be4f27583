package connectortest

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
)

// A Source is the sending end of an input. A fixture fills it in.
// Its Send, End and Disconnected are called in turn on a goroutine of their own.
type Source struct {
	*Fixture
	// Send sends a message for each payload, as a sender that keeps its side of the protocol would.
	// It may wait for the input, until Ctx ends.
	Send func(payloads []string) error
	// Endless says that the options make an input go on that can also be finite.
	Endless bool
	// End, if set, ends the stream of a finite input.
	End func() error
	// Disconnected, if set, is called when the input has been closed or its link cut.
	Disconnected func() error
	// Number, if set, is for an input that makes up its own payloads. It says which message this is, from 0.
	Number func(record.Message) int

	component connector.Input
	store     *stream.Resume
	reader    *Reader
	// committed has the payloads that the stored commits cover, and refused counts the oversized messages in them.
	committed []string
	refused   int
	calls     chan func() error
}

// TestInput holds an input to each promise in a subtest, with a Source of its own that setUp fills in.
// The calling test is named for the component, as in TestHTTPServerInputConforms.
func TestInput(t *testing.T, component connector.Input, setUp func(*Source)) {
	t.Helper()
	checkName(t, connector.KindInput, component.Name)
	for _, promise := range inputPromises {
		t.Run(promise.name, func(t *testing.T) {
			t.Parallel()
			testInput(t, component, setUp, promise.test)
		})
	}
}

func testInput(t testing.TB, component connector.Input, setUp, test func(*Source)) {
	s := &Source{
		Fixture: newFixture(t, component.Capabilities), component: component, store: NewStore(),
		calls: make(chan func() error, 32), // No promise makes more.
	}
	ctx, stop := context.WithCancelCause(s.Ctx)
	defer stop(nil)
	s.Ctx = ctx
	setUp(s)
	var sending sync.WaitGroup
	sending.Go(func() {
		for call := range s.calls {
			if err := call(); err != nil {
				stop(err)
			}
		}
	})
	t.Cleanup(func() { close(s.calls); sending.Wait() })
	s.withoutLeaks(func() { test(s) })
}

// call has the sending goroutine make a call. The result is closed when that has returned.
func (s *Source) call(do func() error) <-chan struct{} {
	done := make(chan struct{})
	s.calls <- func() error {
		defer close(done)
		return do()
	}
	return done
}

func (s *Source) send(payloads ...string) <-chan struct{} {
	return s.call(func() error { return s.Send(payloads) })
}

func (s *Source) disconnected() {
	if s.Disconnected != nil {
		<-s.call(s.Disconnected)
	}
}

// bounded reports whether the input reads what is there and then ends, so that only a new run sees more.
func (s *Source) bounded() bool {
	return s.declared.HasPosition && s.declared.Finite != nil && !s.Endless
}

// start begins a run, and sends the payloads for it to read.
func (s *Source) start(payloads ...string) {
	s.Helper()
	if s.bounded() {
		<-s.send(payloads...)
	}
	s.reader = s.Start(s.component, s.Options, s.store)
	s.reader.Retry = true
	if s.bounded() {
		return
	}
	connected := func() bool { return s.reader.Status().Connected }
	for !connected() && len(s.reader.Got) == 0 {
		s.reader.check(s.reader.NextUnless(connected))
	}
	s.send(payloads...)
}

// more sends further payloads, to a new run if need be.
func (s *Source) more(payloads ...string) {
	s.Helper()
	if s.bounded() {
		s.stop()
		s.start(payloads...)
	} else {
		s.send(payloads...)
	}
}

// save is the first half of a commit: it stores, and does not yet acknowledge.
func (s *Source) save() {
	s.Helper()
	s.reader.Save()
	for _, m := range s.reader.Hold(len(s.reader.Got)) {
		switch {
		case m.Err != nil || string(m.Payload) == oversized: // The decoder refuses one that the input passes on whole.
			s.refused++
		case s.Number != nil:
			s.committed = append(s.committed, payloadOf(s.Number(m)))
		default:
			s.committed = append(s.committed, string(m.Payload))
		}
	}
}

func (s *Source) commit() {
	s.Helper()
	s.save()
	s.reader.Acknowledge()
}

// receive reads and commits until the last message that was sent is committed.
func (s *Source) receive() {
	s.Helper()
	for s.commit(); !slices.Contains(s.committed, payloadOf(s.sent-1)); s.commit() {
		s.reader.check(s.reader.Next(s.Ctx))
	}
}

// hold reads until there is a message, and commits nothing.
func (s *Source) hold() {
	s.Helper()
	for len(s.reader.Got) == 0 {
		s.reader.check(s.reader.Next(s.Ctx))
	}
}

func (s *Source) stop() {
	s.Helper()
	s.commit()
	s.reader.Finish()
	s.disconnected()
}

func (s *Source) kill() {
	s.Helper()
	s.crash(s.reader.Close)
	s.disconnected()
}

// conclude reads all that is left, stops, and verifies what was committed. A last message shows that no repeat follows.
func (s *Source) conclude(guarantee connector.Guarantee) {
	s.Helper()
	s.receive()
	s.more(s.next(1)...)
	s.receive()
	if s.reader.Traits().Finite {
		if s.End != nil {
			s.call(s.End)
		}
		if rest, err := s.reader.Rest(); len(rest) > 0 || err != io.EOF { //nolint:errorlint // As a pipeline does.
			s.Fatalf("a finite input must end with io.EOF, but gave %d more messages and %v", len(rest), err)
		}
	}
	s.stop()
	s.verify(s.committed, guarantee)
	if s.refused > 0 {
		s.Fatalf("%d messages were refused for no reason, or more than once", s.refused)
	}
}

var inputPromises = []struct {
	name string
	test func(*Source)
}{
	{"Capabilities", (*Source).hasItsCapabilities},
	{"Order", (*Source).keepsOrder},
	{"AckAfterCommit", (*Source).acknowledgesOnlyAfterTheCommit},
	{"Restart", (*Source).goesOnAfterAStop},
	{"Crash", (*Source).goesOnAfterACrash},
	{"CutLink", (*Source).outlivesACutLink},
	{"RefusedRecord", (*Source).goesOnAfterAnOversizedMessage},
	{"Shutdown", (*Source).stopsWhenTold},
}

func (s *Source) hasItsCapabilities() {
	s.start(s.next(few)...)
	s.receive()
	s.stop()
	conf := must.Get(s.component.Spec.ParseYAML(s.Options, nil))(s)
	options, _ := must.Get(conf.FieldAny())(s).(map[string]any)
	if finite := s.reader.Traits().Finite; finite != s.declared.Finite.Holds(options) {
		s.Fatalf("its Traits have Finite %t, but it declares otherwise", finite)
	}
	if stored := s.store.Position != nil; stored != s.declared.HasPosition {
		s.Fatalf("it declares HasPosition %t, but does otherwise", s.declared.HasPosition)
	}
}

// With no fault, every input gives each message once.
func (s *Source) keepsOrder() {
	s.start(s.next(many)...)
	s.conclude(connector.ExactlyOnce)
}

func (s *Source) omitIfBestEffort() {
	if s.declared.Delivery == connector.BestEffort {
		s.Skip("it declares best effort, so it may lose what is not committed")
	}
}

// What was read and not committed must come again, whether the input could say goodbye or not.
func (s *Source) acknowledgesOnlyAfterTheCommit() {
	s.omitIfBestEffort()
	s.start(s.next(few)...)
	s.receive()
	s.more(s.next(few)...)
	s.hold()
	time.Sleep(moment)
	must.OK(s, s.reader.Close(s.Ctx))
	s.disconnected()
	s.start(s.next(1)...)
	s.hold()
	s.kill()
	s.start(s.next(1)...)
	s.conclude(s.declared.Delivery)
}

// A stop in good order repeats nothing, and what is sent meanwhile waits for the next run.
func (s *Source) goesOnAfterAStop() {
	s.start(s.next(few)...)
	for _, backlog := range []int{500, 0} {
		s.receive()
		s.stop()
		if backlog > 0 && s.declared.Delivery != connector.BestEffort {
			select {
			case <-s.send(s.next(backlog)...):
			case <-time.After(5 * moment): // The sender itself holds them.
			}
		}
		s.start(s.next(few)...)
	}
	s.conclude(connector.ExactlyOnce)
}

// The crash comes between a commit and its acknowledgement, with more messages to be read.
func (s *Source) goesOnAfterACrash() {
	s.omitIfBestEffort()
	s.start(s.next(few)...)
	s.receive()
	s.more(s.next(many)...)
	s.hold()
	s.save()
	s.kill()
	s.start(s.next(few)...)
	s.conclude(s.declared.Delivery)
}

// The link is cut before a commit, and later stays down for a while. Neither ends the input.
func (s *Source) outlivesACutLink() {
	s.omitUnless(s.Link != nil, s.NoLink, "NoLink")
	s.start(s.next(few)...)
	s.receive()
	if s.declared.Delivery != connector.BestEffort {
		s.more(s.next(few)...)
		s.hold()
	}
	s.Link.Cut()
	s.disconnected()
	s.more(s.next(few)...)
	s.receive()

	s.Link.Refuse()
	s.disconnected()
	for up := time.Now().Add(moment); time.Now().Before(up); {
		s.reader.check(s.reader.NextUnless(func() bool { return time.Now().After(up) }))
	}
	s.Link.Resume()
	s.conclude(s.declared.Delivery)
}

const (
	maxSize      = 100_000
	reportWithin = 3 * time.Second
)

var oversized = `"` + strings.Repeat("x", 4*maxSize) + `"`

// A message past max_size must be reported, by a record or in the log. It holds up no other, and does not come again.
func (s *Source) goesOnAfterAnOversizedMessage() {
	s.omitUnless(s.NoRefusal == "", s.NoRefusal, "NoRefusal")
	s.Env.Format.MaxSize = maxSize
	s.start(s.next(few)...)
	s.receive()
	before := len(s.Logs.String())
	s.more(oversized)
	s.more(s.next(few)...)
	s.receive()
	// It may have come on a connection of its own, which the later ones have overtaken.
	logged := func() bool {
		log := s.Logs.String()[before:]
		return strings.Contains(log, "level=WARN") || strings.Contains(log, "level=ERROR")
	}
	for up := time.Now().Add(reportWithin); s.refused == 0 && !logged(); s.commit() {
		if time.Now().After(up) {
			s.Fatal("an oversized message was dropped without a word")
		}
		s.reader.check(s.reader.NextUnless(func() bool { return logged() || time.Now().After(up) }))
	}
	s.stop()
	s.refused = max(s.refused-1, 0)
	s.start(s.next(few)...)
	s.conclude(connector.ExactlyOnce)
}

// Read and Close heed their context, even on a dead link. Like every promise, this one ends with no goroutine left.
func (s *Source) stopsWhenTold() {
	s.reader = s.Start(s.component, s.Options, s.store)
	s.stop()

	s.start(s.next(few)...)
	s.receive()
	var err error
	for ; err == nil; s.commit() {
		err = s.briefly("Read", s.reader.Next)
	}
	if ended := s.bounded() && errors.Is(err, io.EOF); !ended && !errors.Is(err, context.DeadlineExceeded) {
		s.Fatalf("a Read that is cancelled must return its context's error, not: %v", err)
	}
	s.more(s.next(few)...)
	s.receive()
	s.verify(s.committed, connector.ExactlyOnce)
	s.more(s.next(1)...)
	if s.hold(); s.Link != nil {
		s.Link.Stall()
		defer s.Link.Resume()
	}
	_ = s.briefly("Close", s.reader.Close) // It may well complain of the link.
	s.disconnected()
}
