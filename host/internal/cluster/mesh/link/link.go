// Package link connects a member to the others in its mesh, through one port and mutual TLS.
//
// A member dials each peer three times: for its frames, its urgent frames and its pings, so that
// none waits behind another kind. Streams are further connections. Each connection opens with a frame whose
// kind is its Purpose, and the other side agrees with the same frame.
package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/brume-edge/brume/host/internal/cluster/mesh/certs"
)

// Options say who a member is and how it treats its peers.
type Options struct {
	Identity *certs.Identity
	Listen   string
	// Addresses, by name, win over those given to SetMembers.
	Addresses map[string]string
	// Timeout is how long a peer may leave pings unanswered before it is out of reach.
	// A peer whose connection closes, as when its process dies, is out of reach at once.
	Timeout time.Duration
	// Receive is given each frame, and owns the payload. Calls for one peer come one at a
	// time and in the order sent. One that blocks holds up only that peer's frames, and Close.
	Receive func(from string, kind byte, payload []byte)
	Log     *slog.Logger
}

// A Link is a member's end of the mesh. It is safe for concurrent use.
type Link struct {
	opts        Options
	listener    net.Listener
	ctx         context.Context
	stop        context.CancelFunc
	running     sync.WaitGroup
	startAccept sync.Once

	mu       sync.Mutex
	peers    map[string]*peer
	handlers map[Purpose]Handler
	changed  chan struct{}
	// handshakes are the connections whose caller is not known yet, oldest first.
	handshakes []net.Conn
	warned     time.Time
}

// Listen takes the port. Callers are kept waiting, and nobody is dialled, until SetMembers is called.
func Listen(o Options) (*Link, error) {
	listener, err := net.Listen("tcp", o.Listen)
	if err != nil {
		return nil, fmt.Errorf("cannot listen for peers on %s: %w; set listen to another address",
			o.Listen, errors.Unwrap(err))
	}
	l := &Link{
		opts: o, listener: listener, peers: map[string]*peer{}, handlers: map[Purpose]Handler{},
		changed: make(chan struct{}),
	}
	l.ctx, l.stop = context.WithCancel(context.Background())
	return l, nil
}

// Name returns this member's name.
func (l *Link) Name() string { return l.opts.Identity.Name }

// Addr returns the address that is listened on.
func (l *Link) Addr() string { return l.listener.Addr().String() }

// Close ends every connection, and waits for Receive and the handlers to return.
func (l *Link) Close() {
	l.mu.Lock()
	l.stop()
	l.mu.Unlock()
	l.listener.Close()
	l.running.Wait()
}

// SetMembers gives the mesh's members, with their addresses. This one may be among them. Any other peer loses its
// connections and its queue, and is refused from now on.
func (l *Link) SetMembers(members map[string]string) {
	address := func(name string) string { return cmp.Or(l.opts.Addresses[name], members[name]) }
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		return
	}
	l.startAccept.Do(func() { l.running.Go(l.accept) })
	for name, p := range l.peers {
		if _, stays := members[name]; !stays || p.address != address(name) {
			p.stop()
			delete(l.peers, name)
			l.notifyChanged()
		}
	}
	for name := range members {
		if l.peers[name] == nil && name != l.Name() {
			p := newPeer(l, name, address(name))
			l.peers[name] = p
			l.running.Go(p.keepConnected)
			l.notifyChanged()
		}
	}
}

// Send queues a frame and never blocks. The payload is not copied: it must not change
// afterwards, and may go to several peers. Send drops the frame and returns false if the peer
// is not connected, if its queue holds MaxQueue bytes, or if the payload is over MaxPayload.
// Queued frames are lost if the connection breaks. None is repeated or reordered.
func (l *Link) Send(to string, kind byte, payload []byte) bool {
	p := l.peer(to)
	return p != nil && p.queue.push(frame{kind, payload})
}

// SendUrgent is Send for small frames that must not wait behind large ones. They keep their order
// only among themselves, and Receive may be given one of them and one of the others at once.
func (l *Link) SendUrgent(to string, kind byte, payload []byte) bool {
	p := l.peer(to)
	return p != nil && p.urgent.push(frame{kind, payload})
}

// Queued returns about how many of the bytes given to Send still wait for a peer.
func (l *Link) Queued(to string) int {
	if p := l.peer(to); p != nil {
		return p.queue.waiting()
	}
	return 0
}

// A Peer is what this member knows of another member.
type Peer struct {
	Name, Address string
	Reachable     bool
	// RoundTrip is smoothed over the last pings. It is zero until one is answered.
	RoundTrip time.Duration
	// Heard is when the peer last answered a ping, and zero if it never has.
	Heard time.Time
	// Err says why the peer is out of reach.
	Err error
	// Sent counts the bytes of the frames written to the peer, and Dropped the frames that Send refused.
	Sent, Dropped int64
}

// Peers returns the other members: those in reach, nearest first, and then the rest by name.
func (l *Link) Peers() []Peer {
	l.mu.Lock()
	defer l.mu.Unlock()
	peers := make([]Peer, 0, len(l.peers))
	for _, p := range l.peers {
		status := p.status
		status.Sent = p.queue.sent.Load() + p.urgent.sent.Load()
		status.Dropped = p.queue.dropped.Load() + p.urgent.dropped.Load()
		peers = append(peers, status)
	}
	slices.SortFunc(peers, func(a, b Peer) int {
		return cmp.Or(cmp.Compare(a.distance(), b.distance()), cmp.Compare(a.Name, b.Name))
	})
	return peers
}

func (p Peer) distance() time.Duration {
	if !p.Reachable {
		return 1<<63 - 1
	}
	return p.RoundTrip
}

// Reachable reports whether the named peer is in reach.
func (l *Link) Reachable(name string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.peers[name] != nil && l.peers[name].status.Reachable
}

// Changed returns a channel that is closed when the members next change, or one of them comes
// into reach or leaves it. Call it before Peers, so as to miss nothing. Round trips change without notice.
func (l *Link) Changed() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.changed
}

// notifyChanged needs the lock.
func (l *Link) notifyChanged() {
	close(l.changed)
	l.changed = make(chan struct{})
}

func (l *Link) peer(name string) *peer {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.peers[name]
}
