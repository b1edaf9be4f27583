package membership

import (
	"io"
	"log/slog"
	"sync"

	"github.com/hashicorp/raft"
)

// maxState bounds an encoded State, with room to spare.
const maxState = 1 << 20

// An fsm is Raft's state machine: the State as this member's own log has it.
type fsm struct {
	// publish is given each new state.
	publish func(State)
	log     *slog.Logger

	mu    sync.Mutex
	state State
	// unreadable is set by an entry that can't be decoded. Skipping it would make this member differ from the rest.
	unreadable error
}

// An outcome is a command's error, and the state just after it.
type outcome struct {
	state State
	err   error
}

func (m *fsm) current() outcome {
	m.mu.Lock()
	defer m.mu.Unlock()
	return outcome{m.state, m.unreadable}
}

func (m *fsm) Apply(entry *raft.Log) any {
	m.mu.Lock()
	defer m.mu.Unlock()
	c, err := decodeCommand(entry.Data)
	if err != nil && m.unreadable == nil {
		m.unreadable = err
		m.log.Error("this node can no longer follow the mesh's decisions", "error", err)
	}
	if m.unreadable != nil {
		return outcome{m.state, m.unreadable}
	}
	m.state, err = m.state.apply(c, entry.Index)
	m.publish(m.state)
	return outcome{m.state, err}
}

// StoreConfiguration makes Raft count a change of voters as applied, without which it takes no snapshot after one.
func (m *fsm) StoreConfiguration(uint64, raft.Configuration) {}

func (m *fsm) Snapshot() (raft.FSMSnapshot, error) {
	now := m.current()
	return snapshot(now.state.encode()), now.err
}

func (m *fsm) Restore(r io.ReadCloser) error {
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
