package json

import "github.com/brume-edge/brume/host/internal/core/record"

// A run is a series of members whose values are one digit from 0 to 7, as a plant's
// on-off signals are. Every byte then has a fixed place, so a run is checked a
// block at a time without regard to its members.
type run struct {
	members, size int
	// blocks covers the run. The last overlaps the one before.
	blocks []block
	picks  []pick
}

// blockSize is also the least text that is worth a run.
const blockSize = 32

// A block matches text that equals want in the bits of mask. Those leave out the low three of a digit.
type block struct{ want, mask [blockSize]byte }

// differences is 0 if the eight bytes of text from at match.
func (b *block) differences(text *[blockSize]byte, at int) uint64 {
	return (le.Uint64(text[at:]) ^ le.Uint64(b.want[at:])) & le.Uint64(b.mask[at:])
}

// miss returns the place of the first byte that does not match. There must be one.
func (b *block) miss(text *[blockSize]byte) (at int) {
	for (text[at]^b.want[at])&b.mask[at] == 0 {
		at++
	}
	return at
}

// A pick is a wanted digit's place in a run, and its place in the row.
type pick struct{ at, field int }

// read reads the run at the start of text and returns -1, or else returns where text differs.
func (r *run) read(text []byte, row []record.Value) (miss int) {
	if len(text) <= r.size {
		return len(text)
	}
	blocks, last := r.blocks, r.size-blockSize
	for i := range blocks {
		at := min(i*blockSize, last)
		b, t := &blocks[i], (*[blockSize]byte)(text[at:at+blockSize])
		if b.differences(t, 0)|b.differences(t, 8)|b.differences(t, 16)|b.differences(t, 24) != 0 {
			return at + b.miss(t)
		}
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
	all        []*run
	want, mask []byte
}

// build finds the runs among members.
func (rs *runs) build(members []prediction) {
	for i := range members {
		members[i].run = nil
	}
	used := 0
	for start := 0; start < len(members); {
		end, size := start, 0
		for ; end < len(members) && members[end].digit; end++ {
			size += len(members[end].lead) + 1
		}
		if size >= blockSize {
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
	rs.want, rs.mask = rs.want[:0], rs.mask[:0]
	r.blocks, r.picks = r.blocks[:0], r.picks[:0]
	for i := range members {
		p := &members[i]
		for _, c := range p.lead {
			rs.add(c, 0xff)
		}
		if p.slot != nil {
			r.picks = append(r.picks, pick{len(rs.want), p.slot.field})
		}
		rs.add('0', 0xf8)
	}
	r.members, r.size = len(members), len(rs.want)
	for at := 0; at < r.size; at += blockSize {
		from := min(at, r.size-blockSize)
		r.blocks = append(r.blocks, block{[blockSize]byte(rs.want[from:]), [blockSize]byte(rs.mask[from:])})
	}
}

func (rs *runs) add(want, mask byte) { rs.want, rs.mask = append(rs.want, want), append(rs.mask, mask) }
