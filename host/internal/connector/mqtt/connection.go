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

// A Dialer makes Links to one broker.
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

// A Connection is one connection for a protocol that makes up for lost messages by itself.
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
	l := &Connection{client: d.client, conn: conn, ackTimeout: d.ackTimeout, answers: make(chan wire.Reason, 1)}
	l.running.Go(func() { conn.Abort(l.listen(receive)) })
	conn.Subscribe(1, wire.Subscription{Filter: topic})
	if err := l.await(ctx, "the subscription to", topic); err != nil {
		l.Close(ctx)
		return nil, err
	}
	d.env.Log.Info("connected", "broker", l.client.broker, "client_id", l.client.hello.ClientID)
	return l, nil
}

func (l *Connection) listen(receive func([]byte)) error {
	for {
		p, err := l.conn.Next()
		var reason wire.Reason
		switch p.Type {
		case wire.Publish:
			if m, _, err := p.Message(l.conn.Version); err == nil {
				receive(m.Payload)
			}
			fallthrough
		case wire.Pubrel:
			err = l.conn.Dismiss(p)
		case wire.Suback:
			_, reason, err = p.Suback(l.conn.Version)
		case wire.Puback:
			_, reason, err = p.Ack()
		}
		if err != nil {
			return err
		}
		if p.Type == wire.Suback || p.Type == wire.Puback {
			select {
			case l.answers <- reason:
			default:
				return wire.ErrMalformed
			}
		}
	}
}

// await ends the connection if it gives up, or a late answer would be taken for the next.
func (l *Connection) await(ctx context.Context, what, topic string) error {
	deadline := newDeadline(l.conn, l.ackTimeout)
	defer deadline.Stop()
	for {
		select {
		case reason := <-l.answers:
			if reason.Failed() {
				return fmt.Errorf("%s refused %s %q: %w", l.client.broker, what, topic, reason)
			}
			return nil
		case <-deadline.C:
			if deadline.passed(0) {
				l.conn.Abort(fmt.Errorf("it has not acknowledged %s %q within %v", what, topic, l.ackTimeout))
			}
		case <-l.Done():
			return l.Err()
		case <-ctx.Done():
			l.conn.Abort(ctx.Err())
			return ctx.Err()
		}
	}
}

// Send publishes at QoS 0, and never blocks.
func (l *Connection) Send(topic string, payload []byte) {
	m := wire.Message{Topic: []byte(topic), Payload: payload}
	l.send(&m)
}

func (l *Connection) send(m *wire.Message) {
	l.conn.Send(m.Append(make([]byte, 0, m.Size(l.conn.Version)), l.conn.Version))
}

// Deliver publishes at QoS 1 and waits for the broker's answer. It retains the message if asked to and able to.
func (l *Connection) Deliver(ctx context.Context, topic string, payload []byte, retain bool) error {
	m := wire.Message{
		Topic: []byte(topic), Payload: payload, ID: 1, QoS: min(1, l.conn.MaxQoS), Retain: retain && l.conn.Retain,
	}
	if m.Size(l.conn.Version) > l.conn.MaxPacketSize {
		return fmt.Errorf("%s takes at most %d bytes: %w", l.client.broker, l.conn.MaxPacketSize, wire.TooLarge)
	}
	if l.send(&m); m.QoS == 0 {
		return l.Err()
	}
	return l.await(ctx, "a message to", topic)
}

// TooLarge reports whether Deliver failed for the size of the message.
func TooLarge(err error) bool { return errors.Is(err, wire.TooLarge) }

// Done is closed when the connection has ended.
func (l *Connection) Done() <-chan struct{} { return l.conn.Done() }

// Err says why the connection ended, or is nil.
func (l *Connection) Err() error {
	if err := l.conn.Err(); err != nil {
		return l.client.lost(err)
	}
	return nil
}

// Close sends what is queued and disconnects. After it, nothing more is received.
func (l *Connection) Close(ctx context.Context) {
	l.conn.Close(ctx)
	l.running.Wait()
}
