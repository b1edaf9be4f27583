package membership

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/cluster/mesh/certs"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/link"
	"github.com/brume-edge/brume/internal/rig"
)

const timeout = time.Second

// A site is real councils on real links. Each node keeps its port while it is down.
type site struct {
	*testing.T
	ctx   context.Context
	dir   string
	nodes map[string]*node
}

type node struct {
	*Membership
	link    *link.Link
	address string
}

func newSite(t *testing.T, names ...string) *site {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	t.Cleanup(cancel)
	s := &site{T: t, ctx: ctx, dir: t.TempDir(), nodes: map[string]*node{}}
	_, err := certs.Make(s.dir, names...)
	s.must(err)
	for _, name := range names {
		address, err := rig.FreeAddr()
		s.must(err)
		s.nodes[name] = &node{address: address}
		t.Cleanup(func() { s.stop(name) })
	}
	return s
}

// threeNodes returns a mesh of a, b and c. It has certificates for the spare names too.
func threeNodes(t *testing.T, spare ...string) *site {
	s := newSite(t, append(spare, "a", "b", "c")...)
	for _, name := range []string{"a", "b", "c"} {
		s.start(name, "a", "b", "c")
	}
	s.settle("a", "b", "c")
	return s
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) start(name string, listed ...string) *node {
	s.Helper()
	n, peers := s.nodes[name], map[string]string{}
	for _, peer := range listed {
		if peer != name {
			peers[peer] = s.nodes[peer].address
		}
	}
	id, err := certs.Load(s.dir, name)
	s.must(err)
	log := slog.New(slog.NewTextHandler(s.Output(), nil)).With("node", name)
	n.link, err = link.Listen(link.Options{
		Identity: id, Listen: n.address, Addresses: peers, Timeout: timeout, Log: log,
	})
	s.must(err)
	n.Membership, err = Open(Options{
		Link: n.link, Dir: filepath.Join(s.dir, name), Address: n.address, Peers: peers, Timeout: timeout, Log: log,
	})
	s.must(err)
	return n
}

func (s *site) stop(name string) {
	if n := s.nodes[name]; n.Membership != nil {
		s.must(n.Close())
		n.link.Close()
		n.Membership = nil
	}
}

func (s *site) wipe(name string) {
	s.stop(name)
	s.must(os.RemoveAll(filepath.Join(s.dir, name)))
}

// dropSnapshots leaves a stopped node's disk as if it had lost power before its first snapshot.
func (s *site) dropSnapshots(name string) {
	s.must(os.RemoveAll(filepath.Join(s.dir, name, "snapshots")))
}

func (s *site) await(what string, done func() bool) {
	s.Helper()
	for !done() {
		if s.ctx.Err() != nil {
			s.Fatal("gave up waiting until " + what)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// settle waits until the named nodes vote and follow one of them, whose name it returns.
func (s *site) settle(names ...string) (leader string) {
	s.Helper()
	s.await("the nodes agree on a leader", func() bool {
		leader = s.nodes[names[0]].Leader()
		for _, name := range names {
			if n := s.nodes[name]; n.Leader() != leader || !n.Majority() ||
				n.machine.current().state.Members[name].Disk != n.Disk() {
				return false
			}
		}
		return slices.Contains(names, leader)
	})
	return leader
}

func (s *site) claim(name string, expect uint64) {
	s.Helper()
	got, err := s.nodes[name].Claim(s.ctx, "press", expect, name, 1)
	if want := (Ownership{Owner: name, Term: expect + 1, AckReplicas: 1}); err != nil || got != want {
		s.Fatalf("%s's claim gave %+v, %v; want %+v", name, got, err, want)
	}
}

func without(gone string) []string {
	return slices.DeleteFunc([]string{"a", "b", "c"}, func(name string) bool { return name == gone })
}
