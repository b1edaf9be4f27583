package mesh

import (
	"bytes"
	"context"
	"io"
	"net"
	"os"
	"time"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/link"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/replica"
	"github.com/brume-edge/brume/host/internal/state/savepoint"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// requestTimeout bounds the wait for the frame that opens a stream.
const requestTimeout = time.Minute

// tempFile returns a file with no name. A snapshot passes through one at each end, so that the sender's commits never
// wait for the network, and the receiver's copy is only replaced by a complete one.
func (rm *replicaManager) tempFile() (*os.File, error) {
	file, err := os.CreateTemp(rm.dir, "snapshot")
	if err == nil {
		os.Remove(file.Name())
	}
	return file, err
}

// readRequest reads the frame that opens a stream. The manager is nil if there is none to answer it.
func (m *Member) readRequest(conn net.Conn, want byte) (rm *replicaManager, body []byte) {
	_ = conn.SetReadDeadline(time.Now().Add(requestTimeout)) // If it is closed, the read fails too.
	kind, payload, err := link.ReadFrame(conn, link.MaxPayload)
	if err != nil || kind != want {
		return nil, nil
	}
	name, body, err := openEnvelope(payload)
	if err != nil {
		return nil, nil
	}
	return m.manager(name), body
}

func (m *Member) serveSnapshot(to string, conn net.Conn) {
	rm, _ := m.readRequest(conn, frameSnapshot)
	if rm == nil || !rm.do(func() { rm.running.Add(1) }) {
		return
	}
	defer rm.running.Done()
	defer context.AfterFunc(rm.ctx, func() { conn.Close() })()
	select {
	case rm.sending <- struct{}{}:
		defer func() { <-rm.sending }()
	case <-rm.ctx.Done():
		return
	}
	if err := rm.sendSnapshot(conn); err != nil && rm.ctx.Err() == nil {
		rm.log.Warn("could not send a snapshot", "peer", to, "error", err)
	}
}

func (rm *replicaManager) sendSnapshot(w io.Writer) error {
	file, err := rm.tempFile()
	if err != nil {
		return err
	}
	defer file.Close()
	if err := savepoint.WriteCopy(file, rm.local); err != nil {
		return err
	}
	_, err = io.Copy(w, fromStart(file))
	return err
}

func fromStart(file *os.File) io.Reader { return io.NewSectionReader(file, 0, 1<<63-1) }

func (rm *replicaManager) fetchSnapshot(from string) {
	defer rm.do(func() { rm.fetching = false })
	file, err := rm.tempFile()
	if err != nil {
		rm.fail(err)
		return
	}
	state, err := rm.download(from, file)
	taken := false
	if err == nil {
		rm.do(func() {
			if taken = rm.replica.Restore(state); taken {
				rm.snapshot = file
			}
		})
	}
	if taken {
		rm.log.Info("copied the pipeline's state", "peer", from)
		return
	}
	if file.Close(); err != nil && rm.ctx.Err() == nil {
		rm.log.Warn("could not get a snapshot; trying again", "peer", from, "error", err)
		chans.Sleep(rm.ctx, 5*rm.timeout())
	}
}

// download returns the state of the copy that the snapshot was made of.
func (rm *replicaManager) download(from string, into io.Writer) (state replica.State, err error) {
	conn, err := rm.member.link.Dial(rm.ctx, from, link.Snapshot)
	if err != nil {
		return state, err
	}
	defer conn.Close()
	defer context.AfterFunc(rm.ctx, func() { conn.Close() })()
	if err := link.WriteFrame(conn, frameSnapshot, envelope(rm.name, 0)); err != nil {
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

// install makes the copy hold a snapshot, with this member's own state.
func (rm *replicaManager) install(snapshot *os.File, state replica.State) error {
	defer snapshot.Close()
	defer chans.Nudge(rm.packChanged)
	if err := rm.backUpImported(); err != nil {
		return err
	}
	return rm.local.Rewrite(func(w *store.Loader) error {
		err := savepoint.Read(fromStart(snapshot), func(key, value []byte) error {
			if err := rm.ctx.Err(); err != nil {
				return err
			}
			return w.Put(key, value)
		})
		if err != nil {
			return err
		}
		return w.Put(stateKey, state.Append(nil))
	})
}
