package aggregate

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"

	"github.com/brume-edge/brume/sdk/go/actor"
)

const (
	// roomyBins is how many bins a sketch fills before it gives up precision.
	roomyBins = 128
	// maxShift leaves 6 of a float's 52 bits. The middle of a bin is then within 0.79% of its values, and all floats
	// together have under 2¹⁸ bins.
	maxShift = 46
)

// A sketch counts numbers in bins, by the leading bits of their floats. It drops as few bits as it must, so it is exact
// for few different values, and does not depend on the order of additions and merges.
type sketch struct {
	// shift is the number of bits dropped.
	shift           uint
	bins            tally[int64]
	lowest, highest float64
}

// binOf returns a key that sorts as x does. Zero has a bin to itself, and negative numbers mirror the others.
func binOf(x float64, shift uint) int64 {
	key := int64(math.Float64bits(math.Abs(x)))
	if x < 0 {
		key = -key
	}
	return shifted(key, shift)
}

func shifted(key int64, by uint) int64 {
	switch {
	case key > 0:
		return (key-1)>>by + 1
	case key < 0:
		return key >> by
	}
	return 0
}

func (s *sketch) add(x float64) {
	s.widen(x, x)
	s.bins.add(binOf(x, s.shift), 1)
	s.fit()
}

func (s *sketch) merge(from *sketch) {
	s.widen(from.lowest, from.highest)
	if s.coarsen(from.shift); from.shift < s.shift {
		from = from.clone()
		from.coarsen(s.shift)
	}
	s.bins = s.bins.plus(from.bins)
	s.fit()
}

func (s *sketch) clone() *sketch {
	c := *s
	c.bins = slices.Clone(s.bins)
	return &c
}

func (s *sketch) widen(lowest, highest float64) {
	if len(s.bins) > 0 {
		lowest, highest = min(lowest, s.lowest), max(highest, s.highest)
	}
	s.lowest, s.highest = lowest, highest
}

func (s *sketch) fit() {
	for len(s.bins) > roomyBins && s.shift < maxShift {
		s.coarsen(s.shift + 1)
	}
}

// coarsen raises the shift, if it is lower.
func (s *sketch) coarsen(shift uint) {
	if shift <= s.shift {
		return
	}
	fine := s.bins
	s.bins = s.bins[:0]
	for _, b := range fine {
		s.bins.append(bin[int64]{shifted(b.key, shift-s.shift), b.amount})
	}
	s.shift = shift
}

// quantile returns the lowest of the n values that at least a share of them do not exceed.
func (s *sketch) quantile(share float64, n int64) float64 {
	// As floats, 0.07 × 100 is a little over 7.
	rank := int64(math.Ceil(share * float64(n) * (1 - 1e-15)))
	if rank <= 1 {
		return s.lowest
	}
	if rank < n {
		for _, b := range s.bins {
			if rank -= b.amount; rank <= 0 {
				return min(max(s.middle(b.key), s.lowest), s.highest)
			}
		}
	}
	return s.highest
}

// middle returns the middle of a bin, with no more digits than its width warrants.
func (s *sketch) middle(key int64) float64 {
	switch {
	case key < 0:
		return -s.middle(-key)
	case key == 0 || s.shift == 0:
		return math.Float64frombits(uint64(key))
	}
	x := math.Float64frombits(uint64(key)<<s.shift - 1<<(s.shift-1))
	decimals := 3 + int(maxShift-s.shift)*3/10 // Ten bits are three digits.
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'e', decimals, 64), 64)
	return x
}

// encode packs the bins as varints: the step from the key before, then the amount.
func (s *sketch) encode(e *actor.Encoder) {
	e.Int(int64(s.shift))
	e.Float(s.lowest)
	e.Float(s.highest)
	packed, previous := make([]byte, 0, 4*roomyBins), int64(0)
	for _, b := range s.bins {
		packed = binary.AppendUvarint(binary.AppendUvarint(packed, uint64(b.key-previous)), uint64(b.amount))
		previous = b.key
	}
	e.Bytes(packed)
}

func (s *sketch) decode(d *actor.Decoder) {
	s.shift, s.lowest, s.highest, s.bins = uint(d.Int()), d.Float(), d.Float(), s.bins[:0]
	for packed, key := d.Bytes(), int64(0); len(packed) > 0; {
		step, n := binary.Uvarint(packed)
		amount, m := binary.Uvarint(packed[max(n, 0):])
		if n <= 0 || m <= 0 {
			panic("a stored quantile is malformed")
		}
		key += int64(step)
		s.bins, packed = append(s.bins, bin[int64]{key, int64(amount)}), packed[n+m:]
	}
}
