package web

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/brume-edge/brume/host/internal/core/stream"
)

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
	return conn.Close()
}

// ProbeInterval is that of a stream.Prober.
func (*Client) ProbeInterval() time.Duration { return stream.ProbeEvery }
