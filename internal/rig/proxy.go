package rig

import (
	"io"
	"net"
	"sync"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

// A Proxy is a loopback TCP link that can be made to fail. It is safe for concurrent use.
type Proxy struct {
	// Addr is the host:port that clients connect to.
	Addr string

	target   string
	listener net.Listener
	running  sync.WaitGroup

	mu       sync.Mutex
	resumed  *sync.Cond
	conns    map[net.Conn]struct{}
	refusing bool
	stalled  bool
	distance Distance
	// untilCut, unless 0, is how many more bytes may pass to the server.
	untilCut int
}

// StartProxy starts a proxy that ends with the test.
func StartProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	p := must.Get(NewProxy(target))(t)
	t.Cleanup(p.Close)
	return p
}

// NewProxy starts a proxy to the host:port target. The caller closes it.
func NewProxy(target string) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{Addr: listener.Addr().String(), target: target, listener: listener, conns: map[net.Conn]struct{}{}}
	p.resumed = sync.NewCond(&p.mu)
	p.running.Go(p.accept)
	return p, nil
}

// Cut closes the open connections. New ones are still served.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for conn := range p.conns {
		conn.Close()
	}
}

// CutAfter cuts once that many more bytes have passed to the server. The chunk that holds the last of them passes
// whole, and the answer to it does not.
func (p *Proxy) CutAfter(bytes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.untilCut = bytes
}

// Refuse closes the open connections, and every new one until Resume.
func (p *Proxy) Refuse() {
	p.set(true, false)
	p.Cut()
}

// Stall passes nothing on until Resume but closes nothing, like a dead radio link.
func (p *Proxy) Stall() { p.set(false, true) }

// Resume ends Refuse and Stall.
func (p *Proxy) Resume() { p.set(false, false) }

// Close ends the proxy and its connections.
func (p *Proxy) Close() {
	p.listener.Close()
	p.Refuse()
	p.running.Wait()
}

func (p *Proxy) set(refusing, stalled bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusing, p.stalled = refusing, stalled
	p.resumed.Broadcast()
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.running.Go(func() { p.serve(client) })
	}
}

func (p *Proxy) serve(client net.Conn) {
	defer p.drop(client)
	if !p.admit(client) {
		return
	}
	server, err := net.DialTimeout("tcp", p.target, patience)
	if err != nil {
		return
	}
	defer p.drop(server)
	if p.admit(server) {
		toServer, toClient := p.ends(server, client)
		var up sync.WaitGroup
		up.Go(func() { p.relay(toServer, client, true) })
		p.relay(toClient, server, false)
		up.Wait()
	}
}

func (p *Proxy) admit(conn net.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns[conn] = struct{}{}
	return !p.refusing
}

func (p *Proxy) drop(conn net.Conn) {
	conn.Close()
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.conns, conn)
}

func (p *Proxy) relay(to io.WriteCloser, from net.Conn, toServer bool) {
	defer to.Close()
	buf := make([]byte, 32<<10)
	for {
		n, err := from.Read(buf)
		p.mu.Lock()
		for p.stalled {
			p.resumed.Wait()
		}
		cut := false
		if toServer && p.untilCut > 0 {
			p.untilCut = max(p.untilCut-n, 0)
			cut = p.untilCut == 0
		}
		p.mu.Unlock()
		if err != nil {
			return
		}
		if cut {
			from.Close() // Before the server can answer.
			defer p.Cut()
		}
		if _, err := to.Write(buf[:n]); err != nil || cut {
			return
		}
	}
}
