package spread

import (
	"context"
	"sync"
	"testing"
	"time"
)

// segment is how many bytes a connection sends before the node's next has its turn, as TCP's share a link.
const segment = 1460

// A network delays messages and counts their bytes. It loses none.
type network struct {
	trial
	life context.Context

	mu   sync.Mutex
	sent []float64
	// free is when each node's uplink has sent all that it has begun.
	free []time.Time
}

func newNetwork(t *testing.T, tr trial) *network {
	return &network{
		trial: tr, life: t.Context(), sent: make([]float64, len(tr.OneWay)), free: make([]time.Time, len(tr.OneWay)),
	}
}

// measure returns the bytes that each node sends during f.
func (n *network) measure(f func()) []float64 {
	n.mu.Lock()
	clear(n.sent)
	n.mu.Unlock()
	f()
	n.mu.Lock()
	defer n.mu.Unlock()
	return append([]float64(nil), n.sent...)
}

// A flow is one direction of a connection.
type flow struct {
	*network
	from, to int
	deliver  func([]byte)

	// The network's mutex guards these. left is how much of waiting[0] has gone.
	waiting, flying [][]byte
	left            int
	// delivering keeps messages in order that arrive at the same instant.
	delivering sync.Mutex
}

func (f *flow) send(message []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.sent[f.from] += float64(len(message))
	if f.Uplink == 0 {
		f.launch(message)
	} else if f.waiting = append(f.waiting, message); len(f.waiting) == 1 {
		f.takeTurn()
	}
}

func (f *flow) takeTurn() {
	size := min(segment, len(f.waiting[0])-f.left)
	wait := max(time.Until(f.free[f.from]), 0) + time.Duration(size)*time.Second/time.Duration(f.Uplink)
	f.free[f.from] = time.Now().Add(wait)
	time.AfterFunc(wait, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.left += size; f.left == len(f.waiting[0]) {
			f.launch(f.waiting[0])
			f.waiting, f.left = f.waiting[1:], 0
		}
		if len(f.waiting) > 0 {
			f.takeTurn()
		}
	})
}

func (f *flow) launch(message []byte) {
	f.flying = append(f.flying, message)
	time.AfterFunc(f.OneWay[f.from][f.to], func() {
		f.delivering.Lock()
		defer f.delivering.Unlock()
		f.mu.Lock()
		next := f.flying[0]
		f.flying = f.flying[1:]
		f.mu.Unlock()
		if f.life.Err() == nil {
			f.deliver(next)
		}
	})
}
