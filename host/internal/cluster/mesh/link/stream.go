package link

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

// A Purpose says what a connection is for. The numbers are part of the protocol.
type Purpose byte

const (
	purposePings Purpose = iota + 1
	purposeFrames
	// Raft carries the Raft library's messages, and Membership the calls that go with them.
	Raft
	Membership
	// Snapshot carries a copy of a pipeline's store, and Files its pipeline file and modules.
	Snapshot
	Files
	purposeUrgent
)

// permanent reports whether the link itself keeps one such connection to each peer.
func (p Purpose) permanent() bool { return p <= purposeFrames || p == purposeUrgent }

const (
	handshakeTimeout = 5 * time.Second
	// maxConnections bounds the connections with one peer, in each direction.
	maxConnections = 32
)

// ErrRefused means that a peer turned this member's certificate down.
var ErrRefused = errors.New("it refuses this node, which is not a member there or has another site's certificate")

// A Handler serves a stream that a member has opened. The stream is closed when it returns.
type Handler func(from string, conn net.Conn)

// Handle sets who serves the streams of a purpose. Without a handler, Dial fails on the other side.
func (l *Link) Handle(purpose Purpose, h Handler) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.handlers[purpose] = h
}

// Dial opens a stream to a member; ctx bounds only the opening. A stream breaks
// when the link closes, the peer is removed, or it has been silent for five timeouts.
func (l *Link) Dial(ctx context.Context, to string, purpose Purpose) (net.Conn, error) {
	p := l.peer(to)
	if p == nil {
		return nil, notMember(to)
	}
	s, err := p.dial(ctx, purpose)
	if err != nil {
		return nil, fmt.Errorf("cannot reach %s: %w", to, err)
	}
	return s, nil
}

var errNotMember = errors.New("is not a member of the mesh")

func notMember(name string) error { return fmt.Errorf("%q %w", name, errNotMember) }

func (p *peer) dial(ctx context.Context, purpose Purpose) (*stream, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", p.address)
	if err != nil {
		return nil, err
	}
	s, err := p.track(tls.Client(socket, p.link.opts.Identity.Client(p.name)), purpose, false)
	if err != nil {
		return nil, err
	}
	stopWatch := context.AfterFunc(ctx, func() { socket.Close() })
	if err = WriteFrame(s, byte(purpose), nil); err == nil {
		_, _, err = ReadFrame(s, 0)
	}
	if !stopWatch() {
		err = fmt.Errorf("%s does not answer: %w", p.address, ctx.Err())
	}
	if err == nil {
		return s, nil
	}
	s.Close()
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return nil, ErrRefused
	} else if errors.Is(err, io.EOF) {
		return nil, errClosed
	}
	return nil, err
}

// A stream is a connection that ends with its peer.
type stream struct {
	*tls.Conn
	peer      *peer
	purpose   Purpose
	inbound   bool
	stopWatch func() bool
}

// track takes over conn, and closes it if it fails.
func (p *peer) track(conn *tls.Conn, purpose Purpose, inbound bool) (*stream, error) {
	p.link.mu.Lock()
	defer p.link.mu.Unlock()
	sameDirection := 0
	for other := range p.conns {
		if other.inbound == inbound {
			sameDirection++
		}
	}
	if sameDirection >= maxConnections && !purpose.permanent() {
		conn.NetConn().Close()
		return nil, fmt.Errorf("%d connections are open already", sameDirection)
	}
	s := &stream{Conn: conn, peer: p, purpose: purpose, inbound: inbound}
	s.stopWatch = context.AfterFunc(p.ctx, func() { conn.NetConn().Close() })
	p.conns[s] = struct{}{}
	return s, nil
}

// Close skips TLS's close_notify, which could wait for seconds on a frozen peer. What was written still arrives.
func (s *stream) Close() error {
	s.stopWatch()
	s.peer.link.mu.Lock()
	delete(s.peer.conns, s)
	s.peer.link.mu.Unlock()
	return s.NetConn().Close()
}

// disconnect breaks the connections that match.
func (p *peer) disconnect(match func(*stream) bool) {
	p.link.mu.Lock()
	defer p.link.mu.Unlock()
	for s := range p.conns {
		if match(s) {
			s.NetConn().Close()
			delete(p.conns, s)
		}
	}
}
