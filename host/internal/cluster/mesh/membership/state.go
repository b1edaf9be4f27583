package membership

import (
	"maps"
	"slices"

	"github.com/brume-edge/brume/host/internal/base/wire"
)

const version = 1

// A State is all that Raft has decided, up to some point. It is never changed once it is handed out.
type State struct {
	// Index grows with each decision. It is 0 while this member has heard of none.
	Index     uint64
	Members   map[string]Member
	Pipelines map[string]Ownership

	// mesh is a random ID, which tells meshes apart that share a certificate authority.
	mesh uint64
	// nonces holds the nonce of each pipeline's last claim.
	nonces map[string]uint64
}

// A Member is a process that belongs to the mesh.
type Member struct {
	// Address is empty if no member's file gave one.
	Address string
	// Disk is a random number that the member keeps in its state folder, so it changes when that is lost.
	// It is 0 for a member that was added and has not joined yet, and so has no vote.
	Disk uint64
}

// Ownership says who runs a pipeline. The zero value stands for one that was never claimed.
type Ownership struct {
	// Owner is empty if the pipeline was given up. It may name a member that has since been removed.
	Owner string
	// Term grows by one with each claim.
	Term        uint64
	AckReplicas int
}

// Names returns the members' names, sorted.
func (s State) Names() []string { return slices.Sorted(maps.Keys(s.Members)) }

func (s State) encode() []byte {
	b := appendMembers(wire.Uint(wire.Uint([]byte{version}, s.Index), s.mesh), s.Members)
	b = wire.Uint(b, uint64(len(s.Pipelines)))
	for _, name := range slices.Sorted(maps.Keys(s.Pipelines)) {
		b = wire.Uint(appendOwnership(wire.String(b, name), s.Pipelines[name]), s.nonces[name])
	}
	return b
}

func decodeState(b []byte) (State, error) {
	r := wire.NewReader(b, version)
	s := State{
		Index: r.Uint(), mesh: r.Uint(), Members: readMembers(&r), Pipelines: map[string]Ownership{},
		nonces: map[string]uint64{},
	}
	for range r.Count() {
		name := r.Text()
		s.Pipelines[name], s.nonces[name] = readOwnership(&r), r.Uint()
	}
	return s, r.Err()
}

func appendMembers(b []byte, members map[string]Member) []byte {
	b = wire.Uint(b, uint64(len(members)))
	for _, name := range slices.Sorted(maps.Keys(members)) {
		b = wire.Uint(wire.String(wire.String(b, name), members[name].Address), members[name].Disk)
	}
	return b
}

func readMembers(r *wire.Reader) map[string]Member {
	members := map[string]Member{}
	for range r.Count() {
		name := r.Text()
		members[name] = Member{Address: r.Text(), Disk: r.Uint()}
	}
	return members
}

func appendOwnership(b []byte, o Ownership) []byte {
	return wire.Uint(wire.Uint(wire.String(b, o.Owner), o.Term), uint64(o.AckReplicas))
}

func readOwnership(r *wire.Reader) Ownership {
	return Ownership{Owner: r.Text(), Term: r.Uint(), AckReplicas: int(uint16(r.Uint()))}
}
