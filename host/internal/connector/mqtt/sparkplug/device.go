package sparkplug

import (
	"bytes"
	"cmp"
	"time"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// maxHeld bounds the bytes of all held messages. Past it, none waits.
const maxHeld = 8 << 20

// A status says how far a device's birth can be relied on. It is stored.
type status uint8

const (
	// dead: its tags are stale, or it has no birth.
	dead status = iota
	living
	// awaited: its node has been born again, and it has not yet.
	awaited
)

// A device has the metrics of one birth: those of a device, or a node's own.
type device struct {
	parent *node
	address
	// opening starts each of its records.
	opening []byte
	// birth is nil until one comes. The last is kept after a death, to be compared with the next.
	birth  *birth
	status status
	// until is when it stops being awaited.
	until time.Duration
	held  []held
	// newest is the latest event time in its last message, and floor that of its last birth or death.
	newest, floor int64
}

// A held message waits for a birth to show that the last one still holds.
type held struct {
	record.Message
	number uint64
	now    int64
	until  time.Duration
	// trusted says that nothing but a gap speaks against the last birth, so that it is used if no other comes.
	trusted bool
}

func (m *held) size() int { return 256 + len(m.Payload) + len(m.Origin.Source.Name) }

func deviceSize(a address) int { return 512 + 4*(len(a.group)+len(a.node)+len(a.device)) }

func newDevice(n *node, a address) *device {
	return &device{parent: n, address: a, opening: opening(a)}
}

func (d *device) setStatus(s status, until time.Duration) {
	if s != d.status || until != d.until {
		d.status, d.until = s, until
		d.parent.host.store(statusPage+d.String(), d.encodeStatus())
	}
}

func (d *device) onBirth(in arrival) (err error) {
	n, h, before := d.parent, d.parent.host, d.birth
	n.hear(in, d.device == "")
	b := before
	if page := encodeBirth(in.payload); b == nil || !bytes.Equal(page, b.page) {
		if b, err = decodeBirth(d.address, page); err != nil {
			return err
		}
		growth := b.size
		if before != nil {
			growth -= before.size
		}
		if !h.makeRoom(growth, n) {
			return errFull
		}
		h.known += growth
		h.store(birthPage+d.String(), page)
	}
	if len(d.held) > 0 && before != nil && (b == before || before.confirmedBy(b)) {
		d.release(len(d.held), func(*held) *birth { return b })
	} else {
		d.release(len(d.held), func(*held) *birth { return nil })
	}
	// A birth's values may have been set months ago. They count from the birth, so that they are not late.
	at := d.settle(cmp.Or(in.sent(), in.now))
	if d.status != dead && b != before {
		w := d.writer(in.Message)
		for t := range before.root.tags() {
			if b.byPath[t.path] == nil {
				w.stale(t, at)
			}
		}
	}
	d.birth, d.floor = b, at
	if d.setStatus(living, 0); d.device == "" {
		n.onBirth(in)
	} else if n.devices[""].status != living {
		n.wantRebirth("a device was born, but not its node")
	}
	d.write(in, b, at)
	return nil
}

func (d *device) onData(in arrival) {
	n, h := d.parent, d.parent.host
	n.hear(in, false)
	trusted := d.status == living
	if !trusted {
		n.wantRebirth("data came without a birth")
	}
	if len(d.held) > 0 || d.birth != nil && (!trusted || h.watched < n.doubtUntil) && in.needsBirth() {
		m := held{Message: *in.Message, number: h.lastHeld + 1, now: in.now, trusted: trusted}
		if h.heldBytes+m.size() <= maxHeld {
			if m.Payload, h.lastHeld = bytes.Clone(m.Payload), m.number; !trusted && in.needsBirth() {
				m.until = h.watched + birthWait
			}
			d.hold(m)
			h.store(heldName(m.number), m.encode())
			return
		}
		d.release(len(d.held), d.fallback)
	}
	d.writeData(in, d.fallback(&held{trusted: trusted}))
}

func (d *device) writeData(in arrival, b *birth) {
	if !d.write(in, b, 0) && b != nil {
		d.parent.wantRebirth("data has a metric that its birth lacks")
	}
}

func (d *device) hold(m held) {
	d.held = append(d.held, m)
	d.parent.host.heldBytes += m.size()
	d.parent.wait()
}

// fallback returns the birth to read a message by when no new one has come, or nil.
func (d *device) fallback(m *held) *birth {
	if m.trusted {
		return d.birth
	}
	return nil
}

// release decodes the first held messages.
func (d *device) release(count int, by func(*held) *birth) {
	h := d.parent.host
	for i := range d.held[:count] {
		m := &d.held[i]
		if err := h.earlier.parse(m.Payload, h.options.MaxSize); err != nil {
			h.reject(&m.Message, err)
		} else {
			d.writeData(arrival{&m.Message, &h.earlier, m.now}, by(m))
		}
		h.heldBytes -= m.size()
		h.store(heldName(m.number), nil)
	}
	if clear(d.held[:count]); count == len(d.held) {
		d.held = nil
	} else {
		d.held = d.held[count:]
	}
}

// expire ends the waits that are over.
func (d *device) expire() {
	n, watched, due := d.parent, d.parent.host.watched, 0
	for ; due < len(d.held); due++ {
		m := &d.held[due]
		// Once the node's birth has come, the device's is on its way.
		if watched < m.until || m.trusted && (watched < n.doubtUntil || d.status == awaited) {
			break
		}
	}
	if d.release(due, d.fallback); d.status == awaited && watched >= d.until {
		d.end(n.now(arrival{}), n.cause())
	}
}

func (d *device) end(at int64, cause *record.Message) {
	d.release(len(d.held), d.fallback)
	d.outdate(at, cause)
	d.setStatus(dead, 0)
}

// outdate gives each tag a stale record, unless the device is dead already.
func (d *device) outdate(at int64, cause *record.Message) {
	if d.status == dead {
		return
	}
	d.floor = max(at, d.newest+int64(time.Millisecond))
	w := d.writer(cause)
	for t := range d.birth.root.tags() {
		w.stale(t, d.floor)
	}
}

// maxJitter is how far a death's time, which is an estimate, may be from the times that the node gives.
const maxJitter = int64(5 * time.Second)

// settle returns the event time of a live value, which must not count before the birth or death that it followed.
func (d *device) settle(at int64) int64 {
	if at < d.floor && at > d.floor-maxJitter {
		return d.floor
	}
	return at
}

func (d *device) forget() {
	h := d.parent.host
	if h.known -= deviceSize(d.address); d.birth != nil {
		h.known -= d.birth.size
		h.store(birthPage+d.String(), nil)
		h.store(statusPage+d.String(), nil)
	}
	delete(d.parent.devices, d.device)
}
