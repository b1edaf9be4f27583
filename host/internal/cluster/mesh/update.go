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

// answer reports the result once. It does nothing if u is nil.
func (u *update) answer(err error) {
	if u != nil && u.done != nil {
		u.done <- err
		u.done = nil
	}
}

// Reload reads the member's file again, and applies its pipelines to the mesh: new ones start, changed ones are
// updated, and those that have left the list are retired.
func (m *Member) Reload(ctx context.Context) error {
	m.reloading.Lock()
	defer m.reloading.Unlock()
	cfg, err := config.Load(m.cfg.File, m.app.LookupEnv)
	if err != nil {
		return err
	}
	listed, err := m.packAll(ctx, cfg.Pipelines)
	if err != nil {
		return err
	}
	m.mu.Lock()
	for name := range m.listed {
		if listed[name] == nil {
			m.retiring[name] = retired
		}
	}
	m.listed = listed
	m.mu.Unlock()
	wanted := maps.Clone(m.retiring)
	maps.Copy(wanted, listed)

	var failures []error
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if err := m.deliver(ctx, name, wanted[name]); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", name, err))
		} else {
			delete(m.retiring, name)
		}
	}
	return errors.Join(failures...)
}

// deliver brings a version to whoever owns the pipeline.
func (m *Member) deliver(ctx context.Context, name string, packed []byte) error {
	ctx, cancel := context.WithTimeout(ctx, updateTimeout)
	defer cancel()
	for {
		err := errNotOwner
		switch owner, rm := m.membership.State().Pipelines[name].Owner, m.manager(name); {
		case owner == m.cfg.Name && rm != nil:
			err = rm.update(ctx, packed)
		case m.link.Reachable(owner):
			err = m.sendUpdate(ctx, owner, name, packed)
		}
		if !errors.Is(err, errNotOwner) || !chans.Sleep(ctx, m.cfg.FailureTimeout/4) {
			return err
		}
	}
}

func (m *Member) sendUpdate(ctx context.Context, owner, name string, packed []byte) error {
	conn, err := m.link.Dial(ctx, owner, link.Files)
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

func (m *Member) serveUpdate(_ string, conn net.Conn) {
	rm, kind, packed := m.readRequest(conn)
	if rm == nil || kind != frameUpdate || len(packed) == 0 {
		return
	}
	reply := envelope(rm.name, 0)
	if err := rm.update(rm.ctx, packed); errors.Is(err, errNotOwner) {
		return
	} else if err != nil {
		reply = fmt.Appendf(reply, "%.65536s", err)
	}
	_ = link.WriteFrame(conn, frameUpdated, reply) // Without an answer, the sender asks again.
}

// update returns once the version runs, or has been refused.
func (rm *replicaManager) update(ctx context.Context, packed []byte) error {
	var l *lease
	if rm.do(func() { l = rm.lease }); l == nil {
		return errNotOwner
	}
	stored, err := l.Get(packKey)
	if err != nil {
		return errNotOwner
	}
	if bytes.Equal(stored, packed) {
		return nil
	}
	// The new version is checked and compiled while the old one still runs.
	if !bytes.Equal(packed, retired) {
		p, err := rm.member.load(ctx, packed)
		if err != nil {
			return err
		}
		if p.Close(); p.Spec.Name != rm.name {
			return fmt.Errorf("it is named %q there; give it a name that is the same on every node", p.Spec.Name)
		}
	}
	done := make(chan error, 1)
	select {
	case rm.updates <- update{packed, done}:
		return <-done
	case <-ctx.Done():
		return errNotOwner
	case <-rm.ctx.Done():
		return errNotOwner
	}
}
