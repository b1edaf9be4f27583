package replica

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

// Times in a world are milliseconds.
const (
	tick     = 100
	lease    = 6
	patience = 8
)

// A world is a seeded mesh: members with disks, a network, and a membership that gives out terms.
type world struct {
	t      *testing.T
	rand   *rand.Rand
	now    int
	events events
	nodes  []*node
	fanout int

	delay     func(a, b *node) int
	cut       func(from, to *node) bool
	loss, dup float64
	jitter    int
	writing   bool
	// snapshotTime is added to each snapshot's journey.
	snapshotTime int

	// decisions is the membership's log. Each member knows a part of it.
	decisions []decision
	// acked is the last acknowledged commit, and commits counts those proposed.
	acked              *history
	ackedTerm          uint64
	commits, snapshots int
	sent               map[Kind]int
}

type decision struct {
	promise Promise
	members []string
}

// A history is a commit with all before it, and so the contents of a copy.
type history struct {
	prev   *history
	data   string
	length int
}

func (h *history) len() int {
	if h == nil {
		return 0
	}
	return h.length
}

func (h *history) with(data []byte) *history {
	if len(data) == 0 {
		return h
	}
	return &history{h, string(data), h.len() + 1}
}

func (h *history) holds(part *history) bool {
	for h.len() > part.len() {
		h = h.prev
	}
	for ; h != part; h, part = h.prev, part.prev {
		if h.len() != part.len() || h.data != part.data {
			return false
		}
	}
	return true
}

type node struct {
	id   int
	name string
	acks int
	// stall is added to each write.
	stall int
	// state and copy are on its disk.
	state State
	copy  *history

	*process // nil while it is down
}

type process struct {
	*Replica
	claiming, fetching bool
	snapshot           *history
	// spools holds, for each peer that is catching up from here, the entries stored since its snapshot.
	spools  map[*node][]Entry
	waiting uint64
	ticks   []int
}

type event struct {
	at, order int
	do        func()
}

type events struct {
	queue []event
	count int
}

func (e *events) Len() int      { return len(e.queue) }
func (e *events) Swap(i, j int) { e.queue[i], e.queue[j] = e.queue[j], e.queue[i] }
func (e *events) Push(x any)    { e.queue = append(e.queue, x.(event)) }
func (e *events) Less(i, j int) bool {
	a, b := e.queue[i], e.queue[j]
	return a.at < b.at || a.at == b.at && a.order < b.order
}

func (e *events) Pop() any {
	last := e.queue[len(e.queue)-1]
	e.queue = e.queue[:len(e.queue)-1]
	return last
}

// newWorld starts a mesh whose first member has the first term.
func newWorld(t *testing.T, seed uint64, size, fanout, acks int) *world {
	w := &world{
		t: t, rand: rand.New(rand.NewPCG(seed, 0)), fanout: fanout, writing: true, sent: map[Kind]int{},
		delay: func(a, b *node) int { return 1 + max(a.id-b.id, b.id-a.id) },
		cut:   func(_, _ *node) bool { return false },
	}
	var members []string
	for i := range size {
		w.nodes = append(w.nodes, &node{id: i, name: strconv.Itoa(i), acks: acks})
		members = append(members, strconv.Itoa(i))
	}
	w.decisions = []decision{{Promise{1, "0"}, members}}
	for _, n := range w.nodes {
		w.start(n)
	}
	w.nodes[0].lastLed = 0
	w.nodes[0].Lead(1)
	return w
}

func (w *world) after(delay int, do func()) {
	w.events.count++
	heap.Push(&w.events, event{w.now + delay, w.events.count, do})
}

// on runs do after a delay, unless the member's process has ended by then.
func (w *world) on(n *node, delay int, do func()) {
	p := n.process
	w.after(delay, func() {
		if n.process == p {
			do()
			w.settle(n)
		}
	})
}

func (w *world) run(duration int) {
	end := w.now + duration
	for w.events.Len() > 0 && w.events.queue[0].at <= end {
		e := heap.Pop(&w.events).(event)
		w.now = e.at
		e.do()
	}
	w.now = end
}

func (w *world) node(name string) *node {
	id, _ := strconv.Atoi(name)
	return w.nodes[id]
}

func (w *world) decided() decision { return w.decisions[len(w.decisions)-1] }

func (w *world) members() (members []*node) {
	for _, name := range w.decided().members {
		members = append(members, w.node(name))
	}
	return members
}

func (w *world) reaches(from, to *node) bool {
	return to.process != nil && !w.cut(from, to) && !w.cut(to, from)
}

func (w *world) inMajority(n *node) bool {
	members := w.members()
	return len(members) < 2*len(slices.DeleteFunc(w.members(), func(m *node) bool {
		return m != n && !w.reaches(n, m)
	}))
}

func (w *world) start(n *node) {
	cfg := Config{
		Name: n.name, Boot: w.rand.Uint64(), Fanout: w.fanout, Acks: n.acks, Lease: lease, OwnerTimeout: patience,
		DiskTimeout: 2 * patience, MaxLog: 3000, MaxMessage: 600,
	}
	n.process = &process{Replica: New(cfg, n.state), ticks: []int{w.now}, spools: map[*node][]Entry{}}
	w.learn(n)
	var again func()
	again = func() {
		w.tick(n)
		w.on(n, tick, again)
	}
	w.on(n, w.rand.IntN(tick), again)
}

func (w *world) learn(n *node) {
	n.Observe(w.decided().promise)
	n.SetMembers(w.decided().members)
}

func (w *world) tick(n *node) {
	if w.inMajority(n) && w.rand.IntN(2) == 0 {
		w.learn(n)
		n.Confirm(w.decided().promise)
	}
	peers := slices.DeleteFunc(slices.Clone(w.nodes), func(p *node) bool { return p == n || !w.reaches(n, p) })
	slices.SortStableFunc(peers, func(a, b *node) int { return w.delay(n, a) - w.delay(n, b) })
	var names []string
	for _, p := range peers {
		names = append(names, p.name)
	}
	n.SetNearest(names)
	n.ticks = append(n.ticks, w.now)
	if n.Tick(); n.ShouldClaim() {
		w.claim(n)
	}
}

// claim is the membership's compare-and-set, whose answer may be late or lost.
func (w *world) claim(n *node) {
	last := w.decided()
	if n.claiming || !w.inMajority(n) || n.Promise() != last.promise || !slices.Contains(last.members, n.name) {
		return
	}
	term := last.promise.Term + 1
	w.decisions, n.claiming = append(w.decisions, decision{Promise{term, n.name}, last.members}), true
	w.on(n, w.rand.IntN(20+w.jitter), func() {
		if n.claiming = false; w.rand.Float64() >= w.loss {
			w.learn(n)
			n.Lead(term)
		}
	})
}

// settle does what a member's Replica asks for, and checks what it claims.
func (w *world) settle(n *node) {
	w.check(n)
	if write, ok := n.NextWrite(); ok {
		contents := n.copy
		if write.Snapshot {
			contents = n.snapshot
		}
		for _, e := range write.Entries {
			contents = contents.with(e.Data)
		}
		w.on(n, 1+n.stall+w.rand.IntN(5+w.jitter/4), func() {
			if write.State.Position.Before(n.state.Position) {
				w.t.Fatalf("node %s went back from %v to %v", n.name, n.state.Position, write.State.Position)
			}
			n.state, n.copy = write.State, contents
			for peer, spool := range n.spools {
				n.spools[peer] = append(spool, write.Entries...)
			}
			// The process hears of it a moment later, and may not live to.
			w.on(n, 1, n.Stored)
		})
	}
	out := n.Take()
	for _, m := range out.Messages {
		w.send(n, m)
	}
	if out.Snapshot != "" && !n.fetching {
		w.fetchSnapshot(n, w.node(out.Snapshot))
	}
}

func (w *world) send(from *node, m Message) {
	to, encoded := w.node(m.To), m.Append(nil)
	w.sent[m.Kind]++
	for again := !w.cut(from, to) && w.rand.Float64() >= w.loss; again; again = w.rand.Float64() < w.dup {
		w.after(w.delay(from, to)+w.rand.IntN(1+w.jitter), func() {
			got, err := DecodeMessage(encoded)
			if err != nil {
				w.t.Fatalf("%+v: %v", m, err)
			}
			if got.From = from.name; to.process != nil {
				to.Step(got)
				w.settle(to)
			}
		})
	}
}

func (w *world) fetchSnapshot(n, source *node) {
	state, contents, whole := source.state, source.copy, w.reaches(n, source)
	if n.fetching = true; whole {
		source.spools[n] = nil
	}
	w.on(n, 2*w.delay(n, source)+w.rand.IntN(20+w.jitter)+w.snapshotTime, func() {
		if n.fetching = whole && n.Restore(state); n.fetching {
			n.snapshot = contents
			w.snapshots++
			w.drainSpool(n, source)
		}
	})
}

func (w *world) drainSpool(n, source *node) {
	for n.fetching && n.HasRoom() {
		if n.fetching = w.reaches(n, source) && len(source.spools[n]) > 0 && n.Extend(source.spools[n][0]); n.fetching {
			source.spools[n] = source.spools[n][1:]
		} else if source.process != nil {
			delete(source.spools, n)
		}
	}
	if n.fetching {
		w.on(n, 1, func() { w.drainSpool(n, source) })
	}
}

// leased reports whether a member would now acknowledge an input without a commit.
func (w *world) leased(n *node) bool {
	return n.process != nil && n.Acked() > 0 && n.Lease() > 0 && w.now < n.ticks[n.Lease()]+(lease-1)*tick
}

// check plays the pipeline: it commits, one at a time, and takes note of what is acknowledged.
func (w *world) check(n *node) {
	if n.Role() != Owner {
		n.waiting = 0
		return
	}
	if n.Acked() == 0 || n.Acked() < n.waiting {
		return
	}
	if n.waiting != 0 && n.Acked() >= n.state.Position.Index || n.waiting == 0 && n.Acked() == n.Status().Head.Index {
		w.acknowledged(n)
		n.waiting = 0
	}
	if w.writing && n.waiting == 0 && w.leased(n) && w.rand.IntN(3) == 0 {
		w.commits++
		n.waiting, _ = n.Propose(fmt.Appendf(nil, "%*d", 1+w.rand.IntN(100)/99*600, w.commits))
	}
}

func (w *world) acknowledged(n *node) {
	term := n.Promise().Term
	switch lossless := !slices.ContainsFunc(w.nodes, func(n *node) bool { return n.acks == 0 }); {
	case term < w.ackedTerm:
		// An acknowledgement may be late, but the new owner has its commit.
		if lossless && !w.acked.holds(n.copy) {
			w.t.Fatalf("at %d ms node %s acknowledged a commit of term %d that term %d lacks",
				w.now, n.name, term, w.ackedTerm)
		}
		if w.leased(n) {
			w.t.Fatalf("at %d ms node %s has a lease in term %d, while term %d commits",
				w.now, n.name, term, w.ackedTerm)
		}
	case lossless && !n.copy.holds(w.acked):
		w.t.Fatalf("at %d ms node %s, in term %d, has lost an acknowledged commit of term %d",
			w.now, n.name, term, w.ackedTerm)
	default:
		w.acked, w.ackedTerm = n.copy, term
	}
}

// converge mends everything, and requires that commits go on and reach every member.
func (w *world) converge() {
	w.t.Helper()
	w.cut, w.loss, w.dup, w.jitter = func(_, _ *node) bool { return false }, 0, 0, 0
	for _, n := range w.nodes {
		if n.process == nil {
			w.start(n)
		}
	}
	before := w.commits
	w.await("commits go on", func() bool { return w.commits > before+3 })
	w.writing = false
	w.await("all copies are alike", func() bool {
		return !slices.ContainsFunc(w.members(), func(n *node) bool {
			return !n.state.Whole || n.state.Position.Term != w.decided().promise.Term || !n.copy.holds(w.acked) ||
				!w.acked.holds(n.copy)
		})
	})
}

func (w *world) await(what string, done func() bool) {
	w.t.Helper()
	for limit := w.now + 30_000; !done(); w.run(tick / 2) {
		if w.now > limit {
			for _, n := range w.nodes {
				if w.t.Logf("%s: %+v", n.name, n.state); n.process != nil {
					w.t.Logf("   %+v", n.Status())
				}
			}
			w.t.Fatalf("waited in vain until %s; the council has %v", what, w.decided())
		}
	}
}
