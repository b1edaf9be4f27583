// Package mesh is a node: it keeps a copy of each of a site's pipelines, and runs those that it owns.
//
// Package link connects the nodes, council decides who is a member and who has which term, and
// replica spreads the commits. A pipeline sees none of that: it runs on a store whose
// Commit returns once enough peers have the changes.
package mesh

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/certs"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/config"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/link"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/membership"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

// councilDir is the council's folder, beside those of the pipelines. No pipeline's name starts with a dot.
const councilDir = ".council"

// A Monitor is told of the pipelines that run on a node, as they come and go.
type Monitor interface {
	Add(*app.Pipeline)
	Remove(*app.Pipeline)
}

// A Member is this process's part in a mesh. It is safe for concurrent use.
type Member struct {
	cfg     *config.Node
	app     *app.App
	log     *slog.Logger
	dir     string
	link    *link.Link
	council *membership.Membership
	monitor Monitor

	unreadable sync.Once

	reloading sync.Mutex
	// retiring holds the retirements that no owner has taken yet, which the next reload tries again.
	retiring map[string][]byte

	mu sync.Mutex
	// listed holds the pipelines of the node's file, packed, by name.
	listed map[string][]byte
	// keepers holds the copies that are open, and troubles says why any other is not.
	keepers  map[string]*keeper
	troubles map[string]string
}

// Open checks the node's pipelines, takes its port and looks for its mesh. Close must follow.
func Open(ctx context.Context, cfg *config.Node, a *app.App) (*Member, error) {
	n := &Member{
		cfg: cfg, app: a, log: a.Log, retiring: map[string][]byte{}, keepers: map[string]*keeper{},
		troubles: map[string]string{},
	}
	identity, err := certs.Load(cfg.Certs, cfg.Name)
	if err != nil {
		return nil, pipeline.Problems{{File: cfg.File, Path: "certs", Message: err.Error()}}
	}
	if n.listed, err = n.packAll(ctx, cfg.Pipelines); err != nil {
		return nil, err
	}
	if n.dir, err = a.StoreDir(&pipeline.Pipeline{}); err != nil {
		return nil, err
	}
	n.link, err = link.Listen(link.Options{
		Identity: identity, Listen: cfg.Listen, Addresses: cfg.Peers, Timeout: cfg.FailureTimeout,
		Receive: n.receive, Log: n.log,
	})
	if err != nil {
		return nil, err
	}
	n.link.Handle(link.Snapshot, n.serveSnapshot)
	n.link.Handle(link.Files, n.serveUpdate)
	n.council, err = membership.Open(membership.Options{
		Link: n.link, Dir: filepath.Join(n.dir, councilDir), Address: cfg.Address, Peers: cfg.Peers,
		Timeout: cfg.FailureTimeout, Log: n.log,
	})
	if err != nil {
		n.link.Close()
		return nil, err
	}
	n.log.Info("state is in "+n.dir, "name", cfg.Name, "listen", n.link.Addr())
	return n, nil
}

// Close leaves the mesh for now. The node stays a member.
func (n *Member) Close() error {
	defer n.link.Close()
	return n.council.Close()
}

// Membership returns the node's council, through which members are added and removed.
func (n *Member) Membership() *membership.Membership { return n.council }

// Run does the node's work until ctx ends, and then hands its pipelines over. monitor may be nil.
func (n *Member) Run(ctx context.Context, monitor Monitor) {
	n.monitor = monitor
	var keeping sync.WaitGroup
	defer keeping.Wait()
	kept := map[string]bool{}
	for ctx.Err() == nil {
		changed := n.council.Changed()
		for _, name := range n.pipelines() {
			if !kept[name] && n.council.Joined() {
				kept[name] = true
				keeping.Go(func() { n.keep(ctx, name) })
			}
		}
		for _, k := range n.open() {
			k.do(k.followCouncil)
		}
		select {
		case <-changed:
		case <-time.After(n.cfg.FailureTimeout): // A reload may have listed another.
		case <-ctx.Done():
		}
	}
}

// pipelines returns the names of those that the mesh has or this node lists, sorted.
func (n *Member) pipelines() []string {
	names := slices.Collect(maps.Keys(n.council.State().Pipelines))
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(names, maps.Keys(n.listed)))))
}

func (n *Member) open() []*keeper {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Collect(maps.Values(n.keepers))
}

// keeper returns nil unless the pipeline's copy is open.
func (n *Member) keeper(name string) *keeper {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.keepers[name]
}

// keep looks after one pipeline until ctx ends. When its disk fails, the node falls
// silent about that pipeline, so that its peers do without it, and then starts afresh.
func (n *Member) keep(ctx context.Context, name string) {
	for said := ""; ; {
		err := n.keepOnce(ctx, name)
		if err == nil {
			return
		}
		if err.Error() != said {
			said = err.Error()
			n.log.Error("cannot keep a copy here; trying again", "pipeline", name, "error", err)
		}
		n.mu.Lock()
		n.troubles[name] = said
		n.mu.Unlock()
		if !chans.Sleep(ctx, 5*n.cfg.FailureTimeout) {
			return
		}
	}
}

func (n *Member) keepOnce(ctx context.Context, name string) error {
	if name != filepath.Base(name) || name[0] == '.' || name[0] == '/' {
		return errors.New("its name cannot be a folder's")
	}
	k, err := openKeeper(n, name)
	if err != nil {
		return err
	}
	n.mu.Lock()
	n.keepers[name] = k
	delete(n.troubles, name)
	n.mu.Unlock()
	defer func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.keepers, name)
	}()
	return k.run(ctx)
}
