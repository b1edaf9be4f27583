package mesh

import (
	"math"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/cluster/changelist"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/replica"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// version is the first byte of an envelope, and of an entry's data.
const version = 1

// The kinds of frame. Each is an envelope, whose body is what the comment says.
const (
	frameMessage  = iota + 1 // a replica.Message
	frameSnapshot            // empty; the stream answers with a savepoint
	frameUpdate              // a pack.Pack, or what stands for a retired pipeline
	frameUpdated             // empty, or why it was refused
	frameSpool               // a replica.Message that is a Fetch; the stream answers with the frames below
)

// The frames of a spool are no envelopes. The sender writes an empty frameSpool when the spool has begun and after each
// round, and the receiver writes one to ask for a round. A round has each commit as a replica.Message, in any number of
// parts and a last frame.
const (
	frameCommitPart = frameSpool + 1 + iota
	frameCommit
	// frameLogged stands for the first frameSpool if the commits start where the receiver is, so it needs no snapshot.
	frameLogged
)

// envelope starts a frame with the pipeline that it is about. The body is to be appended.
func envelope(pipeline string, room int) []byte {
	return append(append(make([]byte, 0, 2+len(pipeline)+room), version, byte(len(pipeline))), pipeline...)
}

func openEnvelope(payload []byte) (pipeline string, body []byte, err error) {
	rest, err := wire.Body(payload, version)
	if err != nil {
		return "", nil, err
	}
	if len(rest) == 0 || int(rest[0]) >= len(rest) {
		return "", nil, wire.ErrMalformed
	}
	end := 1 + int(rest[0])
	return string(rest[1:end]), rest[end:], nil
}

// encodeChanges returns the data of an entry.
func encodeChanges(changes []store.Change) []byte { return changelist.Append([]byte{version}, changes) }

// appendChanges undoes encodeChanges. The changes point into data.
func appendChanges(changes []store.Change, data []byte) ([]store.Change, error) {
	if len(data) == 0 {
		return changes, nil
	}
	r := wire.NewReader(data, version)
	return changelist.Read(changes, &r, math.MaxInt)
}

// A repair is not sent to a peer for which more than busyLink bytes are queued.
const busyLink = 64 << 10

func (rm *replicaManager) send(messages []replica.Message) {
	var payload []byte
	for i := range messages {
		msg := &messages[i]
		if msg.Kind == replica.Repair && rm.member.link.Queued(msg.To) > busyLink {
			continue // What was asked for is most likely in that queue.
		}
		// The messages that pass one commit to several peers are adjacent, and share one payload.
		if i == 0 || msg.Kind != replica.Cascade || messages[i-1].Kind != replica.Cascade ||
			&msg.Entries[0] != &messages[i-1].Entries[0] {
			room := 128
			for _, e := range msg.Entries {
				room += len(e.Data) + 32
			}
			payload = msg.Append(envelope(rm.name, room))
		}
		// A heartbeat must not wait behind a large commit. Repair makes up for whatever is dropped.
		if len(msg.Entries) == 0 {
			rm.member.link.SendUrgent(msg.To, frameMessage, payload)
		} else {
			rm.member.link.Send(msg.To, frameMessage, payload)
		}
	}
}

func (m *Member) receive(from string, kind byte, payload []byte) {
	if kind != frameMessage {
		return
	}
	name, body, err := openEnvelope(payload)
	var msg replica.Message
	if err == nil {
		msg, err = replica.DecodeMessage(body)
	}
	if err != nil {
		m.warnUnreadable.Do(func() { m.log.Warn("cannot read what a peer sends", "peer", from, "error", err) })
		return
	}
	msg.From = from
	m.mu.Lock()
	rm, watch := m.managers[name], m.watches[name]
	m.mu.Unlock()
	if rm != nil {
		rm.do(func() { rm.replica.Step(msg) })
	} else if watch != nil && msg.Kind == replica.Report {
		watch.note(msg)
	}
}
