// Package membership decides, by Raft, who belongs to a mesh and who owns each pipeline. Nothing else goes through it.
//
// Raft knows a node by its name and by a random number that lives on its disk. One that comes back with an
// empty disk is therefore a new voter, which can't vote twice or forget an entry: the leader puts it in the
// place of the old one. A mesh is founded only when every node in the file has answered that it has no history.
package membership

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/brume-edge/brume/host/internal/cluster/mesh/link"
)

// Options say where a council keeps its log and whom it starts with.
type Options struct {
	// Link's members are set by the council from now on. The caller closes it, after the council.
	Link *link.Link
	// Dir is a folder for the council alone.
	Dir string
	// Address and Peers come from the node's file. They stand in for the members until those are known.
	Address string
	Peers   map[string]string
	// Timeout is the link's. A dead leader is replaced in about that time.
	Timeout time.Duration
	Log     *slog.Logger
}

// A Membership is one node's part in the decisions. It is safe for concurrent use.
type Membership struct {
	opts    Options
	name    string
	disk    *disk
	machine *machine
	raft    *raft.Raft
	// loggedMesh is the mesh that the log belonged to at the start, or 0. It counts until there is a state.
	loggedMesh uint64
	// started is closed once raft is set.
	started chan struct{}
	life    context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	// voters is held by the leader while it changes who is a member or who votes.
	voters sync.Mutex
	// ready is the term in which this node, as leader, has applied all that came before.
	ready atomic.Uint64
	// untidy is set while the voters may differ from the members.
	untidy atomic.Bool

	mu sync.Mutex
	// state is the newest that this node has heard of, from its own log or from a peer.
	state   State
	changed chan struct{}
	// waiting says why the node has not joined yet.
	waiting string
}

// Open starts a node's part and returns at once. The node founds, joins or rejoins its mesh in the background.
func Open(o Options) (*Membership, error) {
	c := &Membership{opts: o, name: o.Link.Name(), changed: make(chan struct{}), started: make(chan struct{})}
	c.machine = &machine{publish: c.learn, log: o.Log}
	var err error
	if c.disk, err = openDisk(o.Dir, c.name, quiet(o.Log)); err != nil {
		return nil, err
	}
	c.loggedMesh = c.disk.loggedMesh()
	c.life, c.stop = context.WithCancel(context.Background())
	transport := c.newTransport()
	if c.raft, err = raft.NewRaft(c.settings(), c.machine, c.disk.log, c.disk.log,
		c.disk.snapshots, transport); err != nil {
		c.stop()
		transport.Close()
		c.disk.log.Close()
		return nil, damaged(o.Dir, err)
	}
	close(c.started)
	c.mu.Lock()
	if c.state.Index == 0 {
		o.Link.SetMembers(o.Peers)
	}
	c.mu.Unlock()
	o.Link.Handle(link.Council, c.answer)
	c.running.Go(c.watchLeader)
	c.running.Go(c.join)
	c.running.Go(c.keepHouse)
	return c, nil
}

func (c *Membership) settings() *raft.Config {
	s := raft.DefaultConfig()
	s.LocalID, s.Logger = seat(c.name, c.disk.id), quiet(c.opts.Log)
	// A follower misses its leader after one to three of these.
	beat := c.opts.Timeout * 3 / 10
	s.HeartbeatTimeout, s.ElectionTimeout, s.LeaderLeaseTimeout = beat, beat, beat
	s.CommitTimeout = beat / 3
	s.SnapshotThreshold, s.TrailingLogs = 256, 256
	s.ShutdownOnRemove, s.NoLegacyTelemetry = false, true
	return s
}

// Close stops the node's part, and leaves it a member.
func (c *Membership) Close() error {
	c.stop()
	_ = c.raft.Shutdown().Error() // It is always nil.
	c.running.Wait()
	return c.disk.log.Close()
}

// State returns the newest decisions that this node has heard of. It only moves forward, and
// holds every change that was made through this node. After a restart, or without a
// majority, it may be out of date: Sync returns the present one, and Claim is safe regardless.
func (c *Membership) State() State {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state
}

// Changed returns a channel that is closed when State or Leader next changes. Call it before them, so as to miss
// nothing.
func (c *Membership) Changed() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.changed
}

// Disk returns the number of this node's disk. See Member.
func (c *Membership) Disk() uint64 { return c.disk.id }

// Joined reports whether the mesh, as far as this node knows, counts it as a member with its present disk.
func (c *Membership) Joined() bool { return c.State().Members[c.name].Disk == c.disk.id }

// Leader returns the name of Raft's leader, or "" if this node knows of none.
func (c *Membership) Leader() string {
	_, id := c.raft.LeaderWithID()
	name, _ := unseat(id)
	return name
}

// Majority reports whether more than half of the members that have joined are in
// this node's reach, counting itself. It follows the link, and so changes with the link's Changed too.
func (c *Membership) Majority() bool { return c.Joined() && c.majorityOf(c.State().Members) }

func (c *Membership) majorityOf(members map[string]Member) bool {
	var voters, here int
	for name, m := range members {
		if m.Disk == 0 {
			continue
		}
		if voters++; name == c.name || c.opts.Link.Reachable(name) {
			here++
		}
	}
	return 2*here > voters
}

// learn takes in a state that a majority has agreed on, if it is news.
func (c *Membership) learn(s State) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.Index <= c.state.Index || c.foreign(s) {
		return
	}
	if !maps.Equal(s.Members, c.state.Members) {
		addresses := map[string]string{}
		for name, m := range s.Members {
			addresses[name] = m.Address
		}
		c.opts.Link.SetMembers(addresses)
	}
	c.state = s
	c.announce()
}

// foreign reports whether s belongs to another mesh than this node's disk does. It needs c.mu.
func (c *Membership) foreign(s State) bool {
	if c.state.Index > 0 {
		return s.mesh != c.state.mesh
	}
	// A node that stopped before its first snapshot starts with a log and no state. The founding entry in that log
	// may have been replaced by a later leader's, and then the mesh lists this disk.
	return c.loggedMesh != 0 && s.mesh != c.loggedMesh && s.Members[c.name].Disk != c.disk.id
}

// announce needs c.mu.
func (c *Membership) announce() {
	close(c.changed)
	c.changed = make(chan struct{})
}

func (c *Membership) watchLeader() {
	// With room for one, an observation is dropped only when another is waiting to be announced.
	seen := make(chan raft.Observation, 1)
	c.raft.RegisterObserver(raft.NewObserver(seen, false, func(o *raft.Observation) bool {
		_, ok := o.Data.(raft.LeaderObservation)
		return ok
	}))
	for c.life.Err() == nil {
		c.mu.Lock()
		c.announce()
		c.mu.Unlock()
		select {
		case <-seen:
		case <-c.life.Done():
		}
	}
}
