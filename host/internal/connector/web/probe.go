package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/brume-edge/brume/host/internal/core/stream"
)

// hangUpWait is how long a probe keeps its connection open.
const hangUpWait = 100 * time.Millisecond

// Probe is that of a stream.Prober. It only opens a connection, since any request might set off a webhook.
// Behind a proxy, that says nothing of the server.
func (c *Client) Probe(ctx context.Context) error {
	if proxy, err := http.ProxyFromEnvironment(&http.Request{URL: c.URL}); proxy != nil || err != nil {
		return c.env.Redacted(err)
	}
	dialer := net.Dialer{Timeout: c.timeout}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(c.URL.Hostname(), cmp.Or(c.URL.Port(), c.URL.Scheme)))
	if err != nil {
		return c.env.Redacted(fmt.Errorf("cannot reach %s: %w", c.server(), err))
	}
	defer conn.Close()
	// A tunnel or a container's port accepts a connection, and only then finds that nothing is behind it.
	_ = conn.SetReadDeadline(time.Now().Add(hangUpWait)) // It fails only on a closed connection.
	if _, err := conn.Read(make([]byte, 1)); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		return c.env.Redacted(fmt.Errorf("cannot reach %s: it closed the connection at once", c.server()))
	}
	return nil
}

// ProbeInterval is that of a stream.Prober.
func (*Client) ProbeInterval() time.Duration { return stream.ProbeEvery }
