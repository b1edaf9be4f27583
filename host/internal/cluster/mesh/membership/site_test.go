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
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

const timeout = time.Second

// A site is real memberships on real links. Each member keeps its port while it is down.
type site struct {
	*testing.T
	ctx     context.Context
	dir     string
	members map[string]*member
}

type member struct {
	*Membership
	link    *link.Link
	address string
}

func newSite(t *testing.T, names ...string) *site {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	t.Cleanup(cancel)
	s := &site{T: t, ctx: ctx, dir: t.TempDir(), members: map[string]*member{}}
	_, err := certs.Make(s.dir, names...)
	must.OK(s, err)
	for _, name := range names {
		address, err := rig.FreeAddr()
		must.OK(s, err)
		s.members[name] = &member{address: address}
		t.Cleanup(func() { s.stop(name) })
	}
	return s
}

// threeMembers returns a mesh of a, b and c. It has certificates for the spare names too.
func threeMembers(t *testing.T, spare ...string) *site {
	s := newSite(t, append(spare, "a", "b", "c")...)
	for _, name := range []string{"a", "b", "c"} {
		s.start(name, "a", "b", "c")
	}
	s.settle("a", "b", "c")
	return s
}

func (s *site) start(name string, listed ...string) *member {
	s.Helper()
	n, peers := s.members[name], map[string]string{}
	for _, peer := range listed {
		if peer != name {
			peers[peer] = s.members[peer].address
		}
	}
	id, err := certs.Load(s.dir, name)
	must.OK(s, err)
	log := slog.New(slog.NewTextHandler(s.Output(), nil)).With("node", name)
	n.link, err = link.Listen(link.Options{
		Identity: id, Listen: n.address, Addresses: peers, Timeout: timeout, Log: log,
	})
	must.OK(s, err)
	n.Membership, err = Open(Options{
		Link: n.link, Dir: filepath.Join(s.dir, name), Address: n.address, Peers: peers, Timeout: timeout, Log: log,
	})
	must.OK(s, err)
	return n
}

func (s *site) stop(name string) {
	if n := s.members[name]; n.Membership != nil {
		must.OK(s, n.Close())
		n.link.Close()
		n.Membership = nil
	}
}

func (s *site) wipe(name string) {
	s.stop(name)
	must.OK(s, os.RemoveAll(filepath.Join(s.dir, name)))
}

// dropSnapshots leaves a stopped member's disk as if it had lost power before its first snapshot.
func (s *site) dropSnapshots(name string) {
	must.OK(s, os.RemoveAll(filepath.Join(s.dir, name, "snapshots")))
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

// settle waits until the named members vote and follow one of them, whose name it returns.
func (s *site) settle(names ...string) (leader string) {
	s.Helper()
	s.await("the nodes agree on a leader", func() bool {
		leader = s.members[names[0]].Leader()
		for _, name := range names {
			if n := s.members[name]; n.Leader() != leader || !n.Majority() ||
				n.fsm.current().state.Members[name].Disk != n.disk.id {
				return false
			}
		}
		return slices.Contains(names, leader)
	})
	return leader
}

func (s *site) claim(name string, expect uint64) {
	s.Helper()
	got, err := s.members[name].Claim(s.ctx, "press", expect, name, 1)
	if want := (Ownership{Owner: name, Term: expect + 1, AckReplicas: 1}); err != nil || got != want {
		s.Fatalf("%s's claim gave %+v, %v; want %+v", name, got, err, want)
	}
}

func without(gone string) []string {
	return slices.DeleteFunc([]string{"a", "b", "c"}, func(name string) bool { return name == gone })
}
