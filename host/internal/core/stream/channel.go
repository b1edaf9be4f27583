package stream

import (
	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/core/record"
)

// A channel's records wait in the outbox like any others. What only a channel
// needs goes with each as its first header.
const (
	envelopeName    = "brume_channel"
	envelopeVersion = 1
)

// Enclose returns the record that stands for c in the outbox. It reuses meta,
// which is nil or the metadata of an earlier result.
func Enclose(c *record.Carried, meta record.Meta) record.Record {
	var value []byte
	if len(meta) > 0 {
		value = meta[0].Value[:0]
	}
	value = wire.String(append(value, envelopeVersion, byte(c.Kind)), c.Port)
	value = appendOrigin(wire.Int(wire.Int(value, c.Watermark), c.Arrival), c.Origin)
	rec := c.Record
	rec.Meta = append(append(meta[:0], record.Header{Name: envelopeName, Value: value, Local: true}), c.Meta...)
	return rec
}

// Kind is that of the Carried which Enclose was given.
func (o *Outgoing) Kind() record.CarriedKind { return record.CarriedKind(o.Meta[0].Value[1]) }

// Carried undoes Enclose.
func (o *Outgoing) Carried(origins *Origins) (record.Carried, error) {
	if len(o.Meta) == 0 || o.Meta[0].Name != envelopeName {
		return record.Carried{}, wire.ErrMalformed
	}
	r := wire.NewReader(o.Meta[0].Value, envelopeVersion)
	c := record.Carried{Kind: record.CarriedKind(r.Uint()), Port: r.Text(), Record: record.Record{
		Payload: o.Payload, Key: o.Key, Meta: o.Meta[1:], Time: o.Time, Watermark: r.Int(), Arrival: r.Int(),
	}}
	c.Origin = origins.Join("", r.Bytes())
	return c, r.Err()
}

// A Confirmer is an Output whose receiver confirms records some time after they are sent.
// Its Write returns once they are on their way, and may wait to bound how many are. They
// stay in the outbox until confirmed, and after each Open all of those are written again.
type Confirmer interface {
	Output
	// News receives when Confirmed has something new to say. It may be received from during a Write.
	News() <-chan struct{}
	// Confirmed returns the Seq through which the receiver has committed. With resend,
	// which it reports once, the records after that are written again. An error leads to a new Open.
	Confirmed() (through uint64, resend bool, err error)
}
