package sparkplug

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/core/record"
)

const (
	// reorderWait is how long a message may be overtaken, as in a cluster of brokers, before it counts as lost.
	reorderWait = 500 * time.Millisecond
	// birthWait is how long data waits for a birth to confirm its aliases. It is less than the default max_delay.
	birthWait = 4 * time.Second
	// devicesWait is how long after a node's birth its devices have to be born again.
	devicesWait = 30 * time.Second
	// longOutage is the shortest that ends the values from before it, if messages were lost.
	longOutage = 5 * time.Second
)

// A node is an edge node: one MQTT client, which numbers its own and its devices' messages in one sequence.
type node struct {
	host *Host
	address
	// devices has the node's own metrics under "".
	devices map[string]*device

	bdSeq    uint64
	hasBdSeq bool
	sequence sequence
	rebirth  rebirth
	// sent is the node's own time in its latest message. That came when the host had watched for heard, and on the
	// given connection.
	sent       int64
	heard      time.Duration
	connection int
	// A gap counts at lostAt, unless it is filled. Until doubtUntil, it may have hidden a birth.
	lostAt, doubtUntil time.Duration
	unsaved            bool
}

// now is the node's own time, which need not be the host's. It stands still in an outage, as watermarks do.
func (n *node) now(in arrival) int64 {
	if n.sent == 0 {
		return in.now
	}
	return n.sent + int64((n.host.watched - n.heard).Truncate(time.Millisecond))
}

func (n *node) add(name string) {
	d := newDevice(n, address{n.group, n.node, name})
	n.devices[name], n.host.known = d, n.host.known+deviceSize(d.address)
}

func (n *node) sorted() []*device {
	return slices.SortedFunc(maps.Values(n.devices), func(a, b *device) int { return cmp.Compare(a.device, b.device) })
}

func (n *node) wait() { n.host.waiting[n] = struct{}{} }

// touch has the next Flush store the node.
func (n *node) touch() {
	if !n.unsaved {
		n.unsaved, n.host.heard = true, append(n.host.heard, n)
	}
}

// hear follows the sequence and the node's clock. isFirst is true for a node's birth, which begins a sequence.
func (n *node) hear(in arrival, isFirst bool) {
	h, sent := n.host, cmp.Or(in.sent(), in.now)
	resumed, broken := n.connection != h.connection, isFirst
	if isFirst {
		n.sequence, n.lostAt, n.doubtUntil = sequence{}, 0, 0
	}
	if wentBack := in.seq < n.sequence.next; in.hasSeq && n.sequence.skipsTo(in.seq, !resumed) {
		n.doubt(wentBack || resumed)
		broken = true
	}
	if broken && resumed && sent-n.now(in) > int64(longOutage) {
		// Nobody knows what the tags did meanwhile.
		for _, d := range n.sorted() {
			d.outdate(n.now(in), in.Message)
		}
	}
	n.sent, n.heard, n.connection = sent, h.watched, h.connection
	n.touch()
}

// doubt notes a gap in the sequence. If that is likely to have hidden a birth, data waits out the request's pause too.
func (n *node) doubt(likely bool) {
	now, r := n.host.watched, &n.rebirth
	if n.lostAt == 0 {
		n.lostAt = now + reorderWait
	}
	if likely && !r.urgent && !r.unanswered {
		r.urgent = true
		n.doubtUntil = max(now, r.allowed()) + birthWait
	} else if now >= n.doubtUntil {
		n.doubtUntil = now + birthWait
	}
	n.wait()
}

// onBirth begins a session, or the same one again. The devices' births are to follow.
func (n *node) onBirth(in arrival) {
	n.bdSeq, n.hasBdSeq = in.bdSeq()
	n.rebirth.wanted, n.rebirth.urgent, n.rebirth.unanswered = false, false, false
	for _, d := range n.devices {
		if d.device != "" && d.status != dead {
			d.setStatus(awaited, n.host.watched+devicesWait)
			n.wait()
		}
	}
}

func (n *node) onDeath(device string, in arrival) {
	if device != "" {
		n.hear(in, false)
	} else if bdSeq, ok := in.bdSeq(); ok && n.hasBdSeq && bdSeq != n.bdSeq {
		return // It is the will of an earlier connection.
	}
	n.host.deaths.Add(1)
	n.end(device, in)
}

// end makes a device's tags stale, or with none those of the whole node. It goes by the node's clock, since a will's
// timestamp is that of its connection's start.
func (n *node) end(device string, in arrival) {
	if device != "" {
		if d := n.devices[device]; d != nil {
			d.end(n.now(in), in.Message)
		}
		return
	}
	for _, d := range n.sorted() {
		d.end(n.now(in), in.Message)
	}
	n.hasBdSeq, n.sequence, n.lostAt, n.doubtUntil, n.rebirth.wanted = false, sequence{}, 0, 0, false
	n.touch()
}

// expire does what is due, and reports whether more may be later.
func (n *node) expire() (waiting bool) {
	h := n.host
	switch {
	case n.lostAt == 0:
	case n.sequence.whole():
		if n.lostAt = 0; !n.rebirth.wanted && !n.rebirth.unanswered { // Otherwise an earlier gap still counts.
			n.doubtUntil, n.rebirth.urgent = 0, false
			n.touch()
		}
	case h.watched >= n.lostAt:
		h.gaps.Add(1)
		n.lostAt, n.sequence.missing = 0, [4]uint64{}
		n.wantRebirth("messages were lost")
	}
	n.askIfDue()
	for _, d := range n.devices {
		d.expire()
		waiting = waiting || len(d.held) > 0 || d.status == awaited
	}
	return waiting || n.lostAt != 0 || n.rebirth.wanted
}

// cause stands for a message in records that no message has led to.
func (n *node) cause() *record.Message {
	return &record.Message{Origin: record.Origin{Source: &record.Source{Name: n.topic("NBIRTH")}}}
}

func (n *node) topic(verb string) string {
	return Namespace + "/" + n.group + "/" + verb + "/" + n.node
}

// forgetDead removes the devices that are dead, and the node if it has no others.
func (n *node) forgetDead() {
	gone := func(d *device) bool { return d.status == dead && len(d.held) == 0 }
	for name, d := range n.devices {
		if name != "" && gone(d) {
			d.forget()
		}
	}
	if own := n.devices[""]; len(n.devices) == 1 && gone(own) {
		own.forget()
		delete(n.host.nodes, n.address)
		delete(n.host.waiting, n)
		n.unsaved = false
		n.host.store(nodePage+n.String(), nil)
	}
}

// A sequence follows the numbers of a node's messages, which wrap at 256.
type sequence struct {
	next  uint8
	begun bool
	// missing has a bit for each number that was skipped.
	missing [4]uint64
}

// skipsTo notes a number, and reports whether any were skipped. If mayRepeat, the last one again is no gap.
func (s *sequence) skipsTo(seq uint8, mayRepeat bool) (skipped bool) {
	word, bit := &s.missing[seq/64], uint64(1)<<(seq%64)
	switch {
	case !s.begun, seq == s.next, seq == s.next-1 && mayRepeat:
	case *word&bit != 0:
		*word &^= bit
		return false
	default:
		for skipped = true; s.next != seq; s.next++ {
			s.missing[s.next/64] |= 1 << (s.next % 64)
		}
	}
	s.next, s.begun = seq+1, true
	return skipped
}

func (s *sequence) whole() bool { return s.missing == [4]uint64{} }
