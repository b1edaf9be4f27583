package membership

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/cluster/mesh/link"
	"github.com/brume-edge/brume/internal/must"
)

func TestOneOfRivalClaimsWins(t *testing.T) {
	s := threeMembers(t)
	for term := range uint64(5) {
		var winners sync.Map
		var claims sync.WaitGroup
		for name, n := range s.members {
			claims.Go(func() {
				got, err := n.Claim(s.ctx, "press", term, name, 1)
				winners.Store(got, true)
				if won := got.Owner == name; won != (err == nil) || !won && !errors.Is(err, ErrConflict) ||
					n.State().Pipelines["press"] != got {
					t.Errorf("%s's claim gave %+v, %v", name, got, err)
				}
			})
		}
		claims.Wait()
		count := 0
		winners.Range(func(_, _ any) bool { count++; return true })
		if count != 1 {
			t.Fatalf("term %d has %d owners", term+1, count)
		}
	}
}

func TestALeaderIsReplacedAndAMinorityDecidesNothing(t *testing.T) {
	s := threeMembers(t)
	leader := s.settle("a", "b", "c")
	s.claim(leader, 0)
	s.stop(leader)
	rest, began := without(leader), time.Now()
	s.claim(rest[0], 1)
	t.Log("a claim went through after", time.Since(began))

	s.stop(rest[0])
	last := s.members[rest[1]]
	s.await("the last node misses the majority", func() bool { return !last.Majority() })
	brief, cancel := context.WithTimeout(s.ctx, timeout)
	defer cancel()
	if _, err := last.Claim(brief, "other", 0, rest[1], 1); !errors.Is(err, ErrNoMajority) {
		t.Fatalf("a lone node's claim gave %v", err)
	}
	s.start(leader, "a", "b", "c")
	s.claim(leader, 2)
}

func TestAWipedMemberFoundsNothingAndReturnsAsANewVoter(t *testing.T) {
	s := threeMembers(t)
	s.claim("a", 0)
	old := s.members["a"].disk.id
	s.wipe("a")
	s.stop("b")
	s.stop("c")

	a := s.start("a", "a", "b", "c")
	s.await("a says whom it waits for", func() bool { return strings.Contains(a.Waiting(), "waiting for b, c") })
	// Were a to vote as its old self, it and b would be a majority that may have forgotten the claim.
	b := s.start("b", "a", "b", "c")
	s.await("a and b are in touch", func() bool { return b.link.Reachable("a") && a.link.Reachable("b") })
	brief, cancel := context.WithTimeout(s.ctx, 2*timeout)
	defer cancel()
	if _, err := b.Sync(brief); !errors.Is(err, ErrNoMajority) || a.raft.CurrentTerm() != 0 {
		t.Fatalf("b's read gave %v, and a is in term %d", err, a.raft.CurrentTerm())
	}

	s.start("c", "a", "b", "c")
	s.settle("a", "b", "c")
	if now := a.State(); now.Members["a"].Disk == old || now.Pipelines["press"].Term != 1 {
		t.Fatalf("a came back to %+v", now)
	}
	s.stop("b")
	s.claim("a", 1)
}

func TestMembersAreAddedAndRemoved(t *testing.T) {
	s := threeMembers(t, "0")
	// The newcomer is the first by name, and its file lists only one member.
	added := s.start("0", "b")
	s.await("the newcomer is told that it is refused",
		func() bool { return strings.Contains(added.Waiting(), "b refuses this node") })
	s.stop("c")
	must.OK(s, s.members["a"].Add(s.ctx, "0", added.address))
	s.settle("0", "a", "b")
	s.claim("0", 0)

	// c was away, and its file does not list the newcomer.
	c := s.start("c", "a", "b")
	leader := s.settle("0", "a", "b", "c")
	s.await("c reaches the newcomer", func() bool { return c.link.Reachable("0") })

	rest := slices.DeleteFunc(c.State().Names(), func(name string) bool { return name == leader })
	must.OK(s, s.members[rest[0]].Remove(s.ctx, leader))
	s.await("the old leader is shut out",
		func() bool { return strings.Contains(s.members[leader].Waiting(), "refuses this node") })
	s.settle(rest...)

	// A restart remembers the members, with no leader to tell it and whatever the file says.
	s.await("the members are on disk", func() bool {
		list, err := s.members[rest[0]].disk.snapshots.List()
		return err == nil && len(list) > 0 && list[0].Index >= s.members[rest[0]].State().Index
	})
	for _, name := range rest {
		s.stop(name)
	}
	again := s.start(rest[0], leader)
	if names := again.State().Names(); !slices.Equal(names, rest) || again.link.Reachable(leader) {
		t.Fatalf("after a restart the members are %v, want %v", names, rest)
	}
}

func TestChangesThatMakeNoSenseAreRefused(t *testing.T) {
	s := threeMembers(t)
	s.stop("c")
	s.settle("a", "b")
	a := s.members["a"]
	s.await("c is missed", func() bool { return !a.link.Reachable("c") && !s.members["b"].link.Reachable("c") })
	_, stranger := a.Claim(s.ctx, "press", 0, "z", 1)
	for want, err := range map[string]error{
		"z is not a member":    stranger,
		`"z" is not a member`:  a.Remove(s.ctx, "z"),
		"cannot remove itself": a.Remove(s.ctx, "a"),
		"too few nodes":        a.Remove(s.ctx, "b"),
		"not a host and port":  a.Add(s.ctx, "d", "nowhere"),
		"not a valid name":     a.Add(s.ctx, "d/1", "127.0.0.1:1"),
	} {
		if _, refused := errors.AsType[InvalidChange](err); !refused || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
	}
	must.OK(s, a.Remove(s.ctx, "c"))
	s.claim("a", 0)
}

func TestAChangeOfMembersWaitsWhileAMajorityIsInReach(t *testing.T) {
	s := threeMembers(t)
	a := s.members["a"]
	// The members answer pings but decide nothing, as during an election.
	for _, n := range s.members {
		n.votersMu.Lock()
	}
	resume := sync.OnceFunc(func() {
		for _, n := range s.members {
			n.votersMu.Unlock()
		}
	})
	defer resume()
	time.AfterFunc((majorityTimeouts+2)*timeout, resume)
	must.OK(s, a.Add(s.ctx, "d", "127.0.0.1:1"))
}

func TestAChangeOfMembersSaysWhyItGaveUp(t *testing.T) {
	s := threeMembers(t)
	a := s.members["a"]
	// The leader takes no calls.
	for _, n := range s.members {
		n.link.Handle(link.Membership, nil)
	}
	s.await("a follower runs out of time with a majority in reach", func() bool {
		brief, cancel := context.WithTimeout(s.ctx, timeout)
		defer cancel()
		follower := s.members[without(a.Leader())[0]]
		return errors.Is(follower.Add(brief, "d", "127.0.0.1:1"), ErrNoLeader)
	})

	s.stop("b")
	s.stop("c")
	if err := a.Add(s.ctx, "e", "127.0.0.1:1"); !errors.Is(err, ErrNoMajority) ||
		errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("a lone node's change gave %v, and should have ended before any deadline", err)
	}
}

func TestFilesThatDisagreeFoundNothing(t *testing.T) {
	s := newSite(t, "a", "b", "c")
	a, b := s.start("a", "c"), s.start("b", "c")
	s.start("c", "a", "b")
	s.await("both say why", func() bool {
		return strings.Contains(a.Waiting(), "c's lists a, b, c") && strings.Contains(b.Waiting(), "c's lists a, b, c")
	})
	if !a.blank() || !b.blank() {
		t.Fatal("a mesh was founded")
	}
}

func TestAStateFolderServesOneMember(t *testing.T) {
	t.Parallel()
	dir, logger := t.TempDir(), raftLogger(nil)
	d, err := openDisk(dir, "a", logger)
	must.OK(t, err)
	if _, err := openDisk(dir, "a", logger); err == nil || !strings.Contains(err.Error(), "another node is running") {
		t.Errorf("opening it twice gave %v", err)
	}
	d.log.Close()
	if _, err := openDisk(dir, "b", logger); err == nil || !strings.Contains(err.Error(), "belongs to the node a") {
		t.Errorf("opening another's gave %v", err)
	}
}

func TestAMemberWithADamagedLogJoinsAgain(t *testing.T) {
	s := threeMembers(t)
	s.claim("a", 0)
	page := os.Getpagesize()
	for _, damage := range []func(file []byte) []byte{
		func(file []byte) []byte { clear(file[:2*page]); return file },
		func(file []byte) []byte { clear(file[2*page:]); return file },
		func(file []byte) []byte { return file[:2*page] },
	} {
		before, path := s.members["c"].disk.id, filepath.Join(s.dir, "c", "raft.db")
		s.stop("c")
		broken := damage(must.Read(t, path))
		must.OK(t, os.WriteFile(path, broken, 0o600))
		c := s.start("c", "a", "b", "c")
		s.settle("a", "b", "c")
		if c.disk.id == before || c.State().Pipelines["press"].Term != 1 {
			t.Fatalf("its disk is %x, was %x, and it knows %+v", c.disk.id, before, c.State())
		}
		must.Equal(t, must.Read(t, filepath.Join(s.dir, "c"+brokenSuffix, "raft.db")), broken)
	}
}

func TestAnIdleMeshWritesNothing(t *testing.T) {
	s := threeMembers(t)
	s.claim("a", 0)
	written := func() map[string]time.Time {
		times := map[string]time.Time{}
		_ = filepath.Walk(s.dir, func(path string, info fs.FileInfo, err error) error {
			if err == nil {
				times[path] = info.ModTime()
			}
			return nil
		})
		return times
	}
	// A busy machine may cause an election, which does write. One quiet stretch is enough.
	s.await("nothing is written for a while", func() bool {
		before := written()
		time.Sleep(2 * timeout)
		_, err := s.members["b"].Sync(s.ctx)
		return err == nil && maps.Equal(before, written())
	})
}

func TestASurvivorCarriesOnAlone(t *testing.T) { survive(threeMembers(t), func() {}) }

func TestAMemberWithALogAndNoSnapshotJoinsNoOtherMesh(t *testing.T) {
	s := threeMembers(t)
	survive(s, func() { s.dropSnapshots("b") })
}

func TestMembersWithALogAndNoSnapshotFindTheirMeshAgain(t *testing.T) {
	s := threeMembers(t)
	s.claim("a", 0)
	for name := range s.members {
		s.stop(name)
		s.dropSnapshots(name)
	}
	for name := range s.members {
		s.start(name, "a", "b", "c")
	}
	s.settle("a", "b", "c")
	s.claim("b", 1)
}

// survive recovers a, and has b come back with its old disk and then without. meanwhile is called while all are down.
func survive(s *site, meanwhile func()) {
	s.claim("b", 0)
	s.await("a has the claim", func() bool { return s.members["a"].fsm.current().state.Pipelines["press"].Term == 1 })
	for name := range s.members {
		s.stop(name)
	}
	meanwhile()
	dropped, err := Recover(filepath.Join(s.dir, "a"), "a", slog.New(slog.DiscardHandler))
	if err != nil || !slices.Equal(dropped, []string{"b", "c"}) {
		s.Fatalf("dropped %v, %v", dropped, err)
	}
	a := s.start("a", "a", "b", "c")
	s.claim("a", 1)

	must.OK(s, a.Add(s.ctx, "b", s.members["b"].address))
	b := s.start("b", "a", "b", "c")
	s.await("b is told that its log is of no use", func() bool {
		if a.State().Members["b"].Disk != 0 {
			s.Fatal("b has joined with the log of another mesh")
		}
		return strings.Contains(b.Waiting(), "a belongs to another mesh")
	})
	s.wipe("b")
	s.start("b", "a", "b", "c")
	s.claim("b", 2)
}

// After a recovery the rest of the old mesh may come back, still a majority, and still counting the survivor's disk.
func TestTheOldMeshDoesNotLeadASurvivor(t *testing.T) {
	s := threeMembers(t)
	s.claim("a", 0)
	s.await("a has the claim", func() bool { return s.members["a"].fsm.current().state.Pipelines["press"].Term == 1 })
	for name := range s.members {
		s.stop(name)
	}
	must.Get(Recover(filepath.Join(s.dir, "a"), "a", slog.New(slog.DiscardHandler)))(t)
	a := s.start("a", "a", "b", "c")
	for _, name := range []string{"b", "c"} {
		must.OK(t, a.Add(s.ctx, name, s.members[name].address))
	}
	term, before := a.raft.CurrentTerm(), a.fsm.current().state

	s.start("b", "a", "b", "c")
	s.start("c", "a", "b", "c")
	for last := range uint64(8) {
		s.claim("b", last+1)
	}
	time.Sleep(3 * timeout)
	now := a.fsm.current().state
	if a.Leader() != "a" || a.raft.CurrentTerm() != term || !reflect.DeepEqual(now, before) {
		t.Fatalf("a went from term %d to %d, follows %q, and its state went from\n%+v to\n%+v",
			term, a.raft.CurrentTerm(), a.Leader(), before, now)
	}
	s.claim("a", 1)
}
