package channel

import (
	"sync"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// A batch gathers what becomes one delivery. It is used again, since growing one costs nearly as much as decoding it.
type batch struct{ carried []record.Carried }

var spareBatches = sync.Pool{New: func() any { return new(batch) }}

func newBatch() *batch { return spareBatches.Get().(*batch) }

// take adds the items that are not repeats. The caller has seen that there is no gap before them.
func (b *batch) take(r *run, items []item) {
	for i := range items {
		if it := &items[i]; it.seq > r.last {
			if r.last, r.ended = it.seq, it.Kind == record.CarriedEnd; !r.ended {
				b.carried = append(b.carried, it.Carried)
			}
		}
	}
}

// seal returns the delivery. releaseMessages, if not nil, frees what its records point into.
func (b *batch) seal(releaseMessages func()) stream.Delivery {
	d := stream.Delivery{Release: func() {
		clear(b.carried)
		b.carried = b.carried[:0]
		if spareBatches.Put(b); releaseMessages != nil {
			releaseMessages()
		}
	}}
	if len(b.carried) > 0 {
		d.Carried = b.carried
	}
	return d
}
