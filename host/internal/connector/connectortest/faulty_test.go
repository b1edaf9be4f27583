package connectortest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// A fault is what is wrong with a toy connector. With none, it keeps every promise.
type fault string

// A faultCase says which promise a fault breaks, and how the suite reports that.
type faultCase struct {
	fault           fault
	promise, report string
}

var inputFaults = []faultCase{
	{"ends undeclared", "Capabilities", "Finite"},
	{"reverses", "Order", "out of order"},
	{"acknowledges at once", "AckAfterCommit", "lost"},
	{"starts at the newest", "Restart", "lost"},
	{"ignores its position", "Crash", "repeated"},
	{"gives up", "CutLink", "cannot read"},
	{"drops what is too large", "RefusedRecord", "without a word"},
	{"hangs", "Shutdown", "Close has not returned"},
	{"leaks", "Shutdown", "goroutines are left"},
}

var outputFaults = []faultCase{
	{"reverses", "Order", "out of order"},
	{"does not wait", "AckAfterCommit", "over a dead link"},
	{"truncates", "Restart", "lost"},
	{"does not ask", "Crash", "repeated"},
	{"skips after a failure", "CutLink", "lost"},
	{"drops what is unfit", "RefusedRecord", "are unfit"},
	{"hangs", "Shutdown", "Close has not returned"},
	{"leaks", "Shutdown", "goroutines are left"},
}

func TestEachInputPromiseCatchesItsFault(t *testing.T) {
	for _, promise := range inputPromises {
		proveFailure(t, promise.name, inputFaults, func(t testing.TB, f fault) {
			l := newToyLog(t, f)
			testInput(t, l.input(), func(s *Source) {
				l.attach(s.Fixture)
				s.Send = func(payloads []string) error { l.add(payloads...); return nil }
			}, promise.test)
		})
	}
}

func TestEachOutputPromiseCatchesItsFault(t *testing.T) {
	for _, promise := range outputPromises {
		proveFailure(t, promise.name, outputFaults, func(t testing.TB, f fault) {
			l := newToyLog(t, f)
			testOutput(t, l.output(), func(s *Sink) {
				l.attach(s.Fixture)
				s.Received, s.Unfit = func() []string { return l.from(0) }, "unfit"
			}, promise.test)
		})
	}
}

func TestAPromiseIsLeftOutOnlyForAStatedReason(t *testing.T) {
	report := failureOf(t, func(t testing.TB) {
		testOutput(t, newToyLog(t, "").output(), func(*Sink) {}, (*Sink).outlivesACutLink)
	})
	must.Contain(t, report, "say why not in NoLink")
}

// proveFailure requires that a promise passes the sound toy, and fails each that has a fault meant for it.
func proveFailure(t *testing.T, promise string, cases []faultCase, run func(testing.TB, fault)) {
	t.Run(promise+"/sound", func(t *testing.T) { run(t, "") })
	cases = slices.DeleteFunc(slices.Clone(cases), func(c faultCase) bool { return c.promise != promise })
	if len(cases) == 0 {
		t.Errorf("no fault shows that %s can fail", promise)
	}
	for _, c := range cases {
		t.Run(promise+"/"+string(c.fault), func(t *testing.T) {
			must.Contain(t, failureOf(t, func(t testing.TB) { run(t, c.fault) }), c.report)
		})
	}
}

// A recorder takes a test's failure in place of the test.
type recorder struct {
	testing.TB
	report string
}

func (r *recorder) Fatal(args ...any)                 { r.report = fmt.Sprint(args...); runtime.Goexit() }
func (r *recorder) Fatalf(format string, args ...any) { r.Fatal(fmt.Sprintf(format, args...)) }

func failureOf(t *testing.T, test func(testing.TB)) string {
	r := &recorder{TB: t, report: "it passed"}
	var running sync.WaitGroup
	running.Go(func() { test(r) })
	running.Wait()
	return r.report
}

// A toyLog is a broker with one list of messages. The toys reach it in memory, but only after a round trip on their
// link.
type toyLog struct {
	fault fault
	link  *rig.Proxy
	// ended lets go of what a faulty toy has left running.
	ended <-chan struct{}

	mu       sync.Mutex
	payloads []string
	// acked counts the messages that the input has acknowledged, and through is the last Seq that the output has sent.
	acked   int
	through uint64
}

func newToyLog(t testing.TB, f fault) *toyLog {
	listener := must.Get(net.Listen("tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { _, _ = bufio.NewReader(conn).WriteTo(conn); conn.Close() }()
		}
	}()
	return &toyLog{fault: f, link: rig.StartProxy(t, listener.Addr().String()), ended: t.Context().Done()}
}

func (l *toyLog) attach(f *Fixture) {
	if f.Link = l.link; l.fault == "hangs" || l.fault == "leaks" {
		f.grace = 2 * time.Second
	}
}

func (l *toyLog) do(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
}

func (l *toyLog) add(payloads ...string) {
	l.do(func() { l.payloads = append(l.payloads, payloads...) })
}

func (l *toyLog) from(offset int) (payloads []string) {
	l.do(func() { payloads = slices.Clone(l.payloads[offset:]) })
	return payloads
}

var toyCapabilities = connector.Capabilities{Delivery: connector.ExactlyOnce, HasPosition: true}

func (l *toyLog) input() connector.Input {
	return connector.Input{
		Spec: service.NewConfigSpec().Field(service.NewBoolField("unused").Optional()), Capabilities: toyCapabilities,
		New: func(*service.ParsedConfig, connector.Env) (stream.Input, error) { return &toy{toyLog: l}, nil },
	}
}

func (l *toyLog) output() connector.Output {
	return connector.Output{
		Spec: l.input().Spec, Capabilities: toyCapabilities,
		New: func(*service.ParsedConfig, connector.Env) (stream.Output, error) { return &toy{toyLog: l}, nil },
	}
}

// A toy is an input or an output of a toyLog.
type toy struct {
	*toyLog
	conn net.Conn
	next int
}

func (c *toy) roundTrip(ctx context.Context) (err error) {
	if c.conn == nil {
		if c.conn, err = net.Dial("tcp", c.link.Addr); err != nil {
			return err
		}
	}
	conn := c.conn
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	if _, err = conn.Write([]byte{0}); err == nil {
		_, err = conn.Read(make([]byte, 1))
	}
	if !stop() || err != nil {
		conn.Close()
		c.conn = nil
		return errors.Join(errors.New("the link is down"), ctx.Err())
	}
	return nil
}

func (c *toy) Close(context.Context) error {
	if c.conn != nil {
		c.conn.Close()
	}
	switch {
	case c.fault == "leaks":
		go func() { <-c.ended }()
	case c.fault == "hangs" && len(c.from(0)) > 0:
		<-c.ended
	}
	return nil
}

func (c *toy) Traits() stream.Traits { return stream.Traits{Finite: c.fault == "ends undeclared"} }
func (c *toy) Status() stream.Status { return stream.Status{Connected: true} }

func (c *toy) Start(resume stream.Resume) error {
	stored, _ := strconv.Atoi(string(resume.Position))
	c.do(func() {
		switch c.next = max(c.acked, stored); c.fault {
		case "ignores its position":
			c.next = c.acked
		case "starts at the newest":
			c.next = len(c.payloads)
		}
	})
	return nil
}

func (c *toy) Read(ctx context.Context) (d stream.Delivery, _ error) {
	var payloads []string
	for ; len(payloads) == 0; time.Sleep(time.Millisecond) {
		if err := c.roundTrip(ctx); err != nil && c.fault == "gives up" {
			return d, stream.Fatal(err)
		} else if err != nil {
			return d, err
		}
		payloads = c.from(c.next)
	}
	for _, payload := range payloads {
		if c.fault != "drops what is too large" || len(payload) <= maxSize {
			d.Messages = append(d.Messages, record.Message{Payload: []byte(payload)})
		}
	}
	c.next += len(payloads)
	next := c.next
	d.Position, d.Ack = []byte(strconv.Itoa(next)), func() { c.do(func() { c.acked = next }) }
	switch c.fault {
	case "reverses":
		slices.Reverse(d.Messages)
	case "acknowledges at once":
		d.Ack()
	}
	return d, nil
}

func (c *toy) Open(context.Context, stream.Resume) (progress stream.Progress, _ error) {
	c.do(func() {
		switch progress.Through = c.through; c.fault {
		case "does not ask":
			progress.Through = 0
		case "truncates":
			c.payloads = nil
		}
	})
	return progress, nil
}

func (c *toy) Write(ctx context.Context, records []stream.Outgoing) (progress stream.Progress, err error) {
	if c.fault != "does not wait" {
		if err := c.roundTrip(ctx); err != nil {
			if c.fault == "skips after a failure" {
				progress.Through = records[0].Seq
			}
			return progress, err
		}
	}
	var payloads []string
	for _, rec := range records {
		if fit := strings.HasPrefix(string(rec.Payload), "{"); fit {
			payloads = append(payloads, string(rec.Payload))
		} else if c.fault != "drops what is unfit" {
			err = &stream.Refusal{Seq: rec.Seq, Cause: errors.New("it is unfit")}
			break
		}
		progress.Through = rec.Seq
	}
	if c.fault == "reverses" {
		slices.Reverse(payloads)
	}
	c.add(payloads...)
	c.do(func() { c.through = max(c.through, progress.Through) })
	return progress, err
}
