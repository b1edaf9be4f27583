package trend

import "github.com/brume-edge/brume/sdk/go/actor"

// A fit sums up points for a least-squares line. It keeps means, and sums of
// products of distances from them, so that large times and values cancel nothing.
//
// Products are wrapped in float64() to forbid fused multiply-add, which would
// make the last digits differ between processors, and from those of a module.
type fit struct {
	count int64
	// origin is a time near the points. x is their mean time, in seconds after it.
	origin     actor.Time
	x, y       float64
	xx, xy, yy float64
}

func point(t actor.Time, y float64) fit { return fit{count: 1, origin: t, y: y} }

// add takes in the points of g.
func (f *fit) add(g fit) {
	if f.count == 0 {
		*f = g
		return
	}
	dx, dy := g.origin.Sub(f.origin).Seconds()+g.x-f.x, g.y-f.y
	share := float64(g.count) / float64(f.count+g.count)
	weight := float64(f.count) * share
	f.count += g.count
	f.x += float64(dx * share)
	f.y += float64(dy * share)
	f.xx += g.xx + float64(dx*dx*weight)
	f.xy += g.xy + float64(dx*dy*weight)
	f.yy += g.yy + float64(dy*dy*weight)
}

// remove undoes add, but for rounding errors in proportion to the sums as they were.
func (f *fit) remove(g fit) {
	if f.count == g.count {
		*f = fit{}
		return
	}
	g.count, g.xx, g.xy, g.yy = -g.count, -g.xx, -g.xy, -g.yy
	f.add(g)
}

// slope is the change in a second. There is none while all the points have one time.
func (f *fit) slope() (slope float64, ok bool) {
	if f.xx <= 0 {
		return 0, false
	}
	return f.xy / f.xx, true
}

// at returns the line's value at a time.
func (f *fit) at(t actor.Time) float64 {
	slope, _ := f.slope()
	return f.y + float64(slope*(t.Sub(f.origin).Seconds()-f.x))
}

func (f *fit) EncodeState(e *actor.Encoder) {
	e.Int(f.count)
	e.Time(f.origin)
	e.Float(f.y)
	if f.count > 1 {
		e.Float(f.x)
		e.Float(f.xx)
		e.Float(f.xy)
		e.Float(f.yy)
	}
}

func (f *fit) DecodeState(d *actor.Decoder) {
	if *f = (fit{count: d.Int(), origin: d.Time(), y: d.Float()}); f.count > 1 {
		f.x, f.xx, f.xy, f.yy = d.Float(), d.Float(), d.Float(), d.Float()
	}
}
