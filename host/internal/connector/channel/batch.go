package channel

import (
	"sync"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// A parcel gathers what becomes one delivery. It is used again, since growing one costs nearly as much as decoding it.
type parcel struct{ carried []record.Carried }

var spareParcels = sync.Pool{New: func() any { return new(parcel) }}

func newParcel() *parcel { return spareParcels.Get().(*parcel) }

// take adds the items that are not repeats. The caller has seen that there is no gap before them.
func (p *parcel) take(l *life, items []item) {
	for i := range items {
		if it := &items[i]; it.seq > l.last {
			if l.last, l.ended = it.seq, it.Kind == record.CarriedEnd; !l.ended {
				p.carried = append(p.carried, it.Carried)
			}
		}
	}
}

// seal returns the delivery. releaseMessages, if not nil, frees what its records point into.
func (p *parcel) seal(releaseMessages func()) stream.Delivery {
	d := stream.Delivery{Release: func() {
		clear(p.carried)
		p.carried = p.carried[:0]
		if spareParcels.Put(p); releaseMessages != nil {
			releaseMessages()
		}
	}}
	if len(p.carried) > 0 {
		d.Carried = p.carried
	}
	return d
}
