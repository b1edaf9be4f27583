// Package replica decides how one pipeline's commits spread through a mesh, and when
// another member may take the pipeline over. It is a deterministic state machine with no
// clock, disk or network: its caller feeds it messages and ticks, sends what Take
// returns, and stores what NextWrite returns.
//
// Terms come from outside, each to one member. A copy is whole if it has all that it ever acknowledged, which a new or
// wiped disk has not. Three rules then keep every acknowledged commit:
//
//   - A commit is acknowledged once its owner and Acks peers have stored it, none of
//     them knowing of a later term.
//   - A new owner starts from a copy at least as new as those of so many whole
//     members that one of them is among those peers.
//   - A copy only ever moves to a later Position.
package replica

import "slices"

// Config sets up a Replica. Times are in ticks.
type Config struct {
	Name string
	// Boot must differ each time that the member starts, and not be zero.
	Boot uint64
	// Fanout is to how many of its nearest peers a member passes a commit.
	Fanout int
	// Acks is how many peers must store a commit while this member is the owner.
	Acks int
	// Lease is how long after an owner's heartbeat a member withholds its promise from the next.
	Lease uint64
	// OwnerTimeout is how long an owner may be silent before it is taken for dead.
	OwnerTimeout uint64
	// DiskTimeout, unless it is zero, is how long a Write may take before the member leaves the pipeline to others.
	DiskTimeout uint64
	// MaxLog bounds the bytes of the entries that are kept for peers. It also bounds, each
	// on their own, those that came too early and those that wait for the disk.
	MaxLog int
	// MaxMessage bounds the bytes of a message's entries. A larger entry travels by Logged, or in a snapshot.
	MaxMessage int
}

// A Replica is one member's part in one pipeline. It is not safe for concurrent use.
type Replica struct {
	cfg Config
	now uint64

	// state is what the disk will hold once all is written, and stored what it holds now.
	state, stored State
	disk          disk
	log           log
	outOfOrder    outOfOrder
	out           Output

	members []string
	nearest []string
	peers   map[string]peer

	role Role
	// lastLed is the last term that this member may have led. It leads none twice.
	lastLed    uint64
	eligible   bool
	ownerState ownerState
	follower   follower
	repair     repair
	// confirmed says that state.Promise is at least what was promised before the disk was lost.
	confirmed bool
}

// A peer is the last Report from another member.
type peer struct {
	Status
	promise Promise
	heard   uint64
}

// Output is what the caller has to do on the network.
type Output struct {
	Messages []Message
	// Snapshot names a peer to get a snapshot from for Restore, unless one is on its way.
	Snapshot string
}

// New starts a follower from what is on its disk.
func New(cfg Config, stored State) *Replica {
	r := &Replica{
		cfg: cfg, state: stored, stored: stored, lastLed: stored.Promise.Term, eligible: true, peers: map[string]peer{},
	}
	r.follower.lease.until = cfg.Lease // It may have granted a lease just before it stopped.
	return r
}

// SetMembers gives the mesh's members, this one included.
func (r *Replica) SetMembers(members []string) {
	r.members = slices.Sorted(slices.Values(members))
	for name := range r.peers {
		if !r.isMember(name) {
			delete(r.peers, name)
		}
	}
	if !r.isMember(r.cfg.Name) {
		r.Resign()
	}
	r.advance()
}

func (r *Replica) isMember(name string) bool { return slices.Contains(r.members, name) }

// SetNearest gives the reachable peers in order of round trip. It keeps the slice.
func (r *Replica) SetNearest(peers []string) { r.nearest = peers }

// Tick says that one more interval has passed.
func (r *Replica) Tick() {
	r.now++
	if r.follower.vacant++; !r.vacant() {
		r.follower.vacant = 0
	}
	r.resignIfDiskHangs()
	r.outOfOrder.dropBefore(r.state.Position)
	r.advance()
	r.fetchMissing()
	r.trim()
	r.broadcast()
}

// Step takes in a message. It keeps the message's slices.
func (r *Replica) Step(m Message) {
	if m.From == r.cfg.Name || !r.isMember(m.From) {
		return
	}
	r.Observe(m.Promise)
	switch {
	case m.Kind == Report:
		r.onReport(m)
	case m.Promise != r.state.Promise:
		// Its sender will learn of the new term from the next Report.
	case m.Kind == Fetch:
		r.onFetch(m)
	case r.role == Owner:
	case m.Kind == Cascade:
		for _, e := range m.Entries {
			r.onCascade(e, m.Reached)
		}
	case m.Kind == Repair:
		r.onRepair(m)
	case m.Kind == Offer && m.After == r.state.Position:
		r.out.Snapshot = m.From
	}
	r.advance()
}

// advance takes over, acknowledges or becomes whole, if the last input has made that possible.
func (r *Replica) advance() {
	if r.role == Candidate {
		r.takeOver()
	}
	if r.role == Owner {
		r.acknowledge()
	}
	r.becomeWhole()
}

// Take returns what there is to do since the last call.
func (r *Replica) Take() Output {
	out := r.out
	r.out = Output{}
	return out
}

func (r *Replica) send(to string, m Message) {
	m.From, m.To, m.Promise = r.cfg.Name, to, r.state.Promise
	r.out.Messages = append(r.out.Messages, m)
}

func (r *Replica) broadcast() {
	for _, member := range r.members {
		r.report(member)
	}
}

func (r *Replica) report(to string) {
	if to == r.cfg.Name || !r.isMember(to) {
		return
	}
	status := r.Status()
	status.YourBoot = r.peers[to].Boot
	r.send(to, Message{Kind: Report, Status: status})
}

// Status returns what the member tells its peers.
func (r *Replica) Status() Status {
	s := Status{
		Role: r.role, Oldest: r.log.oldest(r.state.Position), Stored: r.stored.Position, Head: r.state.Position,
		Whole: r.stored.Whole, Promised: r.promised(), Orphaned: r.orphaned(), Eligible: r.canOwn(),
		Resigned: r.resigned(), Beat: r.follower.beat, Boot: r.cfg.Boot,
	}
	if r.role != Follower {
		s.Beat, s.Stalled = r.now, r.now-r.ownerState.lastBacked >= r.cfg.OwnerTimeout
	}
	return s
}

// Role returns what the member does in the term of its Promise.
func (r *Replica) Role() Role { return r.role }

// Promise returns the newest term that the member knows of.
func (r *Replica) Promise() Promise { return r.state.Promise }

// Peer returns the last Status heard from a member, if any.
func (r *Replica) Peer(name string) (Status, bool) {
	p, ok := r.peers[name]
	return p.Status, ok
}

// recentReport returns a peer's last Report if that is recent, and of this term.
func (r *Replica) recentReport(name string) (peer, bool) {
	p, ok := r.peers[name]
	return p, ok && p.promise == r.state.Promise && r.now-p.heard < r.cfg.OwnerTimeout
}
