package membership

import (
	"bytes"
	"io"
	"log/slog"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/brume-edge/brume/internal/must"
)

var (
	goldenCommands = []command{
		{
			op: opBootstrap, members: map[string]Member{"a": {"10.0.0.1:7400", 11}, "b": {"10.0.0.2:7400", 13}},
			nonce: 99,
		},
		{op: opAdd, name: "c", members: map[string]Member{"c": {Address: "gw3:7400"}}},
		{op: opJoin, name: "c", members: map[string]Member{"c": {Disk: 1 << 63}}},
		{op: opClaim, name: "press", members: map[string]Member{}, ownership: Ownership{"c", 1, 2}, nonce: 7},
		{op: opRemove, name: "b", members: map[string]Member{}},
	}
	goldenState = State{
		Index: 5, Members: map[string]Member{"a": {"10.0.0.1:7400", 11}, "c": {"gw3:7400", 1 << 63}},
		Pipelines: map[string]Ownership{"press": {"c", 1, 2}}, mesh: 99, nonces: map[string]uint64{"press": 7},
	}
	goldenReply = reply{
		outcome: outcome{goldenState, InvalidChange("no")}, leader: "a", disk: 11,
		blank: true, listed: []string{"a", "c"},
	}
)

func golden(t testing.TB, name string) []byte { return must.Read(t, filepath.Join("testdata", name)) }

func newFSM() *fsm {
	return &fsm{publish: func(State) {}, log: slog.New(slog.DiscardHandler)}
}

func TestGoldenCommandsLeadToTheGoldenSnapshot(t *testing.T) {
	replayed, restored := newFSM(), newFSM()
	for i, want := range goldenCommands {
		entry := golden(t, "command-v1-"+string('0'+byte(want.op)))
		if got, err := decodeCommand(entry); err != nil || !reflect.DeepEqual(got, want) ||
			!bytes.Equal(want.encode(), entry) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
		// A caller that hears no answer sends its command again.
		for range 2 {
			if out := replayed.Apply(&raft.Log{Index: uint64(i + 1), Data: entry}).(outcome); out.err != nil {
				t.Errorf("%+v gave %v", want, out.err)
			}
		}
	}
	err := restored.Restore(io.NopCloser(bytes.NewReader(golden(t, "state-v1"))))
	if err != nil || !reflect.DeepEqual(restored.state, goldenState) ||
		!reflect.DeepEqual(replayed.state, goldenState) {
		t.Errorf("restored %+v, %v\nreplayed %+v", restored.state, err, replayed.state)
	}
	if got, err := decodeReply(golden(t, "reply-v1")); err != nil || !reflect.DeepEqual(got, goldenReply) {
		t.Errorf("the reply is %+v, %v", got, err)
	}
}

func TestAnEntryFromANewerBrumeIsNotSkipped(t *testing.T) {
	m := newFSM()
	m.Apply(&raft.Log{Index: 1, Data: []byte{version + 1}})
	out := m.Apply(&raft.Log{Index: 2, Data: goldenCommands[0].encode()}).(outcome)
	if _, err := m.Snapshot(); err == nil || out.state.Index != 0 || !strings.Contains(out.err.Error(), "newer Brume") {
		t.Errorf("the next entry gave %+v, and a snapshot %v", out, err)
	}
}

func FuzzDecode(f *testing.F) {
	for _, name := range []string{"command-v1-1", "command-v1-5", "state-v1", "reply-v1"} {
		f.Add(golden(f, name))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		var states []State
		if c, err := decodeCommand(b); err == nil {
			next, _ := goldenState.apply(c, 6)
			states = append(states, next)
		}
		if s, err := decodeState(b); err == nil {
			states = append(states, s)
		}
		if r, err := decodeReply(b); err == nil {
			states = append(states, r.state)
		}
		for _, s := range states {
			if again, err := decodeState(s.encode()); err != nil || !reflect.DeepEqual(again, s) {
				t.Errorf("%+v came back as %+v, %v", s, again, err)
			}
		}
	})
}
