package mesh

import (
	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/replica"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// version is the first byte of the two forms below.
const version = 1

// The kinds of frame. Each is an envelope, whose body is what the comment says.
const (
	frameMessage  = iota + 1 // a replica.Message
	frameSnapshot            // empty; the stream answers with a savepoint
	frameUpdate              // a pack.Pack, or what stands for a retired pipeline
	frameUpdated             // empty, or why it was refused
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
func encodeChanges(changes []store.Change) []byte {
	size := 1
	for _, c := range changes {
		size += len(c.Key) + len(c.Value) + 6
	}
	data := append(make([]byte, 0, size), version)
	for _, c := range changes {
		data = wire.Bytes(wire.Bytes(data, c.Key), c.Value)
	}
	return data
}

// appendChanges undoes encodeChanges. The changes point into data.
func appendChanges(changes []store.Change, data []byte) ([]store.Change, error) {
	if len(data) == 0 {
		return changes, nil
	}
	r := wire.NewReader(data, version)
	for r.More() {
		c := store.Change{Key: r.Bytes(), Value: r.Bytes()}
		if len(c.Key) == 0 || c.Value != nil && len(c.Value) == 0 {
			return nil, wire.ErrMalformed
		}
		changes = append(changes, c)
	}
	return changes, r.Err()
}

// busyLink is how many bytes may wait for a peer that is sent a repair.
const busyLink = 64 << 10

func (k *keeper) send(messages []replica.Message) {
	var payload []byte
	for i := range messages {
		m := &messages[i]
		if m.Kind == replica.Repair && k.node.link.Queued(m.To) > busyLink {
			continue // What was asked for is most likely in that queue.
		}
		// The copies of a commit come one after another, and share their bytes.
		if i == 0 || m.Kind != replica.Cascade || messages[i-1].Kind != replica.Cascade ||
			&m.Entries[0] != &messages[i-1].Entries[0] {
			room := 128
			for _, e := range m.Entries {
				room += len(e.Data) + 32
			}
			payload = m.Append(envelope(k.name, room))
		}
		// A heartbeat must not wait behind a large commit. Repair makes up for whatever is dropped.
		if len(m.Entries) == 0 {
			k.node.link.SendUrgent(m.To, frameMessage, payload)
		} else {
			k.node.link.Send(m.To, frameMessage, payload)
		}
	}
}

func (n *Member) receive(from string, kind byte, payload []byte) {
	if kind != frameMessage {
		return
	}
	name, body, err := openEnvelope(payload)
	var m replica.Message
	if err == nil {
		m, err = replica.DecodeMessage(body)
	}
	if err != nil {
		n.unreadable.Do(func() { n.log.Warn("cannot read what a peer sends", "peer", from, "error", err) })
	} else if k := n.keeper(name); k != nil {
		m.From = from
		k.do(func() { k.replica.Step(m) })
	}
}
