// Package sparkplug is a host application of Sparkplug B 3.0 that only reads. It turns the messages of edge nodes
// into a record for each metric, and says what to store and whom to ask for a rebirth. It has no clock, disk or
// network.
package sparkplug

import (
	"bytes"
	"cmp"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/core/tag"
)

// maxKnown bounds the memory of all nodes, devices and births. That is room for about 180,000 tags.
const maxKnown = 64 << 20

var errFull = fmt.Errorf("the input's births would take more than %d MiB; divide its topics among several inputs",
	maxKnown>>20)

// Options configure a Host.
type Options struct {
	// MaxSize bounds a value, and what a compressed message holds.
	MaxSize int
	// Passive keeps the Host from asking for rebirths.
	Passive bool
	Log     *slog.Logger
}

// A Host follows the edge nodes of one input. It serves one goroutine, but any may use Board and Events.
type Host struct {
	Board tag.Board

	options Options
	nodes   map[address]*node
	// known is about the memory that the nodes take, and heldBytes that of their held messages.
	known, heldBytes int
	// lastHeld numbers the held messages.
	lastHeld uint64

	// watched is how long the input has been connected, in all its runs. Every wait is measured by it, so an outage
	// ends none, and a step of the host's clock does not matter.
	watched time.Duration
	// connection counts those of this run.
	connection int
	// waiting has the nodes that may have something due. They were last looked at when watched was checked.
	waiting        map[*node]struct{}
	checked, swept time.Duration

	// payload is the message in hand, and earlier a held one that it sets free.
	payload, earlier payload
	// out, changed and heard gather what the next Flush returns.
	out     *Batch
	changed stream.Pages
	heard   []*node

	gaps, deaths, requests atomic.Int64
}

// New returns a Host that goes on from the stored pages. It ignores those that are not its own.
func New(options Options, stored stream.Pages) (*Host, error) {
	h := &Host{options: options, nodes: map[address]*node{}, waiting: map[*node]struct{}{}, out: newBatch()}
	return h, h.restore(stored)
}

// Events returns what the Host has counted in this run.
func (h *Host) Events() map[string]int64 {
	return map[string]int64{"gaps": h.gaps.Load(), "deaths": h.deaths.Load(), "rebirth_requests": h.requests.Load()}
}

// Connected begins a connection to the broker.
func (h *Host) Connected() { h.connection++ }

// Tick is how often Advance should be called while Waiting is true.
const Tick = 100 * time.Millisecond

// Waiting reports whether anything may happen without a further message.
func (h *Host) Waiting() bool { return len(h.waiting) > 0 }

// Advance says that the input has been connected for some more time.
func (h *Host) Advance(elapsed time.Duration) {
	if h.watched += elapsed; h.watched-h.checked < Tick {
		return
	}
	h.checked = h.watched
	for n := range h.waiting {
		if !n.expire() {
			delete(h.waiting, n)
		}
	}
}

// Receive takes a message whose origin is its topic, and that arrived at the time now. It keeps none of its payload.
func (h *Host) Receive(m *record.Message, now int64) {
	k, a, err := parseTopic(m.Origin.Source.Name)
	if err != nil {
		h.reject(m, cmp.Or(m.Err, err))
	}
	if k == forOthers {
		return
	}
	if err = m.Err; err == nil {
		err = h.payload.parse(m.Payload, h.options.MaxSize)
	}
	if err == nil {
		err = h.apply(k, a, arrival{m, &h.payload, now})
	}
	if err == nil {
		return
	}
	// The birth before one that cannot be used no longer holds.
	if n := h.nodes[address{a.group, a.node, ""}]; n != nil && k == isBirth {
		n.end(a.device, arrival{m, &payload{}, now})
	}
	h.reject(m, err)
}

// An arrival is a message, its content, and the host's time when it came.
type arrival struct {
	*record.Message
	*payload
	now int64
}

func (h *Host) apply(k kind, a address, in arrival) error {
	n := h.nodes[address{a.group, a.node, ""}]
	if k == isDeath {
		if n != nil {
			n.onDeath(a.device, in)
		}
		return nil
	}
	if (n == nil || n.devices[a.device] == nil) && !h.makeRoom(2*deviceSize(a), nil) {
		return errFull
	}
	d := h.device(a)
	if k == isBirth {
		return d.onBirth(in)
	}
	d.onData(in)
	return nil
}

// device returns the one at an address, and makes it and its node if need be.
func (h *Host) device(a address) *device {
	own := address{a.group, a.node, ""}
	n := h.nodes[own]
	if n == nil {
		n = &node{host: h, address: own, devices: map[string]*device{}}
		h.nodes[own] = n
		n.add("")
	}
	if n.devices[a.device] == nil {
		n.add(a.device)
	}
	return n.devices[a.device]
}

// makeRoom reports whether size more bytes fit. If need be it forgets the dead, except those of one node.
func (h *Host) makeRoom(size int, spared *node) bool {
	if h.known+size > maxKnown && h.watched >= h.swept {
		h.swept = h.watched + time.Second
		for _, n := range h.nodes {
			if n != spared {
				n.forgetDead()
			}
		}
	}
	return h.known+size <= maxKnown
}

// reject makes a dead letter of a whole message.
func (h *Host) reject(m *record.Message, cause error) {
	letter := *m
	letter.Payload, letter.Err = bytes.Clone(m.Payload), cause
	h.out.Messages = append(h.out.Messages, letter)
}

// Flush returns all that has come of the calls since the last one.
func (h *Host) Flush() *Batch {
	b := h.out
	b.MustWrite = len(h.changed) > 0
	b.Pages = h.changedPages()
	if b.failed > maxNamed {
		h.options.Log.Warn("more tags have no value", "count", b.failed-maxNamed)
	}
	h.out = newBatch()
	return b
}
