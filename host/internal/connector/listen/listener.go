package listen

import (
	"context"
	"log/slog"
	"net"
	"sync"

	"github.com/redpanda-data/benthos/v4/public/service"
)

func anonymousField(unless string) *service.ConfigField {
	return service.NewBoolField("allow_anonymous").Default(false).
		Description("Lets anyone who can reach the address send. Off loopback, this or " + unless + " is required.")
}

func connectionsField() *service.ConfigField {
	return service.NewIntField("max_connections").Default(256).
		Description("How many connections may be open. Further ones wait, and the log says so.")
}

// A limitedListener has a bound on open connections. Unlike netutil's, it tells how full it is.
type limitedListener struct {
	net.Listener
	life  context.Context
	log   *slog.Logger
	open  chan struct{}
	waits throttledLog
}

func (in *inbox) limit(l net.Listener, connections int) *limitedListener {
	return &limitedListener{Listener: l, life: in.life, log: in.env.Log, open: make(chan struct{}, connections)}
}

func (l *limitedListener) crowded() bool { return 2*len(l.open) > cap(l.open) }

func (l *limitedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	if len(l.open) == cap(l.open) {
		l.waits.warn(l.log,
			"further senders wait for a connection to close; raise max_connections if there are that many",
			"max_connections", cap(l.open))
	}
	select {
	case l.open <- struct{}{}:
		return &limitedConn{conn, sync.OnceFunc(func() { <-l.open })}, nil
	case <-l.life.Done():
		conn.Close()
		return nil, net.ErrClosed
	}
}

type limitedConn struct {
	net.Conn
	release func()
}

func (c *limitedConn) Close() error {
	defer c.release()
	return c.Conn.Close()
}

// CloseWrite lets net/http end a refusal in good order while the body is still coming.
func (c *limitedConn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}
