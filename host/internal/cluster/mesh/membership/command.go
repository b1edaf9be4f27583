package membership

import (
	"errors"
	"fmt"
	"maps"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/config"
)

// maxPipelines and maxName bound the State, which travels whole.
const (
	maxPipelines = 1024
	maxName      = 255
)

// An op is a kind of command. The numbers are stored.
type op uint64

const (
	// opBootstrap sets the first members.
	opBootstrap op = iota + 1
	// opAdd makes name a member, or changes its address.
	opAdd
	opRemove
	// opJoin records the number of the disk that name has joined with.
	opJoin
	// opClaim sets the ownership of the pipeline name, if its term is the one before.
	opClaim
	// opRead decides nothing, and is not logged.
	opRead
)

// A command is an entry of Raft's log. Applying one twice in a row does no more than applying it once.
type command struct {
	op        op
	name      string
	members   map[string]Member
	ownership Ownership
	// nonce is random. It lets a repeated claim recognise its own success, and becomes the ID of a new mesh.
	nonce uint64
}

func (c command) encode() []byte {
	b := wire.String(wire.Uint([]byte{version}, uint64(c.op)), c.name)
	return wire.Uint(appendOwnership(appendMembers(b, c.members), c.ownership), c.nonce)
}

func decodeCommand(b []byte) (command, error) {
	r := wire.NewReader(b, version)
	c := command{
		op: op(r.Uint()), name: r.Text(), members: readMembers(&r), ownership: readOwnership(&r), nonce: r.Uint(),
	}
	if r.Err() == nil && (c.op < opBootstrap || c.op > opRead) {
		return c, fmt.Errorf("command %d is from a newer Brume; upgrade this one", c.op)
	}
	return c, r.Err()
}

// ErrConflict means that a pipeline's term was not the one that a claim expected.
var ErrConflict = errors.New("another claim came first")

// An InvalidChange is the error for a change that will not be made, however often it is asked for.
type InvalidChange string

func (e InvalidChange) Error() string { return string(e) }

func invalid(format string, args ...any) error { return InvalidChange(fmt.Sprintf(format, args...)) }

// apply returns the state that follows from the command at index. With an error, that is s itself.
func (s State) apply(c command, index uint64) (State, error) {
	next := State{
		Index: index, mesh: s.mesh, Members: clone(s.Members), Pipelines: clone(s.Pipelines), nonces: clone(s.nonces),
	}
	member, known := s.Members[c.name]
	switch c.op {
	case opBootstrap:
		if s.Index > 0 {
			return s, nil
		}
		next.Members, next.mesh = c.members, c.nonce
	case opAdd:
		if !known && len(s.Members) >= config.MaxMembers {
			return s, invalid("a mesh has at most %d nodes", config.MaxMembers)
		}
		next.Members[c.name] = Member{Address: c.members[c.name].Address, Disk: member.Disk}
	case opRemove:
		delete(next.Members, c.name)
	case opJoin:
		if !known {
			return s, invalid("%s is not a member", c.name)
		}
		next.Members[c.name] = Member{Address: member.Address, Disk: c.members[c.name].Disk}
	case opClaim:
		old, claimed := s.Pipelines[c.name]
		_, known = s.Members[c.ownership.Owner]
		switch {
		case claimed && s.nonces[c.name] == c.nonce:
			return s, nil
		case old.Term+1 != c.ownership.Term:
			return s, ErrConflict
		case !known && c.ownership.Owner != "":
			return s, invalid("%s is not a member", c.ownership.Owner)
		case len(c.name) > maxName, !claimed && len(s.Pipelines) >= maxPipelines:
			return s, invalid("a mesh has at most %d pipelines, with names of up to %d bytes", maxPipelines, maxName)
		}
		next.Pipelines[c.name], next.nonces[c.name] = c.ownership, c.nonce
	}
	return next, nil
}

// clone never returns nil.
func clone[V any](m map[string]V) map[string]V {
	c := make(map[string]V, len(m)+1)
	maps.Copy(c, m)
	return c
}
