package aggregate

import (
	"slices"
	"time"

	"github.com/brume-edge/brume/sdk/go/actor"
)

// A Summary holds each aggregate of a [Set] for some records. It is an [actor.Codec],
// and can be written and read as a part of another.
type Summary []partial

// Span returns the earliest and the latest event time. It needs [Set.KeepSpan].
func (s Summary) Span() (earliest, latest actor.Time) {
	p := &s[len(s)-1]
	return p.earliest, p.latest
}

// A stored partial begins with one number that packs its function, which parts of a total follow, cut, and n.
const (
	functionMask = 1<<4 - 1
	hasInts      = 1 << 4
	hasFloats    = 1 << 5
	isCut        = 1 << 6
	nShift       = 8
)

const layout actor.Layout = 0

// EncodeState implements actor.Codec.
func (s *Summary) EncodeState(e *actor.Encoder) {
	e.Int(int64(len(*s)))
	if len(*s) > 0 {
		e.Layout(layout)
	}
	for i := range *s {
		(*s)[i].encode(e)
	}
}

// DecodeState implements actor.Codec.
func (s *Summary) DecodeState(d *actor.Decoder) {
	n := int(d.Int())
	if *s = slices.Grow((*s)[:0], n)[:n]; n == 0 {
		return
	}
	indexes := d.Layout(layout)
	for i := range *s {
		(*s)[i].decode(d)
	}
	if indexes != nil {
		*s = s.at(indexes)
	}
}

// at returns the partials at the given indexes, followed by the span.
func (s Summary) at(indexes []int) Summary {
	moved := make(Summary, len(indexes), len(indexes)+1)
	for i, index := range indexes {
		if index < 0 || index >= len(s) || s[index].function == span {
			moved[i].function = unknown
		} else {
			moved[i] = s[index].clone() // Two aggregates may have the same index.
		}
	}
	if last := s[len(s)-1]; last.function == span {
		moved = append(moved, last)
	}
	return moved
}

func (p partial) clone() partial {
	p.items = slices.Clone(p.items)
	if p.byValue != nil {
		p.byValue = new(slices.Clone(*p.byValue))
	}
	if p.sketch != nil {
		p.sketch = p.sketch.clone()
	}
	return p
}

func (p *partial) encode(e *actor.Encoder) {
	head := p.n<<nShift | int64(p.function)
	if p.total.high != 0 || p.total.low != 0 {
		head |= hasInts
	}
	if p.total.float != 0 || p.total.excess != 0 {
		head |= hasFloats
	}
	if p.cut {
		head |= isCut
	}
	e.Int(head)
	switch p.function {
	case integral:
		e.Int(int64(p.held))
		fallthrough
	case sum, mean, delta:
		if head&hasInts != 0 {
			e.Int(p.total.high)
			e.Int(p.total.low)
		}
		if head&hasFloats != 0 {
			e.Float(p.total.float)
			e.Float(p.total.excess)
		}
	case stddev:
		e.Float(p.mean)
		e.Float(p.squares)
	case least, most, first, last:
		p.encodeItem(e, p.best)
	case distinct, collect:
		e.Int(int64(len(p.items)))
		for _, it := range p.items {
			p.encodeItem(e, it)
		}
	case span:
		e.Time(p.earliest)
		e.Time(p.latest)
	case timeIn:
		e.Int(int64(len(*p.times())))
		for _, b := range *p.times() {
			e.String(b.key)
			e.Int(b.amount)
		}
	case quantile:
		p.numbers().encode(e)
	}
}

func (p *partial) decode(d *actor.Decoder) {
	head := d.Int()
	p.function, p.n, p.cut = function(head&functionMask), head>>nShift, head&isCut != 0
	switch p.function {
	case integral:
		p.held = time.Duration(d.Int())
		fallthrough
	case sum, mean, delta:
		p.total = total{}
		if head&hasInts != 0 {
			p.total.high, p.total.low = d.Int(), d.Int()
		}
		if head&hasFloats != 0 {
			p.total.float, p.total.excess = d.Float(), d.Float()
		}
	case stddev:
		p.mean, p.squares = d.Float(), d.Float()
	case least, most, first, last:
		p.best = p.decodeItem(d)
	case distinct, collect:
		p.items = p.items[:0]
		for range d.Int() {
			p.items = append(p.items, p.decodeItem(d))
		}
	case span:
		p.earliest, p.latest = d.Time(), d.Time()
	case timeIn:
		times := p.times()
		*times = (*times)[:0]
		for range d.Int() {
			*times = append(*times, bin[string]{d.String(), d.Int()})
		}
	case quantile:
		p.numbers().decode(d)
	}
}

func (p *partial) timed() bool {
	return p.function == first || p.function == last || p.function == collect
}

func (p *partial) encodeItem(e *actor.Encoder, it item) {
	if e.Value(it.value); p.timed() {
		e.Time(it.time)
		e.Int(it.seq)
	}
}

func (p *partial) decodeItem(d *actor.Decoder) (it item) {
	if it.value = d.Value(); p.timed() {
		it.time, it.seq = d.Time(), d.Int()
	}
	return it
}
