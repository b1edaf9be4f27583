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
	// silentTimeouts is how many timeouts of silence end a peer's connections. New ones recover sooner than TCP's
	// retransmissions, which back off to minutes.
	silentTimeouts = 5
	firstRedial    = 20 * time.Millisecond
	// smoothing is the inverse of a new round trip's weight, as in TCP.
	smoothing = 8
)

var errClosed = errors.New("it closed the connection")

// A peer is another member, for as long as it is one and keeps its address.
type peer struct {
	link          *Link
	name, address string
	ctx           context.Context
	stop          context.CancelFunc
	queue, urgent queue
	// dialled is nudged when the peer dials this member, which shows that it is worth dialling now.
	dialled chan struct{}

	// The link's mutex guards the rest.
	status Peer
	conns  map[*stream]struct{}
}

func newPeer(l *Link, name, address string) *peer {
	p := &peer{
		link: l, name: name, address: address, dialled: make(chan struct{}, 1), conns: map[*stream]struct{}{},
		status: Peer{Name: name, Address: address, Err: errors.New("it has not answered yet")},
	}
	p.queue.wake, p.urgent.wake = make(chan struct{}, 1), make(chan struct{}, 1)
	p.ctx, p.stop = context.WithCancel(l.ctx)
	return p
}

func (p *peer) keepConnected() {
	pauses := retry.Backoff(firstRedial, p.link.opts.Timeout)
	for p.ctx.Err() == nil {
		began := time.Now()
		p.markUnreachable(p.session())
		if time.Since(began) > p.link.opts.Timeout {
			pauses.Reset()
		}
		select {
		case <-p.ctx.Done():
		case <-p.dialled:
		case <-time.After(pauses.NextBackOff()):
		}
	}
}

// session sends frames and pings until either fails, and returns why.
func (p *peer) session() error {
	pings, err := p.dial(p.ctx, purposePings)
	if err != nil {
		return err
	}
	defer pings.Close()
	frames, err := p.dial(p.ctx, purposeFrames)
	if err != nil {
		return err
	}
	defer frames.Close()
	urgent, err := p.dial(p.ctx, purposeUrgent)
	if err != nil {
		return err
	}
	for _, q := range []*queue{&p.queue, &p.urgent} {
		q.reset(true)
		defer q.reset(false)
	}

	ctx, fail := context.WithCancelCause(p.ctx)
	var parts sync.WaitGroup
	parts.Go(func() { fail(p.ping(ctx, pings)) })
	parts.Go(func() { fail(p.queue.drain(ctx, frames)) })
	parts.Go(func() { fail(p.urgent.drain(ctx, urgent)) })
	parts.Go(func() {
		_, _ = frames.Read(make([]byte, 1)) // Nothing comes this way but the end.
		fail(errClosed)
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
	alarm := time.AfterFunc(timeout, func() { p.markUnreachable(silent) })
	defer alarm.Stop()
	tick := time.NewTicker(timeout / pingsPerTimeout)
	defer tick.Stop()
	for {
		sent := time.Now()
		err := errors.Join(conn.SetDeadline(sent.Add(silentTimeouts*timeout)), WriteFrame(conn, 0, nil))
		if err == nil {
			_, _, err = ReadFrame(conn, 0)
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			p.disconnect(func(*stream) bool { return true })
			return silent
		} else if err != nil {
			return errClosed
		}
		alarm.Reset(timeout)
		// The cap keeps one long stall from distorting the round trip.
		p.markReachable(min(time.Since(sent), timeout))
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-tick.C:
		}
	}
}

func (p *peer) markReachable(roundTrip time.Duration) {
	p.link.mu.Lock()
	if p.status.RoundTrip == 0 {
		p.status.RoundTrip = roundTrip
	}
	p.status.RoundTrip += (roundTrip - p.status.RoundTrip) / smoothing
	changed := !p.status.Reachable
	p.status.Reachable, p.status.Heard, p.status.Err = true, time.Now(), nil
	if changed {
		p.link.notifyChanged()
	}
	p.link.mu.Unlock()
	if changed {
		p.link.opts.Log.Info("a peer is in reach", "peer", p.name)
	}
}

func (p *peer) markUnreachable(why error) {
	p.link.mu.Lock()
	changed := p.status.Reachable
	p.status.Reachable, p.status.Err = false, why
	if changed {
		p.link.notifyChanged()
	}
	p.link.mu.Unlock()
	if changed && p.ctx.Err() == nil {
		p.link.opts.Log.Warn("a peer is out of reach", "peer", p.name, "why", why)
	}
}
