package membership

import (
	"context"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/brume-edge/brume/host/internal/cluster/mesh/link"
)

// maxPool is how many idle connections Raft keeps to each peer.
const maxPool = 2

// A transport is Raft's own, with two additions. It turns away requests from another mesh. And in an election it
// retries past pooled connections that died with a peer's last process, each of which would cost a whole timeout.
type transport struct {
	*raft.NetworkTransport
	membership *Membership
}

func (ms *Membership) newTransport() transport {
	s := streams{ms, make(chan net.Conn)}
	ms.opts.Link.Handle(link.Raft, s.serve)
	return transport{raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: s, Logger: raftLogger(ms.opts.Log), MaxPool: maxPool, Timeout: callTimeouts * ms.opts.Timeout,
		// Decisions are rare, so pipelining would only cost a connection.
		MaxRPCsInFlight: 1,
	}), ms}
}

// Consumer is called once, by raft.NewRaft.
func (t transport) Consumer() <-chan raft.RPC {
	admitted, done := make(chan raft.RPC), t.membership.ctx.Done()
	t.membership.running.Go(func() {
		for {
			select {
			case rpc := <-t.NetworkTransport.Consumer():
				if t.admit(rpc) {
					select {
					case admitted <- rpc:
					case <-done:
					}
				}
			case <-done:
				return
			}
		}
	})
	return admitted
}

// SetHeartbeatHandler is for heartbeats, which do not pass through Consumer.
func (t transport) SetHeartbeatHandler(handle func(raft.RPC)) {
	t.NetworkTransport.SetHeartbeatHandler(func(rpc raft.RPC) {
		if t.admit(rpc) {
			handle(rpc)
		}
	})
}

// admit answers a request with an error unless its sender's disk is known in this mesh. Raft itself would follow any
// leader, such as that of the mesh which this member has left by Recover. A leader that joined while this member was
// away is admitted once the loop in join has learnt of it.
func (t transport) admit(rpc raft.RPC) bool {
	ms := t.membership
	select {
	case <-ms.started:
	case <-ms.ctx.Done():
		return false
	}
	id := raft.ServerID(rpc.Command.(raft.WithRPCHeader).GetRPCHeader().ID)
	// A member with no voters yet has a new disk, whose number only the mesh that it is joining knows.
	name, disk := parseServerID(id)
	voters := ms.voterIDs()
	if len(voters) == 0 || slices.Contains(voters, id) || ms.State().Members[name].Disk == disk {
		return true
	}
	rpc.Respond(nil, fmt.Errorf("%s is not of this mesh", id))
	return false
}

func (t transport) RequestPreVote(
	id raft.ServerID, to raft.ServerAddress, req *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse,
) error {
	return retryStale(func() error { return t.NetworkTransport.RequestPreVote(id, to, req, resp) })
}

func (t transport) RequestVote(
	id raft.ServerID, to raft.ServerAddress, req *raft.RequestVoteRequest, resp *raft.RequestVoteResponse,
) error {
	return retryStale(func() error { return t.NetworkTransport.RequestVote(id, to, req, resp) })
}

func retryStale(call func() error) error {
	err := call()
	for i := 0; i < maxPool && err != nil; i++ {
		err = call()
	}
	return err
}

// streams is Raft's StreamLayer over the link. A stream opens with a frame that has the server ID it is meant for,
// since Raft itself would let a member with a new disk answer for its old one.
type streams struct {
	*Membership
	accepted chan net.Conn
}

func (s streams) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	name, _ := parseServerID(raft.ServerID(address))
	if !s.awaitReach(name, address) {
		return nil, fmt.Errorf("%s is out of reach", name)
	}
	ctx, cancel := context.WithTimeout(s.ctx, timeout)
	defer cancel()
	conn, err := s.opts.Link.Dial(ctx, name, link.Raft)
	if err != nil {
		return nil, err
	}
	conn, _ = s.bind(conn)
	if err := link.WriteFrame(conn, 0, []byte(address)); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// awaitReach makes a leader wait for a voter instead of failing. Failures would
// make Raft back off for ten seconds, even once that voter is back and is needed.
func (s streams) awaitReach(name string, address raft.ServerAddress) bool {
	<-s.started
	for {
		moved, changed := s.opts.Link.Changed(), s.Changed()
		if s.opts.Link.Reachable(name) {
			return true
		}
		votes := slices.Contains(s.voterIDs(), raft.ServerID(address))
		if !votes || s.raft.State() != raft.Leader || s.ctx.Err() != nil {
			return false
		}
		select {
		case <-moved:
		case <-changed:
		case <-s.ctx.Done():
		}
	}
}

func (s streams) serve(_ string, conn net.Conn) {
	conn, closed := s.bind(conn)
	defer conn.Close()
	if _, meant, err := link.ReadFrame(conn, maxName); err != nil || string(meant) != s.Addr().String() {
		return
	}
	select {
	case s.accepted <- conn:
		<-closed
	case <-closed:
	}
}

func (s streams) Accept() (net.Conn, error) {
	select {
	case conn := <-s.accepted:
		return conn, nil
	case <-s.ctx.Done():
		return nil, net.ErrClosed
	}
}

// Close has nothing to do: streams end with the Membership.
func (s streams) Close() error { return nil }

func (s streams) Addr() net.Addr { return serverAddr(serverID(s.name, s.disk.id)) }

type serverAddr string

func (serverAddr) Network() string  { return "mesh" }
func (a serverAddr) String() string { return string(a) }

// bind makes conn end with the Membership, and returns a channel that tells when conn has ended.
func (s streams) bind(conn net.Conn) (net.Conn, <-chan struct{}) {
	ctx, cancel := context.WithCancel(s.ctx)
	context.AfterFunc(ctx, func() { conn.Close() })
	return bound{conn, cancel}, ctx.Done()
}

type bound struct {
	net.Conn
	cancel context.CancelFunc
}

func (b bound) Close() error { b.cancel(); return nil }
