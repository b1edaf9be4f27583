package mqtt

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/gorilla/websocket"
)

// An endpoint is one of the urls.
type endpoint struct {
	// name leaves out the parts of the URL that may hold a secret.
	name    string
	address string
	secure  bool
	// websocket is the URL to upgrade, or empty for plain MQTT.
	websocket string
	login     *url.Userinfo
}

// parseEndpoint never quotes text, which may hold a password.
func parseEndpoint(text string, forceTLS bool) (endpoint, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if !strings.Contains(text, "://") {
		return endpoint{}, errors.New(`is not a URL; start it with its scheme, as in "tcp://host:1883"`)
	}
	if err != nil || u.Hostname() == "" || u.Fragment != "" || strings.Contains(u.Path+u.RawQuery, "@") {
		return endpoint{},
			errors.New(`is not a URL such as "tcp://host:1883"; a password with special characters belongs in password`)
	}
	e := endpoint{name: u.Scheme + "://" + u.Host, secure: forceTLS, login: u.User}
	scheme, port := "", "1883"
	switch u.Scheme {
	case "tcp", "mqtt":
	case "ssl", "tls", "mqtts", "tcps":
		e.secure = true
	case "ws", "wss":
		e.secure = e.secure || u.Scheme == "wss"
		scheme, port = "ws", "80"
	default:
		return endpoint{}, fmt.Errorf("has the scheme %q; use tcp, ssl, ws or wss", u.Scheme)
	}
	if e.secure && scheme == "ws" {
		scheme, port = "wss", "443"
	} else if e.secure {
		port = "8883"
	}
	if u.Port() != "" {
		port = u.Port()
	}
	e.address = net.JoinHostPort(u.Hostname(), port)
	if scheme != "" {
		u.Scheme, u.User = scheme, nil
		e.websocket = u.String()
	}
	return e, nil
}

// dial opens the transport. Go sets TCP_NODELAY on every TCP connection.
func (e endpoint) dial(ctx context.Context, config *tls.Config) (net.Conn, error) {
	if e.websocket != "" {
		return dialWebSocket(ctx, e.websocket, config)
	}
	if !e.secure {
		return new(net.Dialer).DialContext(ctx, "tcp", e.address)
	}
	return (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", e.address)
}

func dialWebSocket(ctx context.Context, address string, config *tls.Config) (net.Conn, error) {
	// The library heeds only the deadline while it waits for the upgrade.
	stop := func() bool { return true }
	defer func() { stop() }()
	dialer := websocket.Dialer{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, Subprotocols: []string{"mqtt"},
		NetDialContext: func(_ context.Context, network, address string) (net.Conn, error) {
			socket, err := new(net.Dialer).DialContext(ctx, network, address)
			if err == nil {
				stop = context.AfterFunc(ctx, func() { socket.Close() })
			}
			return socket, err
		},
	}
	conn, response, err := dialer.DialContext(ctx, address, nil)
	if response != nil {
		defer response.Body.Close()
		if err != nil {
			err = fmt.Errorf("the server answered HTTP %d in place of a WebSocket; check the URL's path",
				response.StatusCode)
		}
	}
	if err != nil {
		return nil, err
	}
	return &webSocket{Conn: conn.NetConn(), frames: conn}, nil
}

// A webSocket is a byte stream, since MQTT packets need not line up with frames.
type webSocket struct {
	net.Conn
	frames *websocket.Conn
	frame  io.Reader
}

func (w *webSocket) Write(p []byte) (int, error) {
	if err := w.frames.WriteMessage(websocket.BinaryMessage, p); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (w *webSocket) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil {
		if w.frame == nil {
			if _, w.frame, err = w.frames.NextReader(); err != nil {
				break
			}
		}
		if n, err = w.frame.Read(p); errors.Is(err, io.EOF) {
			w.frame, err = nil, nil
		}
	}
	if errors.As(err, new(*websocket.CloseError)) {
		err = io.EOF
	}
	return n, err
}
