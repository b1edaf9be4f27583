package spread

import (
	"bytes"
	"context"
	"io"
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/brume-edge/brume/internal/must"
)

// plainRaft puts every commit in the Raft library's log, with the origin as the leader.
func plainRaft(t *testing.T, tr trial, n *network, held *holders) func([]byte) {
	var voters raft.Configuration
	var ports []*port
	for id := range tr.OneWay {
		voters.Servers = append(voters.Servers,
			raft.Server{ID: raft.ServerID(strconv.Itoa(id)), Address: raft.ServerAddress(strconv.Itoa(id))})
		ports = append(ports, &port{network: n, id: id, all: &ports, accepted: make(chan net.Conn)})
	}
	var leader *raft.Raft
	for id, server := range voters.Servers {
		config := raft.DefaultConfig()
		config.LocalID, config.Logger, config.LeaderLeaseTimeout = server.ID,
			hclog.NewNullLogger(), config.HeartbeatTimeout
		if id != tr.Origin {
			config.HeartbeatTimeout, config.ElectionTimeout = time.Hour, time.Hour
		}
		// With the default of two calls in flight, a commit could wait a round trip behind empty ones.
		transport := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
			Stream: ports[id], Logger: config.Logger, MaxPool: 3, MaxRPCsInFlight: 128,
		})
		log := watchedLog{raft.NewInmemStore(), id, held}
		node, err := raft.NewRaft(config, &raft.MockFSM{}, log, log, raft.NewInmemSnapshotStore(), transport)
		if err == nil {
			// Its listener sleeps after an error.
			t.Cleanup(func() { _ = node.Shutdown().Error(); time.Sleep(2 * time.Second) })
			err = node.BootstrapCluster(voters).Error()
		}
		must.OK(t, err)
		if id == tr.Origin {
			leader = node
		}
	}
	select {
	case <-leader.LeaderCh():
	case <-time.After(patience):
		t.Fatal("the origin was not elected")
	}
	return func(data []byte) {
		must.OK(t, leader.Apply(data, 0).Error())
	}
}

// A watchedLog counts a node as holding an entry once it is appended, before the node hears that it is committed.
type watchedLog struct {
	*raft.InmemStore
	id   int
	held *holders
}

func (l watchedLog) StoreLogs(entries []*raft.Log) error {
	for _, e := range entries {
		l.held.stored(l.id, e.Data)
	}
	return l.InmemStore.StoreLogs(entries)
}

// A port is a node's StreamLayer. Connections take no time to open.
type port struct {
	*network
	id       int
	all      *[]*port
	accepted chan net.Conn
}

func (p *port) Close() error    { return nil }
func (p *port) Addr() net.Addr  { return p }
func (p *port) Network() string { return "model" }
func (p *port) String() string  { return strconv.Itoa(p.id) }

func (p *port) Accept() (net.Conn, error) {
	select {
	case c := <-p.accepted:
		return c, nil
	case <-p.life.Done():
		return nil, net.ErrClosed
	}
}

func (p *port) Dial(address raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	to, _ := strconv.Atoi(string(address))
	life, hangUp := context.WithCancel(p.life)
	near := &conn{life: life, hangUp: hangUp, in: make(chan []byte, 1024)}
	far := &conn{life: life, hangUp: hangUp, in: make(chan []byte, 1024)}
	near.out = &flow{network: p.network, from: p.id, to: to, deliver: func(b []byte) { far.in <- b }}
	far.out = &flow{network: p.network, from: to, to: p.id, deliver: func(b []byte) { near.in <- b }}
	select {
	case (*p.all)[to].accepted <- far:
		return near, nil
	case <-life.Done():
		return nil, net.ErrClosed
	}
}

// A conn has the methods that Raft's transport uses when it has no timeout.
type conn struct {
	net.Conn
	life   context.Context
	hangUp context.CancelFunc
	out    *flow
	in     chan []byte
	unread []byte
}

func (c *conn) LocalAddr() net.Addr  { return nil }
func (c *conn) RemoteAddr() net.Addr { return &net.TCPAddr{} }
func (c *conn) Close() error         { c.hangUp(); return nil }

func (c *conn) Write(b []byte) (int, error) {
	c.out.send(bytes.Clone(b))
	return len(b), c.life.Err()
}

func (c *conn) Read(b []byte) (int, error) {
	if len(c.unread) == 0 {
		select {
		case c.unread = <-c.in:
		case <-c.life.Done():
			return 0, io.EOF
		}
	}
	n := copy(b, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}
