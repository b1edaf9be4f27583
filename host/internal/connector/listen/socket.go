package listen

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service/codec"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

type socketInput struct {
	*inbox
	network, address string
	connections      int
	tls              serverTLS
	scanner          codec.DeprecatedFallbackCodec

	// socket is set while it listens.
	socket  io.Closer
	serving sync.WaitGroup
}

func newSocket(o *connector.Options, env connector.Env) (_ stream.Input, err error) {
	in := &socketInput{
		inbox: newInbox(env), network: strings.ToLower(o.Text("network")), address: o.Text("address"),
		connections: o.Count("max_connections"), tls: readServerTLS(o, env),
	}
	_, _, err = net.SplitHostPort(in.address)
	switch {
	case in.network == "unix":
		if in.address != "" && in.address[0] != '@' {
			in.address = env.Path(in.address)
		}
	case err != nil:
		o.Fail("address", `is not host:port; write it as "127.0.0.1:6000"`)
	case in.network == "tls" && !in.tls.selfSigned && (in.tls.certFile == "" || in.tls.keyFile == ""):
		o.Fail("network", "needs tls.cert_file and tls.key_file, or tls.self_signed = true")
	case connector.IsLoopback(in.address), o.Flag("allow_anonymous"), in.network == "tls" && in.tls.knowsClients():
	default:
		o.Fail("address", "other machines can reach %s; beside it, add allow_anonymous = true to let anyone send, "+
			`or admit only known certificates with network = "tls" and tls.client_cas_file`, in.address)
	}
	if o.Err != nil {
		return nil, o.Err
	}
	in.scanner, err = codec.DeprecatedCodecFromParsed(o.Conf)
	return in, err
}

// Start leaves a failure to Read, which tries again: the address may be that of a network that is not up yet.
func (in *socketInput) Start(stream.Resume) error {
	_ = in.listen()
	return nil
}

func (in *socketInput) Read(ctx context.Context) (stream.Delivery, error) {
	if !in.listening.Load() && in.life.Err() == nil {
		if err := in.listen(); err != nil {
			return stream.Delivery{}, err
		}
	}
	return in.inbox.Read(ctx)
}

func (in *socketInput) Close(ctx context.Context) error {
	in.stop(errClosed)
	if in.listening.Swap(false) {
		in.socket.Close()
	}
	in.serving.Wait()
	return in.scanner.Close(ctx)
}

func (in *socketInput) listen() error {
	if in.network == "udp" {
		socket, err := net.ListenPacket("udp", in.address)
		if err == nil {
			in.serve(socket, socket.LocalAddr(), func() { in.receive(socket) })
		}
		return err
	}
	network, secure := in.network, (*tls.Config)(nil)
	switch network {
	case "unix":
		removeStale(in.address)
	case "tls":
		var err error
		if secure, err = in.tls.config(); err != nil {
			return stream.Fatal(err)
		}
		network = "tcp"
	}
	socket, err := net.Listen(network, in.address)
	if err != nil {
		return err
	}
	listener := net.Listener(in.limit(socket, in.connections))
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	in.serve(socket, socket.Addr(), func() { in.accept(listener) })
	return nil
}

func (in *socketInput) serve(socket io.Closer, address net.Addr, loop func()) {
	in.socket = socket
	in.env.Log.Info("listening on " + in.network + " " + address.String())
	in.listening.Store(true)
	in.serving.Go(loop)
}

// removeStale removes the socket of a process that was killed.
func removeStale(path string) {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return
	}
	if conn, err := net.Dial("unix", path); err == nil {
		conn.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(path) // If it stays, listening fails and says so.
	}
}

// pause waits after an error of the socket itself, such as too many open files. It is false once closed.
func (in *socketInput) pause(err error) bool {
	if in.life.Err() == nil {
		in.refusals.warn(in.env.Log, "cannot receive; trying again", "error", err)
	}
	return chans.Sleep(in.life, time.Second)
}

func (in *socketInput) accept(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err == nil {
			in.serving.Go(func() { in.serveConn(conn) })
		} else if !in.pause(err) {
			return
		}
	}
}

func (in *socketInput) serveConn(conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(in.life, func() { conn.Close() })()
	var err error
	if secure, ok := conn.(*tls.Conn); ok { // A stranger must not keep a connection.
		ctx, cancel := context.WithTimeout(in.life, headerTimeout)
		err = secure.HandshakeContext(ctx)
		cancel()
	}
	if err == nil {
		err = in.scan(&meter{inbox: in.inbox, src: conn, deadline: conn.SetReadDeadline})
	}
	if err != nil && in.life.Err() == nil {
		in.refusals.warn(in.env.Log, "closed a connection, and what else it brought is lost",
			"from", conn.RemoteAddr(), "cause", err)
	}
}

func (in *socketInput) receive(socket net.PacketConn) {
	noDeadline := func(time.Time) error { return nil }
	for buffer := make([]byte, smallSize); ; { // No datagram is larger.
		n, from, err := socket.ReadFrom(buffer)
		if err != nil {
			if !in.pause(err) {
				return
			}
			continue
		}
		datagram := &meter{inbox: in.inbox, src: bytes.NewReader(buffer[:n]), deadline: noDeadline}
		if err := in.scan(datagram); err != nil && in.life.Err() == nil {
			in.refusals.warn(in.env.Log, "cannot cut a datagram into messages, so it is lost",
				"from", from, "cause", err)
		}
	}
}
