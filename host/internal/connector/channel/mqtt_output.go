package channel

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/connector/mqtt"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

const (
	// mqttFill is small enough for a slow link to carry within a keepalive.
	mqttFill = 32 << 10
	// The window bounds what is sent and not confirmed. Mosquitto queues 1,000 messages by default.
	windowBytes, windowMessages = 2 << 20, 512
	// A sender that has had no confirmation for its timeout asks, and then waits twice as long.
	firstTimeout, maxTimeout = time.Second, 32 * time.Second
	// warnTimeout is the wait at which the silence is logged.
	warnTimeout = 8 * time.Second
)

// An mqttOutput does not rely on the broker to keep anything. When a confirmation is late it stops, and asks the
// receiver what it has. Only the answer makes it send again, so an absent receiver costs only asks.
type mqttOutput struct {
	packer
	route route
	log   *slog.Logger
	// heard wakes Write, and news whoever waits on News, which may be another goroutine at the same time.
	heard, news chan struct{}
	// largestTaken is the size of the largest message that the broker has taken on this link.
	largestTaken int

	// mu guards what follows. Only the output's goroutine sets link.
	mu   sync.Mutex
	link *mqtt.Connection
	session
	// store is the run that is being sent, and end the highest Seq that it has in this store.
	store          string
	end, confirmed uint64
	timer          *time.Timer
	warned         bool
}

// A session is what a sender knows on one connection.
type session struct {
	// The outbox's records follow base and go on to at least last. Those through sent are with the receiver or on their
	// way.
	base, sent, last uint64
	flights          []flight
	// round is that of the ask that awaits its answer, or 0.
	round, proof uint64
	resend       bool
	// timeout is what the timer was set to, or 0 if it is not running.
	timeout time.Duration
}

// A flight is a message that is not confirmed.
type flight struct {
	last uint64
	size int
}

func nonce() uint64 { return 1 + rand.Uint64N(1<<40) }

func (out *mqttOutput) Open(ctx context.Context, resume stream.Resume) (stream.Progress, error) {
	out.hangUp(ctx)
	if err := out.resume(resume); err != nil {
		return stream.Progress{}, err
	}
	if out.store == "" {
		// A run is announced only once it has records, so one that makes none does not reopen an ended stream.
		if next := resume.Through + 1; next == 1 || out.runs.Index(next) < len(out.runs)-1 {
			out.enter(next)
		} else {
			out.enter(resume.Through)
		}
	}
	link, err := out.route.dialer.Dial(ctx, resume, out.route.replyTopic(out.sender), maxHeader, out.hear)
	if err != nil {
		return stream.Progress{}, err
	}
	go func() { <-link.Done(); chans.Nudge(out.news) }()
	out.mu.Lock()
	out.link, out.largestTaken, out.session = link, 0, session{
		base: max(out.confirmed, out.before(resume.Through+1)),
	}
	question := out.question()
	out.mu.Unlock()
	return stream.Progress{}, link.Deliver(ctx, out.route.topic(), question, false)
}

// enter makes an item's run the one that is being sent.
func (out *mqttOutput) enter(seq uint64) {
	out.store, out.end = out.runOf(seq), out.runs.End(out.runs.Of(seq))
}

// question stops the sending until it is answered.
func (out *mqttOutput) question() []byte {
	if out.round == 0 {
		out.round = nonce()
	}
	h := out.header(ask, out.store, out.base)
	h.last, h.round, h.proof = out.last, out.round, out.proof
	return h.append(nil)
}

// hear takes in a message from the receiver.
func (out *mqttOutput) hear(message []byte) {
	out.mu.Lock()
	defer out.mu.Unlock()
	defer chans.Nudge(out.news)
	defer chans.Nudge(out.heard)
	h, _, err := parseHeader(message)
	// Another copy of the store may have taken this run further, with records that are not those which follow here.
	h.last, h.through = min(h.last, out.end), min(h.through, out.end)
	switch {
	case err != nil:
		if !out.warned {
			out.log.Warn("passed over a message", "at", out.route.replyTopic(out.sender), "cause", err)
		}
		out.warned = true
	case h.verb == call && (h.store == "" || h.store == out.store) && out.link != nil:
		out.proof = h.proof
		out.link.Send(out.route.topic(), out.question())
	case h.store != out.store:
	case h.verb == confirm:
		out.confirm(h.through)
	case h.verb == answer && h.round == out.round && h.round != 0:
		// Nothing was sent since the ask, so whatever the receiver lacks is lost.
		out.resend = out.resend || h.last < out.sent
		out.round, out.sent = 0, h.last
		out.flights = slices.DeleteFunc(out.flights, func(f flight) bool { return f.last > h.last })
		out.confirm(h.through)
	}
}

func (out *mqttOutput) confirm(through uint64) {
	if through <= out.confirmed {
		return
	}
	if out.timeout >= 2*warnTimeout {
		out.log.Info("the receiver confirms again")
	}
	out.confirmed, out.base = through, max(out.base, through)
	out.flights = slices.DeleteFunc(out.flights, func(f flight) bool { return f.last <= through })
	out.wait(firstTimeout)
}

// wait sets the timer, if anything is unconfirmed.
func (out *mqttOutput) wait(timeout time.Duration) {
	if out.timer == nil {
		out.timer = time.AfterFunc(timeout, out.askAgain)
	}
	if out.timeout = timeout; out.last > out.base && out.link != nil {
		out.timer.Reset(timeout)
	} else {
		out.timer.Stop()
		out.timeout = 0
	}
}

func (out *mqttOutput) askAgain() {
	out.mu.Lock()
	defer out.mu.Unlock()
	if out.timeout == 0 {
		return
	}
	if out.timeout == warnTimeout {
		out.log.Warn("the receiver confirms nothing, so records are held; see that it runs, and lists this sender",
			"topic", out.route.topic(), "sender", out.sender)
	}
	out.link.Send(out.route.topic(), out.question())
	out.wait(min(2*out.timeout, maxTimeout))
}

func (out *mqttOutput) Write(ctx context.Context, records []stream.Outgoing) (stream.Progress, error) {
	if len(records) == 0 {
		return stream.Progress{}, nil
	}
	out.mu.Lock()
	defer out.mu.Unlock()
	if out.last == 0 {
		out.base = max(out.base, out.before(records[0].Seq))
	}
	if out.last = max(out.last, records[len(records)-1].Seq); out.timeout == 0 {
		out.wait(firstTimeout)
	}
	if out.runOf(records[0].Seq) != out.store { // All of the run before is confirmed.
		out.enter(records[0].Seq)
		out.round = 0
		out.link.Send(out.route.topic(), out.question())
	}
	for !out.resend {
		after := max(out.base, out.sent)
		for len(records) > 0 && records[0].Seq <= after {
			records = records[1:]
		}
		if len(records) == 0 {
			break
		}
		if out.round == 0 && !out.full() {
			message, n, err := out.pack(after, records)
			if err == nil {
				if err := out.send(ctx, message, records[:n]); err != nil {
					return stream.Progress{}, err
				}
				continue
			}
			if out.base == after { // A refusal must wait until all before it are confirmed.
				out.last = after
				out.wait(firstTimeout)
				return stream.Progress{Position: out.skipRefused(after, records[0].Seq)}, err
			}
		}
		if err := out.pause(ctx); err != nil {
			return stream.Progress{}, err
		}
	}
	return stream.Progress{}, nil
}

func (out *mqttOutput) full() bool {
	size := 0
	for _, f := range out.flights {
		size += f.size
	}
	return size >= windowBytes || len(out.flights) >= windowMessages
}

// send waits for the broker only if the message is the largest yet, to learn whether it takes one so large.
func (out *mqttOutput) send(ctx context.Context, message []byte, records []stream.Outgoing) error {
	before, last := out.sent, records[len(records)-1].Seq
	out.sent, out.flights = last, append(out.flights, flight{last, len(message)})
	if len(message) <= out.largestTaken {
		out.link.Send(out.route.topic(), message)
		return nil
	}
	out.mu.Unlock()
	err := out.link.Deliver(ctx, out.route.topic(), message, false)
	out.mu.Lock()
	if err == nil {
		out.largestTaken = len(message)
	} else if mqtt.TooLarge(err) {
		out.tooLarge(message, records, err)
		out.sent, out.flights = min(out.sent, before), slices.DeleteFunc(out.flights, func(f flight) bool {
			return f.last == last
		})
		return out.link.Err()
	}
	return err
}

func (out *mqttOutput) pause(ctx context.Context) error {
	out.mu.Unlock()
	defer out.mu.Lock()
	select {
	case <-out.heard:
		return out.link.Err()
	case <-out.link.Done():
		return out.link.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (out *mqttOutput) News() <-chan struct{} { return out.news }

func (out *mqttOutput) Confirmed() (through uint64, resend bool, err error) {
	out.mu.Lock()
	defer out.mu.Unlock()
	resend, out.resend = out.resend, false
	return out.confirmed, resend, out.link.Err()
}

func (out *mqttOutput) Close(ctx context.Context) error {
	out.hangUp(ctx)
	return nil
}

func (out *mqttOutput) hangUp(ctx context.Context) {
	out.mu.Lock()
	link := out.link
	out.link = nil
	out.wait(firstTimeout)
	out.mu.Unlock()
	if link != nil {
		link.Close(ctx)
	}
}
