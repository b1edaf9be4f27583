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

// A snapshot passes through a file at each end. The sender's commits then never wait
// for the network, and the receiver's copy is replaced only by one that is known to be whole.
func (k *keeper) spool() (*os.File, error) {
	file, err := os.CreateTemp(k.dir, "snapshot")
	if err == nil {
		os.Remove(file.Name())
	}
	return file, err
}

// readRequest reads the frame that opens a stream. The keeper is nil if there is none to answer it.
func (n *Member) readRequest(conn net.Conn, want byte) (k *keeper, body []byte) {
	if conn.SetReadDeadline(time.Now().Add(requestTimeout)) != nil {
		return nil, nil
	}
	kind, payload, err := link.ReadFrame(conn, link.MaxPayload)
	if err != nil || kind != want {
		return nil, nil
	}
	name, body, err := openEnvelope(payload)
	if err != nil {
		return nil, nil
	}
	return n.keeper(name), body
}

func (n *Member) serveSnapshot(to string, conn net.Conn) {
	k, _ := n.readRequest(conn, frameSnapshot)
	if k == nil || !k.do(func() { k.running.Add(1) }) {
		return
	}
	defer k.running.Done()
	defer context.AfterFunc(k.life, func() { conn.Close() })()
	select {
	case k.sending <- struct{}{}:
		defer func() { <-k.sending }()
	case <-k.life.Done():
		return
	}
	if err := k.sendSnapshot(conn); err != nil && k.life.Err() == nil {
		k.log.Warn("could not send a snapshot", "peer", to, "error", err)
	}
}

func (k *keeper) sendSnapshot(w io.Writer) error {
	file, err := k.spool()
	if err != nil {
		return err
	}
	defer file.Close()
	if err := savepoint.WriteCopy(file, k.local); err != nil {
		return err
	}
	_, err = io.Copy(w, fromStart(file))
	return err
}

func fromStart(file *os.File) io.Reader { return io.NewSectionReader(file, 0, 1<<63-1) }

func (k *keeper) fetchSnapshot(from string) {
	defer k.do(func() { k.fetching = false })
	file, err := k.spool()
	if err != nil {
		k.fail(err)
		return
	}
	state, err := k.download(from, file)
	taken := false
	if err == nil {
		k.do(func() {
			if taken = k.replica.Restore(state); taken {
				k.snapshot = file
			}
		})
	}
	if taken {
		k.log.Info("copied the pipeline's state", "peer", from)
		return
	}
	if file.Close(); err != nil && k.life.Err() == nil {
		k.log.Warn("could not get a snapshot; trying again", "peer", from, "error", err)
		chans.Sleep(k.life, 5*k.timeout())
	}
}

// download returns the state of the copy that the snapshot was made of.
func (k *keeper) download(from string, into io.Writer) (state replica.State, err error) {
	conn, err := k.node.link.Dial(k.life, from, link.Snapshot)
	if err != nil {
		return state, err
	}
	defer conn.Close()
	defer context.AfterFunc(k.life, func() { conn.Close() })()
	if err := link.WriteFrame(conn, frameSnapshot, envelope(k.name, 0)); err != nil {
		return state, err
	}
	state.Position = foreign
	err = savepoint.Read(io.TeeReader(conn, into), func(key, value []byte) (err error) {
		if bytes.Equal(key, stateKey) {
			state, err = replica.DecodeState(value)
		}
		return err
	})
	return state, err
}

// install makes the copy hold a snapshot, with this node's own state.
func (k *keeper) install(snapshot *os.File, state replica.State) error {
	defer snapshot.Close()
	defer chans.Nudge(k.repacked)
	if err := k.setAside(); err != nil {
		return err
	}
	return k.local.Rewrite(func(w *store.Loader) error {
		err := savepoint.Read(fromStart(snapshot), func(key, value []byte) error {
			if err := k.life.Err(); err != nil {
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
