package mqtt

import (
	"cmp"
	"slices"

	"github.com/brume-edge/brume/host/internal/core/stream"
)

// A receipt identifies a message of QoS 1 or 2 that the broker may send again.
type receipt struct {
	// seq numbers the messages in the order of their first arrival. It is not stored.
	seq  uint64
	sum  uint32
	id   uint16
	kind kind
}

// A kind is a message's QoS, and at QoS 2 how far it has come. It is stored.
type kind byte

const (
	qos1 kind = 1 + iota
	// unreleased awaits its PUBREL, so its packet id is still taken.
	unreleased
	// released has had it. Its receipt is kept until the PUBCOMP has arrived, because Mosquitto
	// 2.0 sends the message itself again if a connection ends before it could resend the PUBREL.
	released
)

// receipts tells the messages that a broker resends from new ones. It has no clock, disk or network.
//
// A resend has the DUP flag, and the packet id and content of the original. But so has a new message that
// got a freed id, has equal content, and was lost on its first way. So a receipt is relied on only while
// its id cannot have been used again, for one of three reasons:
//
//   - The broker counts its ids up, and so needs 65,535 messages to come back to a receipt's id. That is assumed once
//     the ids have only risen and the lowest is free again: a broker that reuses ids would take that one first.
//   - The newest message is not acknowledged. The broker then resends from that one or an earlier one.
//   - The message has QoS 2, and no PUBCOMP has freed its id.
type receipts struct {
	// list holds the messages whose acknowledgement is not known to have arrived, oldest first.
	list []receipt
	// byID has the seq of the newest receipt with each packet id.
	byID map[uint16]uint64
	// newest is the last message that was not a resend.
	newest mark
	// doubt is 0 while the broker is trusted to count its packet ids up. Otherwise it is how much evidence of that is
	// still needed: it falls by one each time that the broker passes over a free id. freed says that one is free now.
	doubt uint8
	freed bool

	// safe is the last message that is committed, or needs no commit.
	safe mark
	// Messages up to the seq arrived have come on this connection, and those up to acked may have been acknowledged.
	arrived, acked uint64
	// written is the last message that may have changed anything. Processing a later one again does no harm.
	written uint64
	// held, unless 0, is the first seq that must not be acknowledged, because the store says that it isn't.
	held uint64
	// mayRelease equals held once every earlier acknowledgement has arrived.
	mayRelease uint64
	stored     storedReceipts
	// pages has the receipts of each stored page, by its name.
	pages map[string][]receipt
}

// A mark is a place in the stream of messages.
type mark struct {
	seq uint64
	id  uint16
}

// storedReceipts sums up what the last commit has.
type storedReceipts struct {
	newestID uint16
	// any is true if it has a receipt, counting if those rely on the broker's counting, and qos2 if some rely on
	// PUBCOMP.
	any, counting, qos2 bool
}

const (
	// The doubt of a new session, and of a broker that has been seen to go back to an earlier id.
	firstDoubt, reusedDoubt = 1, 255
	// maxReceipts and maxUnwritten together stay below the 65,535 packet ids, so that
	// a broker that counts cannot come round to a stored one.
	maxReceipts  = 48 << 10
	maxUnwritten = 8 << 10
)

// An arrival says what a message is to the input.
type arrival int

const (
	fresh arrival = iota
	// resent first came on an earlier connection, and repeated on this one.
	resent
	repeated
)

func (rs *receipts) counting() bool { return rs.doubt == 0 }

// ahead reports whether id is from 1 to most steps after from.
func ahead(from, id, most uint16) bool { return id-from-1 < most }

func keepsID(r receipt) bool    { return r.kind == unreleased }
func mayFreeID(r receipt) bool  { return r.kind != unreleased }
func everyReceipt(receipt) bool { return true }

// upTo counts the receipts through a seq.
func (rs *receipts) upTo(seq uint64) int { return countThrough(rs.list, seq) }

func countThrough(list []receipt, seq uint64) int {
	n, _ := slices.BinarySearchFunc(list, seq+1, func(r receipt, seq uint64) int { return cmp.Compare(r.seq, seq) })
	return n
}

func (rs *receipts) find(id uint16) (index int, ok bool) {
	seq, ok := rs.byID[id]
	if !ok {
		return 0, false
	}
	return rs.upTo(seq) - 1, true
}

// forget removes the receipts in list[from:to] that match.
func (rs *receipts) forget(from, to int, matches func(receipt) bool) {
	first := to
	for i := to - 1; i >= from; i-- {
		if r := rs.list[i]; !matches(r) {
			first--
			rs.list[first] = r
		} else if rs.byID[r.id] == r.seq {
			delete(rs.byID, r.id)
		}
	}
	if from == 0 {
		rs.list = rs.list[first:]
	} else {
		rs.list = slices.Delete(rs.list, from, first)
	}
}

// connected begins a connection, and keeps the receipts that can be relied on in it.
func (rs *receipts) connected(sessionPresent bool) {
	rs.arrived, rs.freed = 0, false
	switch n := len(rs.list); {
	case !sessionPresent:
		rs.forget(0, n, everyReceipt)
		rs.doubt, rs.newest.id = max(rs.doubt, firstDoubt), 0
	case n > 0 && !rs.counting() && rs.list[n-1].seq <= rs.acked:
		rs.forget(0, n, mayFreeID)
	}
}

// receive gives r its seq, and keeps it if it is fresh.
func (rs *receipts) receive(r *receipt, dup bool) arrival {
	if dup {
		if i, ok := rs.find(r.id); ok && rs.list[i].sum == r.sum && min(rs.list[i].kind, unreleased) == r.kind {
			if r.seq = rs.list[i].seq; r.seq <= rs.arrived {
				return repeated
			}
			rs.list[i].kind = r.kind
			rs.resumeAt(i)
			return resent
		}
	}
	first := rs.arrived == 0
	if rs.arrived < rs.newest.seq {
		rs.forget(rs.upTo(rs.arrived), len(rs.list), everyReceipt)
	}
	if len(rs.list) == maxReceipts {
		rs.forget(0, 1, everyReceipt)
	}
	rs.watchID(r.id, dup && first)
	r.seq = rs.newest.seq + 1
	rs.newest, rs.arrived = mark{r.seq, r.id}, r.seq
	rs.list, rs.byID[r.id] = append(rs.list, *r), r.seq
	return fresh
}

// resumeAt notes a resend. They keep their order, so the broker is done with those that it has left out.
func (rs *receipts) resumeAt(index int) {
	seq := rs.list[index].seq
	rs.forget(rs.upTo(rs.arrived), index, everyReceipt)
	rs.arrived = seq
}

// watchID learns from a fresh message whether the broker counts.
func (rs *receipts) watchID(id uint16, mayBeResend bool) {
	switch rising := rs.newest.id == 0 || ahead(rs.newest.id, id, 1<<15); {
	case !rising && mayBeResend:
		// A resend that has no receipt says nothing of the broker.
		rs.doubt = max(rs.doubt, firstDoubt)
	case !rising:
		rs.doubt = reusedDoubt
	case rs.doubt == firstDoubt && rs.newest.id != 0 && len(rs.list) == 0:
		rs.doubt = 0
	case rs.freed && rs.doubt > firstDoubt:
		rs.doubt--
	}
	rs.freed = false
}

// outdatedBy reports whether the stored receipts must be replaced before a fresh message is acknowledged.
func (rs *receipts) outdatedBy(id uint16) bool {
	return rs.stored.any && rs.stored.counting && !ahead(rs.stored.newestID, id, maxUnwritten)
}

// confirmed notes that the broker has read the PUBACKs through one seq, and the PUBCOMPs through another.
func (rs *receipts) confirmed(acked, completed uint64) {
	if len(rs.list) == 0 {
		return
	}
	oldest := rs.list[0].seq
	rs.forget(0, rs.upTo(max(acked, completed)), func(r receipt) bool {
		return r.kind == qos1 || r.kind == released && r.seq <= completed
	})
	if rs.upTo(oldest) == 0 {
		if rs.freed = true; rs.doubt == firstDoubt {
			rs.doubt = 0
		}
	}
}

// release notes a PUBREL, and returns its message's seq, or 0.
func (rs *receipts) release(id uint16) (seq uint64) {
	i, ok := rs.find(id)
	if !ok || rs.list[i].kind == qos1 {
		return 0
	}
	if rs.list[i].kind, seq = released, rs.list[i].seq; seq > rs.arrived {
		rs.resumeAt(i)
	}
	return seq
}

// commit returns what to store with the messages through a mark, and decides which acknowledgement to hold back.
func (rs *receipts) commit(through mark) stream.Pages {
	if through.seq > rs.safe.seq {
		rs.written = through.seq
	}
	list := rs.list[:rs.upTo(through.seq)]
	if !rs.counting() {
		// Each stored receipt then costs a further commit.
		list = list[:min(len(list), rs.upTo(rs.written))]
	}
	var hold uint64
	if !rs.counting() && slices.ContainsFunc(list, mayFreeID) {
		last := list[len(list)-1].seq
		// In these two cases nothing is held back, and a crash may repeat the last message.
		letGo := rs.held != 0 && rs.held == rs.mayRelease && last <= rs.safe.seq
		alone := rs.held == 0 && len(list) == 1 && rs.doubt > firstDoubt
		if last <= rs.acked || letGo || alone {
			list = slices.DeleteFunc(slices.Clone(list), mayFreeID)
		} else {
			hold = last
		}
	}
	rs.held = hold
	rs.noteStored(list, through.id)
	return rs.changedPages(list, through.id)
}

func (rs *receipts) noteStored(list []receipt, newestID uint16) {
	rs.stored = storedReceipts{
		newestID: newestID, any: len(list) > 0, counting: rs.counting(),
		qos2: !rs.counting() && slices.ContainsFunc(list, keepsID),
	}
}
