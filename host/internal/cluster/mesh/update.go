package mesh

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/config"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/link"
)

// updateTimeout bounds the wait for an owner to take an update.
const updateTimeout = time.Minute

var errNotOwner = errors.New("no node owns it just now")

// An update asks the owner to go on with another version of the pipeline.
type update struct {
	packed []byte
	done   chan error
}

// answer does nothing if there is no update, or it has its answer.
func (u *update) answer(err error) {
	if u != nil && u.done != nil {
		u.done <- err
		u.done = nil
	}
}

// Reload reads the pipelines of the node's file again, and makes them the mesh's:
// new ones start, changed ones are updated, and those that have left the list are retired.
func (n *Member) Reload(ctx context.Context) error {
	n.reloading.Lock()
	defer n.reloading.Unlock()
	cfg, err := config.Load(n.cfg.File, n.app.LookupEnv)
	if err != nil {
		return err
	}
	listed, err := n.packAll(ctx, cfg.Pipelines)
	if err != nil {
		return err
	}
	n.mu.Lock()
	for name := range n.listed {
		if listed[name] == nil {
			n.retiring[name] = retired
		}
	}
	n.listed = listed
	n.mu.Unlock()
	wanted := maps.Clone(n.retiring)
	maps.Copy(wanted, listed)

	var failures []error
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if err := n.deliver(ctx, name, wanted[name]); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", name, err))
		} else {
			delete(n.retiring, name)
		}
	}
	return errors.Join(failures...)
}

// deliver brings a version to whoever owns the pipeline.
func (n *Member) deliver(ctx context.Context, name string, packed []byte) error {
	ctx, cancel := context.WithTimeout(ctx, updateTimeout)
	defer cancel()
	for {
		err := errNotOwner
		switch owner, k := n.council.State().Pipelines[name].Owner, n.keeper(name); {
		case owner == n.cfg.Name && k != nil:
			err = k.update(ctx, packed)
		case n.link.Reachable(owner):
			err = n.sendUpdate(ctx, owner, name, packed)
		}
		if !errors.Is(err, errNotOwner) || !chans.Sleep(ctx, n.cfg.FailureTimeout/4) {
			return err
		}
	}
}

func (n *Member) sendUpdate(ctx context.Context, owner, name string, packed []byte) error {
	conn, err := n.link.Dial(ctx, owner, link.Files)
	if err != nil {
		return errNotOwner
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if link.WriteFrame(conn, frameUpdate, append(envelope(name, len(packed)), packed...)) != nil {
		return errNotOwner
	}
	kind, payload, err := link.ReadFrame(conn, 1<<20)
	if err != nil || kind != frameUpdated {
		return errNotOwner
	}
	_, why, err := openEnvelope(payload)
	if len(why) > 0 {
		return fmt.Errorf("on %s, %s", owner, why)
	}
	return err
}

func (n *Member) serveUpdate(_ string, conn net.Conn) {
	k, packed := n.readRequest(conn, frameUpdate)
	if k == nil || len(packed) == 0 {
		return
	}
	reply := envelope(k.name, 0)
	if err := k.update(k.life, packed); errors.Is(err, errNotOwner) {
		return
	} else if err != nil {
		reply = fmt.Appendf(reply, "%.65536s", err)
	}
	_ = link.WriteFrame(conn, frameUpdated, reply) // Without an answer, the sender asks again.
}

// update returns once the version runs, or has been refused.
func (k *keeper) update(ctx context.Context, packed []byte) error {
	var t *tenure
	if k.do(func() { t = k.tenure }); t == nil {
		return errNotOwner
	}
	stored, err := t.Get(packKey)
	if err != nil {
		return errNotOwner
	}
	if bytes.Equal(stored, packed) {
		return nil
	}
	// What can be checked and compiled while the old version runs, is.
	if !bytes.Equal(packed, retired) {
		p, err := k.node.load(ctx, packed)
		if err != nil {
			return err
		}
		if p.Close(); p.Spec.Name != k.name {
			return fmt.Errorf("it is named %q there; give it a name that is the same on every node", p.Spec.Name)
		}
	}
	done := make(chan error, 1)
	select {
	case k.updates <- update{packed, done}:
		return <-done
	case <-ctx.Done():
		return errNotOwner
	case <-k.life.Done():
		return errNotOwner
	}
}
