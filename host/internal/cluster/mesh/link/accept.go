package link

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/certs"
)

const (
	// maxHandshakes bounds the handshakes under way. One more ends the
	// oldest, so that connections which say nothing can't keep a member out.
	maxHandshakes = 128
	warnEvery     = time.Minute
	acceptPause   = 100 * time.Millisecond
)

func (l *Link) accept() {
	config := l.opts.Identity.Server(func(name string) error {
		if l.peer(name) == nil {
			return notMember(name)
		}
		return nil
	})
	// A member that has just started may not know all the others yet, so at first it refuses unknown callers quietly.
	quietUntil := time.Now().Add(silentTimeouts * l.opts.Timeout)
	for {
		socket, err := l.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // Out of file descriptors, say.
			l.warn("cannot accept a peer", "error", err)
			time.Sleep(acceptPause)
			continue
		}
		l.mu.Lock()
		if len(l.handshakes) == maxHandshakes {
			l.handshakes[0].Close()
			l.handshakes = slices.Delete(l.handshakes, 0, 1)
		}
		l.handshakes = append(l.handshakes, socket)
		l.mu.Unlock()
		l.running.Go(func() {
			defer socket.Close()
			s, err := l.handshake(tls.Server(socket, config))
			switch _, broke := errors.AsType[*net.OpError](err); {
			case err == nil:
				l.serve(s)
			case broke, errors.Is(err, io.EOF):
			case errors.Is(err, errNotMember) && time.Now().Before(quietUntil):
			default:
				l.warn("refused a connection", "from", socket.RemoteAddr().String(), "why", err)
			}
		})
	}
}

// handshake finds out who is calling, and for what purpose.
func (l *Link) handshake(conn *tls.Conn) (*stream, error) {
	socket := conn.NetConn()
	ctx, cancel := context.WithTimeout(l.ctx, handshakeTimeout)
	defer cancel()
	stopWatch := context.AfterFunc(ctx, func() { socket.Close() })
	purpose, _, err := ReadFrame(conn, 0)
	stopWatch()
	l.mu.Lock()
	l.handshakes = slices.DeleteFunc(l.handshakes, func(c net.Conn) bool { return c == socket })
	l.mu.Unlock()
	if err != nil {
		return nil, err
	}
	p := l.peer(certs.PeerName(conn))
	if p == nil {
		return nil, notMember(certs.PeerName(conn))
	}
	return p.track(conn, Purpose(purpose), true)
}

func (l *Link) serve(s *stream) {
	defer s.Close()
	p := s.peer
	l.mu.Lock()
	handler := l.handlers[s.purpose]
	l.mu.Unlock()
	switch s.purpose {
	case purposePings:
		handler = p.answerPings
	case purposeFrames:
		handler = p.receiver(&p.queue)
	case purposeUrgent:
		handler = p.receiver(&p.urgent)
	}
	if s.purpose.permanent() {
		// A peer dials these again only when it has given up on the old ones.
		p.disconnect(func(old *stream) bool { return old != s && old.inbound && old.purpose == s.purpose })
	}
	if handler != nil && WriteFrame(s, byte(s.purpose), nil) == nil {
		handler(p.name, s)
	}
}

func (p *peer) answerPings(_ string, conn net.Conn) {
	for {
		if _, _, err := ReadFrame(conn, 0); err != nil || WriteFrame(conn, 0, nil) != nil {
			return
		}
	}
}

// receiver reads the frames that the peer sends from its counterpart of q.
func (p *peer) receiver(q *queue) Handler {
	return func(from string, conn net.Conn) {
		chans.Nudge(p.dialled)
		q.receiving.Lock()
		defer q.receiving.Unlock()
		p.receive(from, conn)
	}
}

func (p *peer) receive(from string, conn net.Conn) {
	for {
		kind, payload, err := ReadFrame(conn, MaxPayload)
		_, broke := errors.AsType[*net.OpError](err)
		if broke || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || p.ctx.Err() != nil {
			return
		} else if err != nil {
			p.link.warn(fmt.Sprint("dropped a connection: ", err), "peer", from)
			return
		}
		p.link.opts.Receive(from, kind, payload)
	}
}

// warn logs at most once in a while, since anyone who reaches the port can cause it.
func (l *Link) warn(message string, args ...any) {
	l.mu.Lock()
	due := l.warned.IsZero() || time.Since(l.warned) > warnEvery
	if due {
		l.warned = time.Now()
	}
	l.mu.Unlock()
	if due {
		l.opts.Log.Warn(message, args...)
	}
}
