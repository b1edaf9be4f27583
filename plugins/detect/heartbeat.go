package detect

import (
	"slices"

	"github.com/brume-edge/brume/sdk/go/actor"
)

// beat repeats the values if nothing has been reported for the heartbeat's length. It takes a reading and no timer, so
// that the old values of a device that has died are never sent as new.
func (d *detect) beat(ctx *actor.Context, rec actor.Record, reported bool) {
	if !slices.ContainsFunc(d.watched.fields, rec.Has) {
		return
	}
	if !reported && d.reported.Has(ctx) {
		// Abs, since the device's clock may have been set back.
		if rec.Time().Sub(d.reported.Get(ctx)).Abs() < d.heartbeat {
			return
		}
		out := begin(ctx, rec)
		for i, value := range d.last.Get(ctx) {
			out.Value(d.watched.names[i], value)
		}
		d.send(out.End().Bool("heartbeat", true), rec)
	}
	d.reported.Set(ctx, rec.Time())
}
