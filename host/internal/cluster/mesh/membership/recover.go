package membership

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/hashicorp/raft"
)

// Recover leaves a stopped member as the only one in its mesh, for when a majority is gone for good. Terms and owners
// stay. It returns the members that it dropped. The mesh gets a new ID, so that none of those can bring its old log
// back into it.
func Recover(dir, name string, log *slog.Logger) (dropped []string, err error) {
	neverJoined := fmt.Errorf("%s has no mesh to recover: %s never joined one with this state folder", dir, name)
	if _, err := os.Stat(dir); os.IsNotExist(err) {
		return nil, neverJoined
	}
	d, err := openDisk(dir, name, raftLogger(log))
	if err != nil {
		return nil, err
	}
	defer d.log.Close()
	if joined, err := raft.HasExistingState(d.log, d.log, d.snapshots); err != nil {
		return nil, damaged(dir, err)
	} else if !joined {
		return nil, neverJoined
	}

	id := serverID(name, d.id)
	settings := raft.DefaultConfig()
	settings.LocalID, settings.Logger = id, raftLogger(log)
	_, transport := raft.NewInmemTransport("") // Only to encode an address.
	m := recoveredFSM{&fsm{publish: func(State) {}, log: log}, name, d.id}
	alone := raft.Configuration{Servers: []raft.Server{{ID: id, Address: raft.ServerAddress(id)}}}
	if err := raft.RecoverCluster(settings, m, d.log, d.log, d.snapshots, transport, alone); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(m.state.Names(), func(member string) bool { return member == name }), nil
}

// A recoveredFSM writes a snapshot with one member and a new mesh ID.
type recoveredFSM struct {
	*fsm
	name string
	disk uint64
}

func (s recoveredFSM) Snapshot() (raft.FSMSnapshot, error) {
	now := s.current()
	now.state.Members = map[string]Member{s.name: {Address: now.state.Members[s.name].Address, Disk: s.disk}}
	now.state.mesh = rand.Uint64()
	return snapshot(now.state.encode()), now.err
}
