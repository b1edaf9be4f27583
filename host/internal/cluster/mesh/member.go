// Package mesh is one member of a mesh: it keeps a copy of each of a site's pipelines, and runs those that it owns.
//
// Package link connects the members, membership decides who belongs and who owns each pipeline in which term, and
// replica spreads the commits. A pipeline sees none of that: it runs on a store whose Commit returns once enough peers
// have the changes.
package mesh

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/base/disk"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/certs"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/config"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/link"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/membership"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// membershipDir holds Raft's log, beside the pipelines' folders. No pipeline's name starts with a dot.
const membershipDir = ".council"

// A Monitor is told of the pipelines that run on a member, as they come and go.
type Monitor interface {
	Add(*app.Pipeline)
	Remove(*app.Pipeline)
}

// A Member is this process's part in a mesh. It is safe for concurrent use.
type Member struct {
	cfg        *config.Member
	app        *app.App
	log        *slog.Logger
	dir        string
	link       *link.Link
	membership *membership.Membership
	monitor    Monitor
	// Tests change these.
	fs     disk.FS
	maxLog int

	warnUnreadable sync.Once

	reloading sync.Mutex
	// retiring holds the pipelines that have left the member's file, until their owners have been told.
	retiring map[string][]byte

	mu sync.Mutex
	// listed holds the pipelines of the member's file, packed, by name.
	listed map[string][]byte
	// managers has one for each copy that is open, and openErrors says why any other is not.
	managers   map[string]*replicaManager
	openErrors map[string]string
	// watches has one for each damaged copy that waits to be rebuilt.
	watches map[string]*reportWatch
}

// Open checks the member's pipelines, takes its port and looks for its mesh. Close must follow.
func Open(ctx context.Context, cfg *config.Member, a *app.App) (*Member, error) {
	m := &Member{
		cfg: cfg, app: a, log: a.Log, retiring: map[string][]byte{}, managers: map[string]*replicaManager{},
		openErrors: map[string]string{}, watches: map[string]*reportWatch{}, maxLog: maxLog,
	}
	identity, err := certs.Load(cfg.Certs, cfg.Name)
	if err != nil {
		return nil, pipeline.Problems{{File: cfg.File, Path: "certs", Message: err.Error()}}
	}
	if m.listed, err = m.packAll(ctx, cfg.Pipelines); err != nil {
		return nil, err
	}
	if m.dir, err = a.StoreDir(&pipeline.Pipeline{}); err != nil {
		return nil, err
	}
	m.link, err = link.Listen(link.Options{
		Identity: identity, Listen: cfg.Listen, Addresses: cfg.Peers, Timeout: cfg.FailureTimeout,
		Receive: m.receive, Log: m.log,
	})
	if err != nil {
		return nil, err
	}
	m.link.Handle(link.Snapshot, m.serveSnapshot)
	m.link.Handle(link.Files, m.serveUpdate)
	m.membership, err = membership.Open(membership.Options{
		Link: m.link, Dir: filepath.Join(m.dir, membershipDir), Address: cfg.Address, Peers: cfg.Peers,
		Timeout: cfg.FailureTimeout, Log: m.log,
	})
	if err != nil {
		m.link.Close()
		return nil, err
	}
	m.log.Info("state is in "+m.dir, "name", cfg.Name, "listen", m.link.Addr())
	return m, nil
}

// Close disconnects from the mesh, without giving up membership.
func (m *Member) Close() error {
	defer m.link.Close()
	return m.membership.Close()
}

// Membership is where members are added and removed.
func (m *Member) Membership() *membership.Membership { return m.membership }

// Run replicates and runs pipelines until ctx ends, and then hands over those that it owns. monitor may be nil.
// It stops early, with an error, if a disk fails or the only copy of a pipeline is damaged.
func (m *Member) Run(ctx context.Context, monitor Monitor) error {
	m.monitor = monitor
	running, ctx := errgroup.WithContext(ctx)
	started := map[string]bool{}
	for ctx.Err() == nil {
		changed := m.membership.Changed()
		for _, name := range m.pipelines() {
			if !started[name] && m.membership.Joined() {
				started[name] = true
				running.Go(func() error { return m.manage(ctx, name) })
			}
		}
		for _, rm := range m.openManagers() {
			rm.do(rm.syncMembership)
		}
		select {
		case <-changed:
		case <-time.After(m.cfg.FailureTimeout): // A reload may have added a pipeline.
		case <-ctx.Done():
		}
	}
	return running.Wait()
}

// pipelines returns the names of those that the mesh has or this member lists, sorted.
func (m *Member) pipelines() []string {
	names := slices.Collect(maps.Keys(m.membership.State().Pipelines))
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(names, maps.Keys(m.listed)))))
}

func (m *Member) openManagers() []*replicaManager {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.managers))
}

// manager returns nil unless the pipeline's copy is open.
func (m *Member) manager(name string) *replicaManager {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.managers[name]
}

func (m *Member) disk(pipeline string) store.Disk {
	return store.Disk{Log: m.log.With("pipeline", pipeline), FS: m.fs}
}

// manage keeps a replicaManager running for one pipeline until ctx ends, or an error is fatal. After any other, such as
// a full disk, the member sends nothing about that pipeline for a while, so that its peers carry on without it, and
// then opens it again.
func (m *Member) manage(ctx context.Context, name string) error {
	for lastError := ""; ctx.Err() == nil; {
		err := m.manageOnce(ctx, name)
		if damage, ok := errors.AsType[*store.DamageError](err); ok && ctx.Err() == nil {
			err = m.rebuild(ctx, name, damage)
		}
		if err == nil {
			continue
		} else if fatal(err) {
			return fmt.Errorf("%s: %w", name, err)
		}
		if err.Error() != lastError {
			lastError = err.Error()
			m.log.Error("cannot keep a copy here; trying again", "pipeline", name, "error", err)
		}
		m.mu.Lock()
		m.openErrors[name] = lastError
		m.mu.Unlock()
		chans.Sleep(ctx, 5*m.cfg.FailureTimeout)
	}
	return nil
}

func (m *Member) manageOnce(ctx context.Context, name string) error {
	if name != filepath.Base(name) || name[0] == '.' || name[0] == '/' {
		return errors.New("its name cannot be a folder's")
	}
	rm, err := openManager(m, name)
	if err != nil {
		return err
	}
	m.mu.Lock()
	m.managers[name] = rm
	delete(m.openErrors, name)
	m.mu.Unlock()
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.managers, name)
	}()
	return rm.run(ctx)
}

// Recover leaves a stopped member as the only one in its mesh, and returns those that it dropped.
func Recover(cfg *config.Member, a *app.App) (dropped []string, err error) {
	dir, err := a.StoreDir(&pipeline.Pipeline{})
	if err != nil {
		return nil, err
	}
	return membership.Recover(filepath.Join(dir, membershipDir), cfg.Name, a.Log)
}
