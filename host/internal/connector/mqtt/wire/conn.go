package wire

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// writeChunk is small enough for a slow link to show progress within a keepalive.
	writeChunk = 32 << 10
	// maxSpare is the largest write buffer that is kept for reuse.
	maxSpare = 1 << 20
	// closeTimeout is how long Close waits for the broker to hang up.
	closeTimeout = 3 * time.Second
)

// ErrSilent is the error for a link that keepalive found dead.
var ErrSilent = errors.New("the broker did not answer within the keepalive")

// A Conn is one connection to a broker. One goroutine calls Next until it fails; any may send.
type Conn struct {
	Version Version
	Welcome

	socket  net.Conn
	reader  *Reader
	alive   context.Context
	abort   context.CancelCauseFunc
	running sync.WaitGroup

	// heard is set by any sign of life, and paused while Brume itself is not listening.
	heard, paused atomic.Bool
	pongs         atomic.Uint64
	// asked is when the first ping since the last sign of life was sent, or nil.
	asked atomic.Pointer[time.Time]

	mu     sync.Mutex
	out    []byte
	pings  uint64
	sealed bool
	wake   chan struct{}
}

// Open greets the broker on socket, which it closes on failure. A refusal is returned as a Reason.
func Open(ctx context.Context, socket net.Conn, hello *Hello, maxPayload int) (*Conn, error) {
	c := &Conn{Version: hello.Version, socket: socket, wake: make(chan struct{}, 1)}
	c.reader = NewReader(listener{c}, maxPayload)
	stop := context.AfterFunc(ctx, func() { socket.Close() })
	err := c.greet(hello)
	if !stop() {
		return nil, ctx.Err()
	}
	if err != nil {
		socket.Close()
		return nil, err
	}
	c.alive, c.abort = context.WithCancelCause(context.Background())
	c.running.Go(c.write)
	c.running.Go(c.watch)
	return c, nil
}

func (c *Conn) greet(hello *Hello) error {
	var packet bytes.Buffer
	if err := hello.write(&packet); err != nil {
		return err
	}
	if _, err := c.socket.Write(packet.Bytes()); err != nil {
		return err
	}
	// Another protocol's first bytes would be taken for a length, and waited for.
	if first, err := c.reader.src.Peek(1); err == nil && first[0] != byte(Connack)<<4 {
		return ErrNotMQTT
	}
	p, err := c.reader.Next()
	if err == nil {
		c.Welcome, err = hello.welcome(p)
	}
	return err
}

// listener takes any bytes as a sign of life, and not only whole packets, since one packet may outlast a keepalive.
type listener struct{ *Conn }

func (l listener) Read(p []byte) (int, error) {
	n, err := l.socket.Read(p)
	l.heard.Store(true)
	l.asked.Store(nil)
	return n, err
}

// Next waits for a packet. Its error ends the connection, and wraps a Reason if the broker gave one.
func (c *Conn) Next() (Packet, error) {
	p, err := c.reader.Next()
	switch {
	case err != nil:
	case p.Type == Disconnect:
		var reason error = Reason(0)
		if len(p.Body) > 0 {
			reason = Reason(p.Body[0]).explained(p.Body[1:], Disconnect)
		}
		err = fmt.Errorf("the broker ended the connection: %w", reason)
	case p.Type == Pingresp:
		c.pongs.Add(1)
	}
	if err != nil {
		c.Abort(err)
		return Packet{}, c.Err()
	}
	return p, nil
}

// Ready reports whether Next would return without waiting.
func (c *Conn) Ready() bool { return c.reader.Ready() }

// Pause says whether the caller of Next has stopped on purpose. Pings go on
// meanwhile, but their answers cannot be heard and are not missed.
func (c *Conn) Pause(paused bool) { c.paused.Store(paused) }

// Send queues whole packets and never blocks. What is queued together leaves in
// one write. The callers' windows bound the queue. An ended connection drops them.
func (c *Conn) Send(packets []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue(packets...)
}

// Dismiss answers a PUBLISH or PUBREL at once, for a client that stores nothing of it.
// A broker may send messages that nobody subscribed to, and they too must be acknowledged.
func (c *Conn) Dismiss(p Packet) error {
	if p.Type == Pubrel {
		id, _, err := p.Ack()
		c.Send(AppendAck(nil, Pubcomp, id))
		return err
	}
	m, ackable, err := p.Message(c.Version)
	if !ackable {
		return err
	}
	c.Send(m.AppendAck(nil))
	return nil
}

// Ping sends a PINGREQ and returns its number. Once Pongs has reached that, the
// broker has read everything that was sent before it.
func (c *Conn) Ping() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.asked.CompareAndSwap(nil, new(time.Now()))
	c.queue(byte(Pingreq)<<4, 0)
	c.pings++
	return c.pings
}

// Unanswered returns how long the broker has said nothing since it was sent a ping.
func (c *Conn) Unanswered() time.Duration {
	if asked := c.asked.Load(); asked != nil {
		return time.Since(*asked)
	}
	return 0
}

// Pongs returns how many pings have been answered.
func (c *Conn) Pongs() uint64 { return c.pongs.Load() }

func (c *Conn) queue(packets ...byte) {
	if c.sealed {
		return
	}
	c.out = append(c.out, packets...)
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *Conn) seal(last ...byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue(last...)
	c.sealed = true
}

// write leaves a failure for Next to report, since the broker may have sent its reason first.
func (c *Conn) write() {
	defer c.seal()
	var packets []byte
	for {
		select {
		case <-c.wake:
		case <-c.alive.Done():
			return
		}
		c.mu.Lock()
		packets, c.out = c.out, packets[:0]
		c.mu.Unlock()
		for rest := packets; len(rest) > 0; {
			n, err := c.socket.Write(rest[:min(len(rest), writeChunk)])
			if err != nil {
				return
			}
			if rest = rest[n:]; len(rest) > 0 {
				c.heard.Store(true)
			}
		}
		if cap(packets) > maxSpare {
			packets = nil
		}
	}
}

// watch pings twice in each keepalive, and gives up when a whole one passes in silence.
func (c *Conn) watch() {
	ticker := time.NewTicker(time.Duration(c.KeepAlive) * time.Second / 2)
	defer ticker.Stop()
	for silent := 0; silent < 2; {
		select {
		case <-ticker.C:
		case <-c.alive.Done():
			return
		}
		if silent++; c.heard.Swap(false) || c.paused.Load() {
			silent = 0
		}
		c.Ping()
	}
	c.Abort(ErrSilent)
}

// Done is closed when the connection has ended.
func (c *Conn) Done() <-chan struct{} { return c.alive.Done() }

// Err says why the connection ended, or is nil.
func (c *Conn) Err() error { return context.Cause(c.alive) }

// Abort ends the connection at once, so that the broker publishes the will.
func (c *Conn) Abort(cause error) {
	c.abort(cause)
	c.socket.Close()
}

// Close sends what is queued and a DISCONNECT. It then waits for Next to see the
// broker hang up: closing on unread bytes would reset the link and lose the last acks.
func (c *Conn) Close(ctx context.Context) {
	c.seal(byte(Disconnect)<<4, 0)
	ctx, cancel := context.WithTimeout(ctx, closeTimeout)
	defer cancel()
	select {
	case <-c.alive.Done():
	case <-ctx.Done():
	}
	c.Abort(net.ErrClosed)
	c.running.Wait()
}
