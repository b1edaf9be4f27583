package spread

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/cluster/mesh/link"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/replica"
)

// These are a node's, with the default failure_timeout.
const (
	tick      = 100 * time.Millisecond
	pingEvery = 200 * time.Millisecond
)

// A member is a Replica whose messages travel in the link's frames.
type member struct {
	*replica.Replica
	id     int
	flows  map[string]*flow
	stored replica.State
}

// A mesh runs one of its members at a time.
type mesh struct {
	sync.Mutex
	t       *testing.T
	held    *holders
	members []*member
	moved   *sync.Cond
}

func nearestFirst(t *testing.T, tr trial, net *network, held *holders) func([]byte) {
	m := &mesh{t: t, held: held}
	m.moved = sync.NewCond(m)
	var names []string
	for id := range tr.OneWay {
		names = append(names, "gw"+strconv.Itoa(id))
		config := replica.Config{
			Name: names[id], Boot: rand.Uint64() | 1, Fanout: tr.Nearest, Acks: 1, Lease: 12, OwnerTimeout: 12,
			MaxLog: 16 << 20, MaxMessage: 8 << 20,
		}
		m.members = append(m.members, &member{
			Replica: replica.New(config, replica.State{}), id: id, flows: map[string]*flow{},
		})
	}
	phases := rand.New(rand.NewPCG(1, uint64(tr.Origin)))
	m.Lock()
	defer m.Unlock()
	for _, from := range m.members {
		for _, to := range m.members {
			if to != from {
				from.flows[names[to.id]] = &flow{network: net, from: from.id, to: to.id, deliver: func(b []byte) {
					m.receive(names[from.id], to, b)
				}}
			}
		}
		roundTrip := func(name string) time.Duration {
			return tr.OneWay[from.id][from.flows[name].to] + tr.OneWay[from.flows[name].to][from.id]
		}
		peers := slices.Delete(slices.Clone(names), from.id, from.id+1)
		slices.SortStableFunc(peers, func(a, b string) int { return cmp.Compare(roundTrip(a), roundTrip(b)) })
		from.SetMembers(names)
		from.SetNearest(peers)
		from.Confirm(replica.Promise{Term: 1, Owner: names[tr.Origin]})
		go m.keepTime(from, net, time.Duration(phases.Int64N(int64(tick))))
	}
	owner := m.members[tr.Origin]
	owner.Lead(1)
	m.settle(owner)
	for slices.ContainsFunc(m.members, func(n *member) bool { return !n.Status().Whole }) {
		m.moved.Wait()
	}
	return func(data []byte) {
		m.Lock()
		defer m.Unlock()
		index, _ := owner.Propose(data)
		for m.settle(owner); owner.Acked() < index; {
			m.moved.Wait()
		}
	}
}

func (m *mesh) keepTime(n *member, net *network, wait time.Duration) {
	// The link's pings and their answers are charged, since the order of peers comes from them.
	pings := float64(2*link.FrameSize(0)*len(n.flows)) * float64(tick) / float64(pingEvery)
	for ; ; wait = tick {
		select {
		case <-net.life.Done():
			return
		case <-time.After(wait):
		}
		net.mu.Lock()
		net.sent[n.id] += pings
		net.mu.Unlock()
		m.Lock()
		n.Tick()
		m.settle(n)
		m.Unlock()
	}
}

func (m *mesh) receive(from string, to *member, frame []byte) {
	_, payload, err := link.ReadFrame(bytes.NewReader(frame), link.MaxPayload)
	var message replica.Message
	if err == nil {
		message, err = replica.DecodeMessage(payload)
	}
	if err != nil {
		m.t.Error(err)
		return
	}
	message.From = from
	m.Lock()
	defer m.Unlock()
	to.Step(message)
	m.settle(to)
}

// settle does what a member asks for. Its disk takes no time, and nor does Raft's.
func (m *mesh) settle(n *member) {
	for {
		out := n.Take()
		for _, message := range out.Messages {
			var frame bytes.Buffer
			_ = link.WriteFrame(&frame, 0, message.Append(nil))
			n.flows[message.To].send(frame.Bytes())
		}
		// The only snapshot is that of the empty store, before anything is measured.
		if out.Snapshot != "" {
			n.Restore(m.members[n.flows[out.Snapshot].to].stored)
		}
		write, ok := n.NextWrite()
		if !ok {
			m.moved.Broadcast()
			return
		}
		for _, e := range write.Entries {
			m.held.stored(n.id, e.Data)
		}
		n.stored = write.State
		n.Stored()
	}
}
