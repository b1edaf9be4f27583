package link

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/brume-edge/brume/host/internal/base/retry"
)

const (
	pingsPerTimeout = 5
	// patience is how many timeouts of silence end a peer's connections. Fresh ones
	// recover sooner than TCP's retransmissions, which back off to minutes.
	patience    = 5
	firstRedial = 20 * time.Millisecond
	// smoothing is the inverse of a new round trip's weight, as in TCP.
	smoothing = 8
)

var errHungUp = errors.New("it closed the connection")

// A peer is another member, for as long as it is one and keeps its address.
type peer struct {
	link          *Link
	name, address string
	life          context.Context
	stop          context.CancelFunc
	queue, urgent queue
	// called is nudged when the peer dials this node, and so is worth dialling now.
	called chan struct{}

	// The link's mutex guards the rest.
	seen  Peer
	conns map[*stream]struct{}
}

func newPeer(l *Link, name, address string) *peer {
	p := &peer{
		link: l, name: name, address: address, called: make(chan struct{}, 1), conns: map[*stream]struct{}{},
		seen: Peer{Name: name, Address: address, Err: errors.New("it has not answered yet")},
	}
	p.queue.wake, p.urgent.wake = make(chan struct{}, 1), make(chan struct{}, 1)
	p.life, p.stop = context.WithCancel(l.life)
	return p
}

func (p *peer) keepConnected() {
	pauses := retry.Backoff(firstRedial, p.link.opts.Timeout)
	for p.life.Err() == nil {
		began := time.Now()
		p.lost(p.session())
		if time.Since(began) > p.link.opts.Timeout {
			pauses.Reset()
		}
		select {
		case <-p.life.Done():
		case <-p.called:
		case <-time.After(pauses.NextBackOff()):
		}
	}
}

// session sends frames and pings until either fails, and returns why.
func (p *peer) session() error {
	pings, err := p.dial(p.life, purposePings)
	if err != nil {
		return err
	}
	defer pings.Close()
	frames, err := p.dial(p.life, purposeFrames)
	if err != nil {
		return err
	}
	defer frames.Close()
	urgent, err := p.dial(p.life, purposeUrgent)
	if err != nil {
		return err
	}
	for _, q := range []*queue{&p.queue, &p.urgent} {
		q.reset(true)
		defer q.reset(false)
	}

	ctx, fail := context.WithCancelCause(p.life)
	var parts sync.WaitGroup
	parts.Go(func() { fail(p.ping(ctx, pings)) })
	parts.Go(func() { fail(p.queue.drain(ctx, frames)) })
	parts.Go(func() { fail(p.urgent.drain(ctx, urgent)) })
	parts.Go(func() {
		_, _ = frames.Read(make([]byte, 1)) // Nothing comes this way but the end.
		fail(errHungUp)
	})
	<-ctx.Done()
	pings.Close()
	frames.Close()
	urgent.Close()
	parts.Wait()
	return context.Cause(ctx)
}

func (p *peer) ping(ctx context.Context, conn net.Conn) error {
	timeout := p.link.opts.Timeout
	silent := fmt.Errorf("it has not answered for %s", timeout)
	alarm := time.AfterFunc(timeout, func() { p.lost(silent) })
	defer alarm.Stop()
	tick := time.NewTicker(timeout / pingsPerTimeout)
	defer tick.Stop()
	for {
		sent := time.Now()
		err := errors.Join(conn.SetDeadline(sent.Add(patience*timeout)), WriteFrame(conn, 0, nil))
		if err == nil {
			_, _, err = ReadFrame(conn, 0)
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			p.hangUp(func(*stream) bool { return true })
			return silent
		} else if err != nil {
			return errHungUp
		}
		alarm.Reset(timeout)
		// One long stall is no measure of distance.
		p.heard(min(time.Since(sent), timeout))
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-tick.C:
		}
	}
}

func (p *peer) heard(roundTrip time.Duration) {
	p.link.mu.Lock()
	if p.seen.RoundTrip == 0 {
		p.seen.RoundTrip = roundTrip
	}
	p.seen.RoundTrip += (roundTrip - p.seen.RoundTrip) / smoothing
	news := !p.seen.Reachable
	p.seen.Reachable, p.seen.Heard, p.seen.Err = true, time.Now(), nil
	if news {
		p.link.announce()
	}
	p.link.mu.Unlock()
	if news {
		p.link.opts.Log.Info("a peer is in reach", "peer", p.name)
	}
}

func (p *peer) lost(why error) {
	p.link.mu.Lock()
	news := p.seen.Reachable
	p.seen.Reachable, p.seen.Err = false, why
	if news {
		p.link.announce()
	}
	p.link.mu.Unlock()
	if news && p.life.Err() == nil {
		p.link.opts.Log.Warn("a peer is out of reach", "peer", p.name, "why", why)
	}
}
