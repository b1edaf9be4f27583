package channel

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

const packerVersion = 1

// A packer turns an output's records into messages, and refuses those that fit in none.
type packer struct {
	node, sender string
	// Messages name a run by its ID. firstRun is the name for the run that has none.
	runs     stream.Runs
	firstRun string
	// A message of several items is held to fill bytes, and one of a single item to limit.
	fill, limit int
	// hole is the latest stretch of refused records. It is the output's position,
	// since the next message must say that it follows the record before them.
	hole struct{ after, through uint64 }
	// oversized is the record that the broker found too large by itself.
	oversized stream.Refusal
	buffer    []byte
	origins   stream.Origins
}

func (p *packer) resume(resume stream.Resume) error {
	// An output that is dropped or named anew counts from 1 again, so its name is part of the first run's.
	p.runs, p.firstRun = resume.Runs, fmt.Sprintf("%s-%08x",
		resume.StoreID, crc32.ChecksumIEEE([]byte(resume.Name(p.node))))
	if resume.Position == nil {
		return nil
	}
	r := wire.NewReader(resume.Position, packerVersion)
	if p.hole.after, p.hole.through = r.Uint(), r.Uint(); r.Err() != nil || r.More() {
		return stream.Fatal(errors.New("the stored position is from a newer Brume or another kind of output; " +
			"give this output a new name to start afresh"))
	}
	return nil
}

// runOf names the run that an item belongs to.
func (p *packer) runOf(seq uint64) string { return cmp.Or(p.runs.Of(seq), p.firstRun) }

// header starts a message about the items of a run that follow the one numbered after.
func (p *packer) header(v verb, run string, after uint64) header {
	h := header{verb: v, sender: p.sender, store: run, after: after}
	if after > 0 && p.runOf(after) != run {
		h.follows = p.runOf(after)
	}
	return h
}

// before returns the Seq of the last record that was sent ahead of the oldest in the outbox.
func (p *packer) before(oldest uint64) uint64 {
	if oldest-1 == p.hole.through {
		return p.hole.after
	}
	return oldest - 1
}

// pack returns a message of the first n records, valid until the next call. A Refusal says that not even one fits.
func (p *packer) pack(after uint64, records []stream.Outgoing) (message []byte, n int, err error) {
	if p.oversized.Seq == records[0].Seq {
		return nil, 0, &stream.Refusal{Seq: p.oversized.Seq, Cause: p.oversized.Cause}
	}
	message = p.header(data, p.runOf(records[0].Seq), after).append(p.buffer[:0])
	before, headers := item{seq: after}, 0
	for ; n < min(len(records), maxItems); n++ {
		it := item{seq: records[n].Seq}
		if it.Carried, err = records[n].Carried(&p.origins); err != nil {
			err = errors.New("it was queued before this output became a channel")
			break
		}
		longer := appendItem(message, &it, &before)
		if headers += len(it.Meta); headers > maxHeaders || len(longer) > p.limit {
			err = fmt.Errorf("its message has %d bytes and %d headers, "+
				"but max_message_bytes is %d and the most headers %d", len(longer), headers, p.limit, maxHeaders)
			break
		}
		if n > 0 && len(longer) > p.fill {
			break
		}
		message, before = longer, it
	}
	if n == 0 {
		return nil, 0, &stream.Refusal{Seq: records[0].Seq, Cause: err}
	}
	if cap(message) <= stream.MaxBytes {
		p.buffer = message
	}
	return message, n, nil
}

// tooLarge notes that the broker has refused the message of these records for its size.
func (p *packer) tooLarge(message []byte, records []stream.Outgoing, cause error) {
	if len(records) > 1 {
		p.fill = len(message) / 2
	} else {
		p.oversized = stream.Refusal{Seq: records[0].Seq, Cause: cause}
	}
}

// skipRefused returns the position that goes with a Refusal.
func (p *packer) skipRefused(after, seq uint64) []byte {
	p.hole.after, p.hole.through = after, seq
	return wire.Uint(wire.Uint([]byte{packerVersion}, after), seq)
}
