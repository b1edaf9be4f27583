package replica

import (
	"flag"
	"fmt"
	"slices"
	"testing"
)

var seeds = flag.Uint64("seeds", 75, "how many worlds each simulation tries")

func TestNoAcknowledgedCommitIsLost(t *testing.T) {
	t.Parallel()
	var terms, commits, snapshots int
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			size := 2 + int(seed%5)
			w := newWorld(t, seed, size, 1+int(seed/5%3), min(int(seed/15%5+1)/2, size-1))
			for range 40 {
				w.run(w.rand.IntN(1200))
				w.injectFault()
			}
			w.converge()
			terms, commits, snapshots = terms+int(w.ackedTerm), commits+w.acked.len(), snapshots+w.snapshots
		})
	}
	if n := int(*seeds); terms < 3*n || commits < 100*n || snapshots < 3*n {
		t.Errorf("only %d terms, %d commits and %d snapshots: the worlds are too calm or too harsh to show much",
			terms, commits, snapshots)
	}
}

// injectFault does one thing to the world, or lets it recover.
func (w *world) injectFault() {
	n := w.nodes[w.rand.IntN(len(w.nodes))]
	if w.rand.IntN(2) == 0 {
		n = w.node(w.decided().promise.Owner)
	}
	switch w.rand.IntN(12) {
	case 0:
		w.loss, w.dup, w.jitter = w.rand.Float64()/3, w.rand.Float64()/4, w.rand.IntN(300)
	case 1:
		sides := w.rand.Uint64()
		w.cut = func(a, b *node) bool { return sides>>a.id&1 != sides>>b.id&1 }
	case 2:
		links := w.rand.Uint64() & w.rand.Uint64()
		w.cut = func(a, b *node) bool { return links>>(8*a.id+b.id)&1 == 1 }
	case 3:
		n.process = nil
		w.after(w.rand.IntN(3000), func() { w.revive(n) })
	case 4:
		if w.maySpare(n) {
			n.process, n.state, n.copy = nil, State{}, nil
			w.after(w.rand.IntN(1000), func() { w.revive(n) })
		}
	case 5:
		if n = w.nodes[w.rand.IntN(len(w.nodes))]; n.process != nil {
			w.claim(n) // for no reason
		}
	case 6:
		if n.process != nil {
			n.Resign()
		}
	case 7:
		w.addOrRemove(n)
	case 8:
		if n.acks > 0 {
			n.acks, n.process = 1+w.rand.IntN(3), nil
			w.start(n)
		}
	default:
		w.cut, w.loss, w.jitter = func(_, _ *node) bool { return false }, 0, 0
	}
}

func (w *world) revive(n *node) {
	if n.process == nil {
		w.start(n)
	}
}

// maySpare keeps to what is promised: one disk is lost at a time, from a mesh that relies on two.
func (w *world) maySpare(n *node) bool {
	members := w.decided().members
	return len(members) > 1 && !slices.ContainsFunc(w.members(), func(m *node) bool {
		settled := len(m.state.Quorums) == 1 && slices.Equal(m.state.Quorums[0].Members, members)
		return !settled || m != n && !m.state.Whole
	})
}

func (w *world) addOrRemove(n *node) {
	last := w.decided()
	members := slices.DeleteFunc(slices.Clone(last.members), func(name string) bool { return name == n.name })
	switch {
	case len(members) == len(last.members):
		members = slices.Sorted(slices.Values(append(members, n.name)))
		n.process, n.state, n.copy = nil, State{}, nil
		defer w.start(n)
	case len(members) < 2 || !w.maySpare(n):
		return
	}
	w.decisions = append(w.decisions, decision{last.promise, members})
}

func TestTwoDistantClustersConverge(t *testing.T) {
	t.Parallel()
	for seed := range *seeds / 10 {
		w := newWorld(t, seed, 8, 1+int(seed%3), 1)
		far := func(a, b *node) bool { return a.id/4 != b.id/4 }
		w.delay = func(a, b *node) int {
			if far(a, b) {
				return 150 + a.id + b.id
			}
			return 1 + (a.id+b.id)%3
		}
		w.loss, w.dup, w.jitter = 0.05, 0.05, 20
		w.run(2000)
		w.cut = far
		before := w.acked.len()
		if w.run(2000); w.acked.len() == before {
			t.Fatalf("seed %d: nothing was acknowledged within the owner's cluster", seed)
		}
		w.converge()
		w.writing, w.nodes[0].process, w.nodes[0].state, w.nodes[0].copy = true, nil, State{}, nil
		w.await("another node has taken over", func() bool { return w.ackedTerm > 1 })
		w.converge()
	}
}

func TestACommitGoesToTheNearestAndIsPassedOn(t *testing.T) {
	w := newWorld(t, 1, 7, 2, 1)
	w.converge()
	owner := w.nodes[0]
	index, _ := owner.Propose([]byte("x"))
	var first []string
	for _, m := range owner.out.Messages {
		first = append(first, m.To)
	}
	if !slices.Equal(first, []string{"1", "2"}) {
		t.Errorf("it went to %v", first)
	}
	clear(w.sent)
	w.settle(owner)
	w.run(tick / 2)
	for _, n := range w.nodes {
		if n.state.Position.Index != index {
			t.Errorf("node %s is at %v", n.name, n.state.Position)
		}
	}
	if w.sent[Fetch] > 0 {
		t.Error("it needed repair")
	}
}

func TestATakeoverWaitsForThoseWhoMayHoldACommit(t *testing.T) {
	w := newWorld(t, 1, 5, 1, 1)
	w.run(2000)
	// Only the owner and its nearest peer have the last commits. The other three are a majority.
	w.cut = func(a, b *node) bool { return (a.id < 2) != (b.id < 2) }
	w.run(2000)
	w.claim(w.nodes[2])
	if w.run(5000); w.ackedTerm != 1 || w.nodes[2].Role() != Candidate {
		t.Fatalf("term %d commits, and the claimant is %v", w.ackedTerm, w.nodes[2].Role())
	}
	w.nodes[0].process, w.cut = nil, func(_, _ *node) bool { return false }
	w.await("another node has taken over", func() bool { return w.ackedTerm > 1 })
}

func TestALostDiskCountsForNothing(t *testing.T) {
	w := newWorld(t, 1, 3, 2, 1)
	w.run(2000)
	w.cut = func(a, b *node) bool { return a.id == 2 || b.id == 2 }
	w.run(500)
	w.nodes[0].process, w.nodes[1].process, w.nodes[1].state, w.nodes[1].copy = nil, nil, State{}, nil
	w.cut = func(_, _ *node) bool { return false }
	w.start(w.nodes[1])
	w.claim(w.nodes[2])
	if w.run(5000); w.ackedTerm != 1 {
		t.Fatal("the pipeline was taken over")
	}
	w.converge()
}

func TestANodeThatAloneCannotHearTheOwnerLeavesItBe(t *testing.T) {
	w := newWorld(t, 1, 3, 2, 1)
	w.run(2000)
	w.cut = func(a, b *node) bool { return a.id+b.id == 2 && a != b }
	w.run(4000)
	acked := w.acked
	if w.run(1000); w.decided().promise.Term != 1 || w.acked == acked || !w.nodes[2].copy.holds(acked) {
		t.Errorf("the term is %d, and the node has %d commits of %d",
			w.decided().promise.Term, w.nodes[2].copy.len(), w.acked.len())
	}
}

func TestLogsAreBounded(t *testing.T) {
	w := newWorld(t, 1, 3, 2, 1)
	w.run(1000)
	w.nodes[2].process, w.snapshots = nil, 0
	w.run(5000)
	if l := w.nodes[0].log; l.size > w.nodes[0].cfg.MaxLog || len(l.entries) == 0 {
		t.Errorf("the log has %d bytes", l.size)
	}
	w.converge()
	if w.run(3 * tick); w.snapshots == 0 || w.nodes[0].log.size > 0 {
		t.Errorf("after %d snapshots the log has %d bytes", w.snapshots, w.nodes[0].log.size)
	}
}

func TestAnEmptyMemberCatchesUpWhileCommitsGoOn(t *testing.T) {
	w := newWorld(t, 1, 3, 2, 1)
	w.run(2000)
	n := w.nodes[2]
	n.process, n.state, n.copy, w.snapshots, w.snapshotTime = nil, State{}, nil, 0, 20_000
	w.start(n)
	before := w.acked.len()
	w.await("it has caught up", func() bool { return n.state.Whole && n.copy.holds(w.acked) })
	if missed := w.acked.len() - before; w.snapshots != 1 || missed*(Entry{}).size() < 3*n.cfg.MaxLog {
		t.Errorf("it took %d snapshots, during %d commits", w.snapshots, missed)
	}
}

func TestANewOwnerWaitsOutTheLease(t *testing.T) {
	w := newWorld(t, 1, 3, 2, 1)
	w.run(2000)
	w.cut = func(a, b *node) bool { return a.id == 0 || b.id == 0 }
	w.claim(w.nodes[1])
	for ; w.leased(w.nodes[0]); w.run(1) {
		if w.nodes[1].Role() == Owner {
			t.Fatal("there are two owners")
		}
	}
	w.await("the other node has taken over", func() bool { return w.ackedTerm == 2 })
}

func TestAnOwnerWhoseDiskHangsGivesWay(t *testing.T) {
	w := newWorld(t, 1, 3, 2, 1)
	w.run(2000)
	w.nodes[0].stall = 1_000_000
	w.await("another node has taken over", func() bool { return w.ackedTerm > 1 })
}
