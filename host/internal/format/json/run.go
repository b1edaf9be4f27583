package json

import (
	"math/bits"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// minRun is the fewest members that are worth a run. Their text fills at least a word.
const minRun = 3

// A run is a series of members whose values are one digit each, as a plant's
// on-off signals are. Every byte then has a fixed place, so a run is checked a
// word at a time without regard to its members.
type run struct {
	members, size int
	// words covers the run from its start, and last its final eight bytes.
	words []pattern
	last  pattern
	picks []pick
}

// A pattern matches eight bytes, of which some may be any digit.
type pattern struct {
	// want has the character 0 for a digit, sixes has 6 there, and mask 0xf0.
	// At other bytes, sixes has 0 and mask 0xff.
	want, sixes, mask uint64
}

// differences is 0 if w matches, and else has its lowest bit in the first byte that does not.
func (p *pattern) differences(w uint64) uint64 {
	w ^= p.want
	return (w | (w + p.sixes)) & p.mask
}

// A pick is a wanted digit's place in a run, and its place in the row.
type pick struct{ at, field int }

// read reads the run at the start of text and returns -1, or else returns where text differs.
func (r *run) read(text []byte, row []record.Value) (miss int) {
	if len(text) <= r.size {
		return len(text)
	}
	words := r.words
	for i := range words {
		if d := words[i].differences(load(text, 8*i)); d != 0 {
			return 8*i + bits.TrailingZeros64(d)/8
		}
	}
	if d := r.last.differences(load(text, r.size-8)); d != 0 {
		return r.size - 8 + bits.TrailingZeros64(d)/8
	}
	if !endsValue(text[r.size]) {
		return r.size
	}
	for _, p := range r.picks {
		set(&row[p.field], record.Int, uint64(text[p.at]-'0'), nil)
	}
	return -1
}

// runs holds the memory of a layout's runs, for reuse.
type runs struct {
	all               []*run
	want, sixes, mask []byte
}

// build finds the runs among members.
func (rs *runs) build(members []prediction) {
	for i := range members {
		members[i].run = nil
	}
	used := 0
	for start := 0; start < len(members); {
		end := start
		for end < len(members) && members[end].digit {
			end++
		}
		if end-start >= minRun {
			if used == len(rs.all) {
				rs.all = append(rs.all, new(run))
			}
			members[start].run = rs.all[used]
			rs.fill(rs.all[used], members[start:end])
			used++
		}
		start = end + 1
	}
}

func (rs *runs) fill(r *run, members []prediction) {
	rs.want, rs.sixes, rs.mask = rs.want[:0], rs.sixes[:0], rs.mask[:0]
	r.words, r.picks = r.words[:0], r.picks[:0]
	for i := range members {
		p := &members[i]
		for _, c := range p.lead {
			rs.add(c, 0, 0xff)
		}
		if p.slot != nil {
			r.picks = append(r.picks, pick{len(rs.want), p.slot.field})
		}
		rs.add('0', 6, 0xf0)
	}
	r.members, r.size = len(members), len(rs.want)
	for at := 0; at < r.size-8; at += 8 {
		r.words = append(r.words, rs.pattern(at))
	}
	r.last = rs.pattern(r.size - 8)
}

func (rs *runs) add(want, six, mask byte) {
	rs.want, rs.sixes, rs.mask = append(rs.want, want), append(rs.sixes, six), append(rs.mask, mask)
}

func (rs *runs) pattern(at int) pattern {
	return pattern{load(rs.want, at), load(rs.sixes, at), load(rs.mask, at)}
}
