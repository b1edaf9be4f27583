// Package membership decides, by Raft, who belongs to a mesh and who owns each pipeline. Nothing else goes through it.
//
// Raft knows a member by its name and by a random number that lives on its disk. One that comes back with an empty disk
// is therefore a new voter, which can't vote twice or forget an entry: the leader puts it in the place of the old one.
// A mesh is bootstrapped only when every member in the file has answered that it has no history.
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

// Options say where a member keeps Raft's log, and which peers it starts with.
type Options struct {
	// Link is told who the members are from now on. The caller closes it, after the Membership.
	Link *link.Link
	// Dir is a folder that nothing else uses.
	Dir string
	// Address and Peers come from the member's file. They stand in for the members until those are known.
	Address string
	Peers   map[string]string
	// Timeout is the link's. A dead leader is replaced in about that time.
	Timeout time.Duration
	Log     *slog.Logger
}

// A Membership is one member's Raft server. It is safe for concurrent use.
type Membership struct {
	opts Options
	name string
	disk *disk
	fsm  *fsm
	raft *raft.Raft
	// loggedMesh is the ID of the mesh that the log belonged to at the start, or 0. It is used until there is a state.
	loggedMesh uint64
	// started is closed once raft is set.
	started chan struct{}
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	// votersMu is held by the leader while it changes who is a member or who votes.
	votersMu sync.Mutex
	// readyTerm is the term in which this member, as leader, has applied all earlier entries.
	readyTerm atomic.Uint64
	// votersStale is set while Raft's voters may differ from the members.
	votersStale atomic.Bool

	mu sync.Mutex
	// state is the newest that this member has heard of, from its own log or from a peer.
	state   State
	changed chan struct{}
	// waiting says why the member has not joined yet.
	waiting string
}

// Open returns at once. The member bootstraps, joins or rejoins its mesh in the background.
func Open(o Options) (*Membership, error) {
	ms := &Membership{opts: o, name: o.Link.Name(), changed: make(chan struct{}), started: make(chan struct{})}
	ms.fsm = &fsm{publish: ms.learn, log: o.Log}
	var err error
	if ms.disk, err = openOrReplaceDisk(o, ms.name); err != nil {
		return nil, err
	}
	ms.loggedMesh = ms.disk.loggedMesh()
	ms.ctx, ms.stop = context.WithCancel(context.Background())
	transport := ms.newTransport()
	ms.raft, err = raft.NewRaft(ms.settings(), ms.fsm, ms.disk.log, ms.disk.log, ms.disk.snapshots, transport)
	if err != nil {
		ms.stop()
		transport.Close()
		ms.disk.log.Close()
		return nil, damaged(o.Dir, err)
	}
	close(ms.started)
	ms.mu.Lock()
	if ms.state.Index == 0 {
		o.Link.SetMembers(o.Peers)
	}
	ms.mu.Unlock()
	o.Link.Handle(link.Membership, ms.answer)
	ms.running.Go(ms.watchLeader)
	ms.running.Go(ms.join)
	ms.running.Go(ms.maintain)
	return ms, nil
}

func (ms *Membership) settings() *raft.Config {
	s := raft.DefaultConfig()
	s.LocalID, s.Logger = serverID(ms.name, ms.disk.id), raftLogger(ms.opts.Log)
	// A follower misses its leader after one to three of these.
	beat := ms.opts.Timeout * 3 / 10
	s.HeartbeatTimeout, s.ElectionTimeout, s.LeaderLeaseTimeout = beat, beat, beat
	s.CommitTimeout = beat / 3
	s.SnapshotThreshold, s.TrailingLogs = 256, 256
	s.ShutdownOnRemove, s.NoLegacyTelemetry = false, true
	return s
}

// Close stops Raft, without giving up membership.
func (ms *Membership) Close() error {
	ms.stop()
	_ = ms.raft.Shutdown().Error() // It is always nil.
	ms.running.Wait()
	return ms.disk.log.Close()
}

// State returns the newest decisions that this member has heard of. It only moves forward, and
// holds every change that was made through this member. After a restart, or without a
// majority, it may be out of date: Sync returns the present one, and Claim is safe regardless.
func (ms *Membership) State() State {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	return ms.state
}

// Changed returns a channel that is closed when State or Leader next changes. Call it first, to miss no change.
func (ms *Membership) Changed() <-chan struct{} {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	return ms.changed
}

// Joined reports whether the newest known state lists this member with its present disk.
func (ms *Membership) Joined() bool { return ms.State().Members[ms.name].Disk == ms.disk.id }

// Leader returns the name of Raft's leader, or "" if this member knows of none.
func (ms *Membership) Leader() string {
	_, id := ms.raft.LeaderWithID()
	name, _ := parseServerID(id)
	return name
}

// Majority reports whether more than half of the joined members are in reach, this one included. The link's Changed
// tells when that may have changed.
func (ms *Membership) Majority() bool { return ms.Joined() && ms.majorityOf(ms.State().Members) }

func (ms *Membership) majorityOf(members map[string]Member) bool {
	var voters, here int
	for name, m := range members {
		if m.Disk == 0 {
			continue
		}
		if voters++; name == ms.name || ms.opts.Link.Reachable(name) {
			here++
		}
	}
	return 2*here > voters
}

// learn adopts a state that a majority has agreed on, if it is newer and of this mesh.
func (ms *Membership) learn(s State) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if s.Index <= ms.state.Index || ms.otherMesh(s) {
		return
	}
	if !maps.Equal(s.Members, ms.state.Members) {
		addresses := map[string]string{}
		for name, m := range s.Members {
			addresses[name] = m.Address
		}
		ms.opts.Link.SetMembers(addresses)
	}
	ms.state = s
	ms.notifyChanged()
}

// otherMesh reports whether s belongs to another mesh than this member's disk does. It needs the lock.
func (ms *Membership) otherMesh(s State) bool {
	if ms.state.Index > 0 {
		return s.mesh != ms.state.mesh
	}
	// A member that stopped before its first snapshot starts with a log and no state. The bootstrap entry in that log
	// may have been replaced by a later leader's, and then the mesh lists this disk.
	return ms.loggedMesh != 0 && s.mesh != ms.loggedMesh && s.Members[ms.name].Disk != ms.disk.id
}

// notifyChanged needs the lock.
func (ms *Membership) notifyChanged() {
	close(ms.changed)
	ms.changed = make(chan struct{})
}

func (ms *Membership) watchLeader() {
	// With room for one, an observation is dropped only when another is waiting to be announced.
	seen := make(chan raft.Observation, 1)
	ms.raft.RegisterObserver(raft.NewObserver(seen, false, func(o *raft.Observation) bool {
		_, ok := o.Data.(raft.LeaderObservation)
		return ok
	}))
	for ms.ctx.Err() == nil {
		ms.mu.Lock()
		ms.notifyChanged()
		ms.mu.Unlock()
		select {
		case <-seen:
		case <-ms.ctx.Done():
		}
	}
}
