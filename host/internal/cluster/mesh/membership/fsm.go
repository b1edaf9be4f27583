package membership

import (
	"io"
	"log/slog"
	"sync"

	"github.com/hashicorp/raft"
)

// maxState bounds an encoded State, with room to spare.
const maxState = 1 << 20

// A machine is the State as this node's own log has it. It is Raft's state machine.
type machine struct {
	// publish is given each new state.
	publish func(State)
	log     *slog.Logger

	mu    sync.Mutex
	state State
	// stuck is set by an entry that can't be read. Skipping it would make this node differ from the rest.
	stuck error
}

// An outcome is what a command came to, and the state just after it.
type outcome struct {
	state State
	err   error
}

func (m *machine) current() outcome {
	m.mu.Lock()
	defer m.mu.Unlock()
	return outcome{m.state, m.stuck}
}

func (m *machine) Apply(entry *raft.Log) any {
	m.mu.Lock()
	defer m.mu.Unlock()
	c, err := decodeCommand(entry.Data)
	if err != nil && m.stuck == nil {
		m.stuck = err
		m.log.Error("this node can no longer follow the mesh's decisions", "error", err)
	}
	if m.stuck != nil {
		return outcome{m.state, m.stuck}
	}
	m.state, err = m.state.after(c, entry.Index)
	m.publish(m.state)
	return outcome{m.state, err}
}

// StoreConfiguration makes Raft count a change of voters as applied, without which it takes no snapshot after one.
func (m *machine) StoreConfiguration(uint64, raft.Configuration) {}

func (m *machine) Snapshot() (raft.FSMSnapshot, error) {
	now := m.current()
	return snapshot(now.state.encode()), now.err
}

func (m *machine) Restore(r io.ReadCloser) error {
	b, err := io.ReadAll(io.LimitReader(r, maxState))
	if err != nil {
		return err
	}
	state, err := decodeState(b)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state = state
	m.publish(state)
	return nil
}

type snapshot []byte

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	_, err := sink.Write(s) // Raft closes or cancels the sink.
	return err
}

func (snapshot) Release() {}
