package membership

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/link"
)

// callTimeouts is how many failure timeouts a call may take.
const callTimeouts = 5

// A reply answers a call. A call is one frame, which holds a command for the leader, or is empty to ask any member for
// its state.
type reply struct {
	outcome
	leader string
	disk   uint64
	// blank means that the member's log is empty. listed then has its own name and those in its file.
	blank  bool
	listed []string
}

// The numbers are part of the protocol.
const (
	resultDone = iota
	resultConflict
	resultRefused
	resultTryAgain
)

func (r reply) encode() []byte {
	result, message := uint64(resultDone), ""
	switch {
	case errors.Is(r.err, ErrConflict):
		result = resultConflict
	case !isFinal(r.err):
		result, message = resultTryAgain, r.err.Error()
	case r.err != nil:
		result, message = resultRefused, r.err.Error()
	}
	b := wire.Bytes(wire.String(wire.Uint([]byte{version}, result), message), r.state.encode())
	b = wire.Uint(wire.Bool(wire.Uint(wire.String(b, r.leader), r.disk), r.blank), uint64(len(r.listed)))
	for _, name := range r.listed {
		b = wire.String(b, name)
	}
	return b
}

func decodeReply(b []byte) (reply, error) {
	in := wire.NewReader(b, version)
	result, message, state := in.Uint(), in.Text(), in.Bytes()
	r := reply{leader: in.Text(), disk: in.Uint(), blank: in.Bool()}
	for range in.Count() {
		r.listed = append(r.listed, in.Text())
	}
	switch result {
	case resultDone:
	case resultConflict:
		r.err = ErrConflict
	case resultRefused:
		r.err = InvalidChange(message)
	default:
		r.err = errors.New(message)
	}
	err := in.Err()
	if err == nil {
		r.state, err = decodeState(state)
	}
	return r, err
}

// call asks a peer, and learns the state that comes with its answer.
func (ms *Membership) call(ctx context.Context, peer string, request []byte) reply {
	failed := func(err error) reply { return reply{outcome: outcome{err: err}} }
	ctx, cancel := context.WithTimeout(ctx, callTimeouts*ms.opts.Timeout)
	defer cancel()
	conn, err := ms.opts.Link.Dial(ctx, peer, link.Membership)
	if err != nil {
		return failed(err)
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	if err := link.WriteFrame(conn, 0, request); err != nil {
		return failed(err)
	}
	_, answer, err := link.ReadFrame(conn, maxState)
	if err != nil {
		return failed(err)
	}
	r, err := decodeReply(answer)
	if err != nil {
		return failed(err)
	}
	ms.learn(r.state)
	return r
}

func (ms *Membership) answer(from string, conn net.Conn) {
	ctx, cancel := context.WithTimeout(ms.ctx, callTimeouts*ms.opts.Timeout)
	defer cancel()
	context.AfterFunc(ctx, func() { conn.Close() })
	_, request, err := link.ReadFrame(conn, maxState)
	if err != nil {
		return
	}
	r := reply{outcome: outcome{state: ms.State()}, leader: ms.Leader(), disk: ms.disk.id}
	if r.blank = ms.blank(); r.blank {
		r.listed = ms.listed()
	}
	if len(request) > 0 {
		switch cmd, err := decodeCommand(request); {
		case err != nil:
			r.err = InvalidChange(err.Error())
		case cmd.op == opBootstrap, cmd.op == opJoin && cmd.name != from:
			r.err = invalid("%s may not ask for that", from)
		default:
			r.outcome = ms.decide(ctx, cmd)
		}
	}
	_ = link.WriteFrame(conn, 0, r.encode()) // The caller tries again.
}

func (ms *Membership) blank() bool { return ms.raft.LastIndex() == 0 && ms.State().Index == 0 }

func (ms *Membership) listed() []string {
	names := append(slices.Collect(maps.Keys(ms.opts.Peers)), ms.name)
	slices.Sort(names)
	return slices.Compact(names)
}
