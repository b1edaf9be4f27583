package mqtt

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/mqtt/wire"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// A Dialer makes Connections to one broker.
type Dialer struct {
	client     client
	env        connector.Env
	ackTimeout time.Duration
}

// NewDialer checks the URL. Its error does not quote it.
func NewDialer(
	url, user, password string, version wire.Version, config *tls.Config, env connector.Env,
) (*Dialer, error) {
	e, err := parseEndpoint(url, config != nil)
	return &Dialer{env: env, ackTimeout: defaultAckTimeout, client: client{
		endpoints: []endpoint{e}, tls: config, timeout: 30 * time.Second,
		hello: wire.Hello{Version: version, User: user, Password: password, Clean: true, KeepAlive: 30},
	}}, err
}

// A Connection is for a protocol that resends lost messages by itself, as a channel does.
// The broker keeps nothing for it. Any goroutine may Send, and one at a time Deliver.
type Connection struct {
	client     client
	conn       *wire.Conn
	answers    chan wire.Reason
	running    sync.WaitGroup
	ackTimeout time.Duration
}

// Dial returns once the topic is subscribed to. Each message, cut short if it is well past
// maxPayload, is passed to receive, which must neither block nor keep it.
func (d *Dialer) Dial(
	ctx context.Context, resume stream.Resume, topic string, maxPayload int, receive func([]byte),
) (*Connection, error) {
	d.client.identify(resume, "link", d.env)
	conn, err := d.client.connect(ctx, maxPayload)
	if err != nil {
		return nil, err
	}
	c := &Connection{client: d.client, conn: conn, ackTimeout: d.ackTimeout, answers: make(chan wire.Reason, 1)}
	c.running.Go(func() { conn.Abort(c.listen(receive)) })
	conn.Subscribe(1, wire.Subscription{Filter: topic})
	if err := c.await(ctx, "the subscription to", topic); err != nil {
		c.Close(ctx)
		return nil, err
	}
	d.env.Log.Info("connected", "broker", c.client.broker, "client_id", c.client.hello.ClientID)
	return c, nil
}

func (c *Connection) listen(receive func([]byte)) error {
	for {
		p, err := c.conn.Next()
		var reason wire.Reason
		switch p.Type {
		case wire.Publish:
			if m, _, err := p.Message(c.conn.Version); err == nil {
				receive(m.Payload)
			}
			fallthrough
		case wire.Pubrel:
			err = c.conn.Dismiss(p)
		case wire.Suback:
			_, reason, err = p.Suback(c.conn.Version)
		case wire.Puback:
			_, reason, err = p.Ack()
		}
		if err != nil {
			return err
		}
		if p.Type == wire.Suback || p.Type == wire.Puback {
			select {
			case c.answers <- reason:
			default:
				return wire.ErrMalformed
			}
		}
	}
}

// await ends the connection if it gives up, or a late answer would be taken for the next.
func (c *Connection) await(ctx context.Context, what, topic string) error {
	deadline := newDeadline(c.conn, c.ackTimeout)
	defer deadline.Stop()
	for {
		select {
		case reason := <-c.answers:
			if reason.Failed() {
				return fmt.Errorf("%s refused %s %q: %w", c.client.broker, what, topic, reason)
			}
			return nil
		case <-deadline.C:
			if deadline.passed(0) {
				c.conn.Abort(fmt.Errorf("it has not acknowledged %s %q within %v", what, topic, c.ackTimeout))
			}
		case <-c.Done():
			return c.Err()
		case <-ctx.Done():
			c.conn.Abort(ctx.Err())
			return ctx.Err()
		}
	}
}

// Send publishes at QoS 0, and never blocks.
func (c *Connection) Send(topic string, payload []byte) {
	m := wire.Message{Topic: []byte(topic), Payload: payload}
	c.send(&m)
}

func (c *Connection) send(m *wire.Message) {
	c.conn.Send(m.Append(make([]byte, 0, m.Size(c.conn.Version)), c.conn.Version))
}

// Deliver publishes at QoS 1 and waits for the broker's answer. It retains the message if asked to and able to.
func (c *Connection) Deliver(ctx context.Context, topic string, payload []byte, retain bool) error {
	m := wire.Message{
		Topic: []byte(topic), Payload: payload, ID: 1, QoS: min(1, c.conn.MaxQoS), Retain: retain && c.conn.Retain,
	}
	if m.Size(c.conn.Version) > c.conn.MaxPacketSize {
		return fmt.Errorf("%s takes at most %d bytes: %w", c.client.broker, c.conn.MaxPacketSize, wire.TooLarge)
	}
	if c.send(&m); m.QoS == 0 {
		return c.Err()
	}
	return c.await(ctx, "a message to", topic)
}

// TooLarge reports whether Deliver failed for the size of the message.
func TooLarge(err error) bool { return errors.Is(err, wire.TooLarge) }

// Done is closed when the connection has ended.
func (c *Connection) Done() <-chan struct{} { return c.conn.Done() }

// Err says why the connection ended, or is nil.
func (c *Connection) Err() error {
	if err := c.conn.Err(); err != nil {
		return c.client.lost(err)
	}
	return nil
}

// Close sends what is queued and disconnects. After it, nothing more is received.
func (c *Connection) Close(ctx context.Context) {
	c.conn.Close(ctx)
	c.running.Wait()
}
