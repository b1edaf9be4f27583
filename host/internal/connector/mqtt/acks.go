package mqtt

import (
	"time"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/connector/mqtt/wire"
)

const (
	// maxUncommitted is how many messages may await their commit before the socket is left
	// unread. It keeps a broker that ignores its window from outrunning the receipts.
	maxUncommitted = 8 << 10
	// confirmEvery is how many acknowledgements share a ping, where it only serves to keep the receipts few.
	confirmEvery = 16
	// waitForSecond is how long the acknowledgement of a session's first message is held back for a second message.
	waitForSecond = time.Second
)

// acks follows the acknowledgements of one connection. They leave in the order of arrival, as MQTT demands.
// PUBREC lets the broker forget a message as PUBACK does, so both wait for the commit.
type acks struct {
	// owed holds the messages that are not acknowledged yet.
	owed []receipt
	// These count messages: all that came, those that are safe, and those that are acknowledged.
	received, due, sent int
	// unreleased counts those that await their PUBREL, and finished those that have left the broker's window.
	unreleased, finished int
	// unconfirmed is what was sent after the last ping. confirming is what came before it, while ping is not 0.
	unconfirmed, confirming sentAcks
	ping                    uint64
	// releasing is true while a commit is on its way for the sake of an acknowledgement that is held back.
	releasing bool
	// waiting is true while that is put off in the hope of a second message, and waited from then on.
	waiting, waited bool
	packets         []byte
}

type sentAcks struct {
	count int
	// acked is the seq of the last PUBACK or PUBREC among them, and completed that of the last PUBCOMP.
	acked, completed uint64
}

// completed counts PUBCOMPs that are sent, through a seq.
func (a *acks) completed(seq uint64, finishes int) {
	u := &a.unconfirmed
	u.count, u.completed = u.count+max(1, finishes), max(u.completed, seq)
	a.finished += finishes
}

// admit reports whether a message of QoS 1 or 2 comes for the first time, and sees that it is acknowledged.
func (r *receiver) admit(m *wire.Message, sum uint32) bool {
	a, rs := &r.acks, &r.in.memory.receipts
	got := receipt{sum: sum, id: m.ID, kind: kind(m.QoS)}
	mayCount := rs.doubt <= firstDoubt
	how := rs.receive(&got, m.Dup)
	// A second answer could be taken for that to a later message with the same id.
	if how == repeated && (!rs.counting() || len(a.owed) > 0 && a.owed[0].seq <= got.seq) {
		return false
	}
	b := r.batch()
	b.acknowledges = true
	b.mustWrite = b.mustWrite || how == fresh && rs.outdatedBy(m.ID)
	if how == repeated {
		b.answers = m.AppendAck(b.answers)
		return false
	}
	if missing := r.gaps.skipped(m.ID); missing > 0 && how == fresh && mayCount {
		r.in.env.Log.Warn(
			"the broker seems to have dropped messages, as it does when its queue for this input is full; "+
				"raise its limit, in Mosquitto max_queued_messages", "skipped_packet_ids", missing)
	}
	a.owed = append(a.owed, got)
	a.received++
	r.handshake.mostInFlight = max(r.handshake.mostInFlight, len(a.owed))
	return how == fresh
}

// onPubrel frees a packet id. Unless the broker counts, that waits until no stored receipt has it.
func (r *receiver) onPubrel(p wire.Packet) error {
	id, _, err := p.Ack()
	if err != nil {
		return err
	}
	a, rs := &r.acks, &r.in.memory.receipts
	finishes := min(1, a.unreleased) // The others belong to an earlier connection.
	a.unreleased -= finishes
	seq := rs.release(id)
	if rs.counting() && !rs.stored.qos2 || r.in.client.hello.Clean {
		r.conn.Send(wire.AppendAck(a.packets[:0], wire.Pubcomp, id))
		a.completed(seq, finishes)
		r.confirm()
		r.probe()
		return nil
	}
	b := r.batch()
	if rs.stored.qos2 {
		b = r.bareBatch()
	}
	b.acknowledges, b.finishes, b.completes = true, b.finishes+finishes, max(b.completes, seq)
	b.answers = wire.AppendAck(b.answers, wire.Pubcomp, id)
	return nil
}

// acknowledge is called when a batch is safe. It ended with the given count of messages received.
func (r *receiver) acknowledge(b *batch, received int) {
	a, rs := &r.acks, &r.in.memory.receipts
	if a.due = received; r.conn.Err() != nil {
		return
	}
	if a.packets = append(a.packets[:0], b.answers...); len(b.answers) > 0 {
		a.completed(b.completes, b.finishes)
	}
	for ; a.sent < a.due && (rs.held == 0 || a.owed[0].seq < rs.held); a.sent++ {
		next := a.owed[0]
		a.owed, a.packets = a.owed[1:], wire.AppendAck(a.packets, wire.FirstAnswer(byte(next.kind)), next.id)
		a.unconfirmed.count, a.unconfirmed.acked = a.unconfirmed.count+1, next.seq
		if rs.acked = max(rs.acked, next.seq); next.kind == qos1 {
			a.finished++
		} else {
			a.unreleased++
		}
	}
	if len(a.packets) > 0 {
		r.conn.Send(a.packets)
	}
	r.confirm()
	chans.Nudge(r.room)
}

// confirm sends a ping, whose answer shows that the acknowledgements before it have arrived.
func (r *receiver) confirm() {
	a, rs := &r.acks, &r.in.memory.receipts
	enough := 1
	if rs.counting() && !r.finishing {
		enough = confirmEvery
	}
	switch {
	case a.due-a.sent >= maxUncommitted:
		r.release()
	case a.ping == 0 && (a.unconfirmed.count >= enough || a.sent < a.due && !a.releasing && !a.waiting):
		a.ping, a.confirming, a.unconfirmed = r.conn.Ping(), a.unconfirmed, sentAcks{}
	}
}

// onConfirmed is called for every answer to a ping.
func (r *receiver) onConfirmed() {
	a, rs := &r.acks, &r.in.memory.receipts
	if a.ping == 0 || r.conn.Pongs() < a.ping {
		return
	}
	a.ping = 0
	rs.confirmed(a.confirming.acked, a.confirming.completed)
	switch {
	case a.sent == a.due || a.unconfirmed.count > 0:
	case rs.doubt == firstDoubt && !a.waited && !r.finishing:
		// A crash could repeat a session's first message if it is acknowledged alone, but not once a second has come.
		a.waited, a.waiting = true, true
		time.AfterFunc(r.in.waitForSecond, func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			a.waiting = false
			r.confirm()
		})
	default:
		r.release()
	}
	r.confirm()
}

// release asks for a commit after which the acknowledgement that is held back may go.
func (r *receiver) release() {
	if r.acks.releasing {
		return
	}
	rs := &r.in.memory.receipts
	rs.mayRelease, r.acks.releasing = rs.held, true
	r.bareBatch().then = func() { r.acks.releasing = false }
	chans.Nudge(r.ready)
}

// bareBatch returns a batch that forces a commit and takes no messages, whose receipts would need one more.
func (r *receiver) bareBatch() *batch {
	if r.open != nil && !r.open.bare {
		r.full = append(r.full, r.seal())
	}
	b := r.batch()
	b.bare, b.acknowledges, b.mustWrite = true, true, true
	return b
}
