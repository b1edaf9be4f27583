package sparkplug

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// PagePrefix starts the name of each page of a Host.
const PagePrefix = "sparkplug "

// A Host is stored in pages, so that a commit writes only what has changed. For data, that is the clock and some 30
// bytes for each node that sent any. The names sort so that a page comes after those that it depends on.
const (
	pageVersion = 1

	// These three are followed by an address.
	birthPage  = PagePrefix + "birth "
	nodePage   = PagePrefix + "node "
	statusPage = PagePrefix + "status "

	clockPage = PagePrefix + "clock"
	// heldPage is followed by the message's number.
	heldPage = PagePrefix + "held "
)

func heldName(number uint64) string { return fmt.Sprintf("%s%016x", heldPage, number) }

// store has the next Flush write a page, or remove it if it is nil.
func (h *Host) store(name string, page []byte) {
	if h.changed == nil {
		h.changed = stream.Pages{}
	}
	h.changed[name] = page
}

func (h *Host) changedPages() stream.Pages {
	h.store(clockPage, wire.Int([]byte{pageVersion}, int64(h.watched)))
	for _, n := range h.heard {
		if n.unsaved {
			h.store(nodePage+n.String(), n.encode())
		}
		n.unsaved = false
	}
	pages := h.changed
	clear(h.heard)
	h.changed, h.heard = nil, h.heard[:0]
	return pages
}

func (n *node) encode() []byte {
	page := append(make([]byte, 0, 48), pageVersion)
	page = wire.Uint(wire.Bool(page, n.hasBdSeq), n.bdSeq)
	page = wire.Uint(wire.Bool(page, n.sequence.begun), uint64(n.sequence.next))
	page = wire.Int(wire.Int(wire.Int(page, n.sent), int64(n.heard)), int64(n.doubtUntil))
	// A restart gives up on the messages that are missing.
	page = wire.Bool(wire.Bool(page, n.rebirth.wanted || !n.sequence.whole()), n.rebirth.unanswered)
	return wire.Int(wire.Int(wire.Bool(page, n.rebirth.urgent), int64(n.rebirth.asked)), int64(n.rebirth.pause))
}

func (n *node) decode(r *wire.Reader) {
	n.hasBdSeq, n.bdSeq = r.Bool(), r.Uint()
	n.sequence.begun, n.sequence.next = r.Bool(), uint8(r.Uint())
	n.sent, n.heard, n.doubtUntil = r.Int(), time.Duration(r.Int()), time.Duration(r.Int())
	n.rebirth = rebirth{
		wanted: r.Bool() && !n.host.options.Passive, unanswered: r.Bool(), urgent: r.Bool(),
		asked: time.Duration(r.Int()), pause: time.Duration(r.Int()), why: "it was due before a restart",
	}
	n.wait()
}

// encodeStatus returns nil for a living device, which most are.
func (d *device) encodeStatus() []byte {
	if d.status == living {
		return nil
	}
	return wire.Int(wire.Uint([]byte{pageVersion}, uint64(d.status)), int64(d.until))
}

func (m *held) encode() []byte {
	page := record.AppendMeta(wire.String([]byte{pageVersion}, m.Origin.Source.Name), m.Meta)
	return wire.Bytes(wire.Bool(wire.Int(wire.Int(page, m.now), int64(m.until)), m.trusted), m.Payload)
}

func (h *Host) restore(pages stream.Pages) error {
	for _, name := range slices.Sorted(maps.Keys(pages)) {
		if !strings.HasPrefix(name, PagePrefix) {
			continue
		}
		if err := h.restorePage(name, pages[name]); err != nil {
			return fmt.Errorf("cannot read what is stored as %q: %w", name, err)
		}
	}
	return nil
}

func (h *Host) restorePage(name string, page []byte) (err error) {
	r := wire.NewReader(page, pageVersion)
	_, rest, _ := strings.Cut(name[len(PagePrefix):], " ")
	switch strings.TrimSuffix(name, rest) {
	case clockPage:
		h.watched = time.Duration(r.Int())
		return r.Err()
	case heldPage:
		return h.restoreHeld(rest, &r)
	}
	d := h.device(parseAddress(rest))
	switch strings.TrimSuffix(name, rest) {
	case birthPage:
		if d.birth, err = decodeBirth(d.address, page); err != nil {
			return err
		}
		d.status, h.known = living, h.known+d.birth.size
	case nodePage:
		d.parent.decode(&r)
	case statusPage:
		if s, until := status(r.Uint()), time.Duration(r.Int()); d.birth != nil {
			d.status, d.until = s, until
		}
	}
	return r.Err()
}

func (h *Host) restoreHeld(number string, r *wire.Reader) error {
	var m held
	m.Origin.Source, m.Meta = &record.Source{Name: r.Text()}, record.ReadMeta(r, nil, nil)
	m.now, m.until, m.trusted, m.Payload = r.Int(), time.Duration(r.Int()), r.Bool(), r.Bytes()
	if r.Err() != nil {
		return r.Err()
	}
	k, a, _ := parseTopic(m.Origin.Source.Name)
	if _, err := fmt.Sscanf(number, "%x", &m.number); err != nil || k != isData {
		return wire.ErrMalformed
	}
	h.lastHeld = m.number
	h.device(a).hold(m)
	return nil
}
