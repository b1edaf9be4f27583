package mesh

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/link"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/replica"
	"github.com/brume-edge/brume/host/internal/state/savepoint"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// A member that is too far behind for its peers' logs opens two streams to one of them. The first has that peer spool
// its commits from then on, and the second brings a snapshot. Once the snapshot is installed, the first brings the
// spool in rounds, each until it is empty. Once they bring little that is new, the peer's log covers the rest.
//
// A commit that is too large for a message comes by the first stream too, with no snapshot, while that log has it.

// requestTimeout bounds the wait for the frame that opens a stream.
const requestTimeout = time.Minute

var errOvertaken = errors.New("the spool is of no more use, as after a change of owner")

// readRequest reads the frame that opens a stream. The manager is nil if there is none to answer it.
func (m *Member) readRequest(conn net.Conn) (rm *replicaManager, kind byte, body []byte) {
	_ = conn.SetReadDeadline(time.Now().Add(requestTimeout)) // If it is closed, the read fails too.
	kind, payload, err := link.ReadFrame(conn, link.MaxPayload)
	if err != nil {
		return nil, 0, nil
	}
	_ = conn.SetReadDeadline(time.Time{})
	name, body, err := openEnvelope(payload)
	if err != nil {
		return nil, 0, nil
	}
	return m.manager(name), kind, body
}

func (m *Member) serveSnapshot(to string, conn net.Conn) {
	rm, kind, body := m.readRequest(conn)
	if rm == nil || !rm.do(func() { rm.running.Add(1) }) {
		return
	}
	defer rm.running.Done()
	defer context.AfterFunc(rm.ctx, func() { conn.Close() })()
	var err error
	switch kind {
	case frameSnapshot:
		err = rm.sendSnapshot(conn)
	case frameSpool:
		err = rm.sendSpool(conn, body)
	}
	if err != nil && rm.healthy.Err() == nil {
		rm.log.Warn("could not bring a peer up to date", "peer", to, "error", err)
	}
}

func (rm *replicaManager) sendSnapshot(w io.Writer) error {
	select {
	case rm.sending <- struct{}{}:
		defer func() { <-rm.sending }()
	case <-rm.ctx.Done():
		return nil
	}
	return rm.failIfDamaged(savepoint.WriteCopy(w, rm.local))
}

func (rm *replicaManager) sendSpool(conn net.Conn, request []byte) error {
	fetch, err := replica.DecodeMessage(request)
	if err != nil {
		return err
	}
	s, err := newSpool(rm.dir)
	if err != nil {
		return err
	}
	defer s.close()
	var logged []replica.Entry
	rm.do(func() {
		// The slice is replaced and never changed, as writeAll uses it without the lock.
		rm.spools, logged = append(slices.Clip(rm.spools), s), rm.replica.Logged(fetch)
	})
	defer rm.do(func() {
		rm.spools = slices.DeleteFunc(slices.Clone(rm.spools), func(other *spool) bool { return other == s })
	})
	answer := byte(frameSpool)
	if len(logged) > 0 {
		answer = frameLogged
	}
	for ; ; answer = frameSpool {
		if err := link.WriteFrame(conn, answer, nil); err != nil {
			return err
		}
		if _, _, err := link.ReadFrame(conn, 0); err != nil {
			return nil // The peer wants no more.
		}
		for _, e := range logged {
			if _, err := writeCommit(conn, e); err != nil {
				return err
			}
		}
		logged = nil
		if _, err := io.Copy(conn, s); err != nil {
			return err
		}
	}
}

// request opens a stream to a peer, which is closed when ctx ends.
func (rm *replicaManager) request(ctx context.Context, peer string, kind byte, body []byte) (net.Conn, error) {
	conn, err := rm.member.link.Dial(ctx, peer, link.Snapshot)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	return conn, link.WriteFrame(conn, kind, append(envelope(rm.name, len(body)), body...))
}

func (rm *replicaManager) fetchSnapshot(from string) {
	defer rm.do(func() { rm.fetching = false })
	if err := rm.catchUp(from); err != nil && rm.healthy.Err() == nil {
		rm.log.Warn("could not get a snapshot; trying again", "peer", from, "error", err)
		chans.Sleep(rm.healthy, 5*rm.timeout())
	}
}

func (rm *replicaManager) catchUp(from string) error {
	ctx, closeStreams := context.WithCancel(rm.healthy)
	defer closeStreams()
	fetch := replica.Message{Kind: replica.Fetch}
	rm.do(func() { fetch.Promise, fetch.After = rm.replica.Promise(), rm.replica.Status().Head })
	spooled, err := rm.request(ctx, from, frameSpool, fetch.Append(nil))
	if err != nil {
		return err
	}
	// A release that has no spools closes the stream. Its log may still reach back to the snapshot.
	answer, _, noSpool := link.ReadFrame(spooled, 0)
	if answer != frameLogged {
		if installed, err := rm.takeSnapshot(ctx, from); !installed || noSpool != nil {
			return err
		}
	}
	if err := rm.drainSpool(spooled); !errors.Is(err, errOvertaken) {
		return err
	}
	return nil
}

func (rm *replicaManager) takeSnapshot(ctx context.Context, from string) (installed bool, err error) {
	// The snapshot passes through a file, so that the replica is offered only a complete one.
	file, err := tempFile(rm.dir)
	if err != nil {
		rm.fail(err)
		return false, err
	}
	state, err := rm.download(ctx, from, file)
	taken := false
	if err == nil {
		rm.do(func() {
			if taken = rm.replica.Restore(state); taken {
				rm.snapshot = file
			}
		})
	}
	if !taken {
		file.Close()
		return false, err
	}
	rm.log.Info("copied the pipeline's state", "peer", from)
	return rm.awaitWrites(func() bool { return !rm.replica.Status().Stored.Before(state.Position) }), nil
}

// download returns the state of the copy that the snapshot was made of.
func (rm *replicaManager) download(ctx context.Context, from string, into io.Writer) (state replica.State, err error) {
	conn, err := rm.request(ctx, from, frameSnapshot, nil)
	if err != nil {
		return state, err
	}
	state.Position = imported
	err = savepoint.Read(io.TeeReader(conn, into), func(key, value []byte) (err error) {
		if bytes.Equal(key, stateKey) {
			state, err = replica.DecodeState(value)
		}
		return err
	})
	return state, err
}

// drainSpool takes a peer's spooled commits, no faster than the disk does. Each round brings those that were made
// during the one before.
func (rm *replicaManager) drainSpool(conn net.Conn) error {
	in := bufio.NewReaderSize(conn, 64<<10)
	for paused := false; ; {
		if err := link.WriteFrame(conn, frameSpool, nil); err != nil {
			return err
		}
		size, err := rm.takeRound(in)
		short := size < rm.member.maxLog/8
		if err != nil || short && paused {
			return err
		}
		// Peers pass commits here again once they have heard how far this copy is. The next round has those before.
		if paused = short; paused {
			chans.Sleep(rm.healthy, 2*rm.timeout()/ticksPerTimeout)
		}
	}
}

// takeRound returns the bytes of those commits of a round that this member lacked.
func (rm *replicaManager) takeRound(in io.Reader) (size int, err error) {
	for useful := true; useful && rm.awaitWrites(rm.replica.HasRoom); {
		e, err := readCommit(in)
		if errors.Is(err, errEndOfRound) {
			return size, nil
		} else if err != nil {
			return 0, err
		}
		rm.do(func() {
			if rm.replica.Status().Head == e.Prev {
				size = min(size+len(e.Data), rm.member.maxLog) // An int may have 32 bits.
			}
			useful = rm.replica.Extend(e)
		})
	}
	return 0, errOvertaken
}

// awaitWrites waits until done, which it calls under the lock, is true. It is false if the copy fails or closes first.
func (rm *replicaManager) awaitWrites(done func() bool) (ok bool) {
	for rm.do(func() { ok = done() }) && !ok {
		select {
		case <-rm.written:
		case <-rm.healthy.Done():
			return false
		}
	}
	return ok
}

// install makes the copy hold a snapshot, with this member's own state.
func (rm *replicaManager) install(snapshot *os.File, state replica.State) error {
	defer snapshot.Close()
	defer chans.Nudge(rm.packChanged)
	fill := func(w *store.Loader) error {
		err := savepoint.Read(io.NewSectionReader(snapshot, 0, 1<<63-1), func(key, value []byte) error {
			if err := rm.ctx.Err(); err != nil {
				return err
			}
			return w.Put(key, value)
		})
		if err != nil {
			return err
		}
		return w.Put(stateKey, state.Append(nil))
	}
	old, err := readState(rm.local)
	if err != nil {
		return err
	} else if old.Position != imported {
		return rm.local.Rewrite(fill)
	}
	rm.log.Warn("this node had state that is not the mesh's; the mesh's takes its place, and it is kept as " +
		rm.local.Path() + replacedSuffix)
	return rm.local.RewriteKeeping(replacedSuffix, fill)
}
