package outbox

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// A Gap is the records that a damaged backlog has lost.
type Gap struct {
	// They lie between these Seqs. Before is 0 if nothing says where the backlog ended.
	After, Before uint64
	// Records is how many they are, or 0 if that is not known. An output may have skipped numbers among them.
	Records int64
	// Since and Until are the times of the records on either side, or record.NoTime.
	Since, Until int64
}

func (g Gap) String() string {
	text := fmt.Sprintf("the backlog's records %d to %d", g.After+1, g.Before-1)
	if g.Before == 0 {
		text = fmt.Sprintf("any of the backlog's records from %d on", g.After+1)
	}
	if g.Records > 0 {
		text += fmt.Sprintf(" (%d in all)", g.Records)
	}
	if g.Since != record.NoTime {
		text += ", after one of " + string(record.AppendTime(nil, g.Since))
	}
	if g.Until != record.NoTime {
		text += ", before one of " + string(record.AppendTime(nil, g.Until))
	}
	return text
}

// CloseGaps finds what is missing from a salvaged backlog, and gives edit the changes after which it counts what is
// left.
func CloseGaps(s store.Reader, output string, losses []store.Loss, edit func(...store.Change) error) ([]Gap, error) {
	q, err := Open(s, Options{Output: output})
	if err != nil {
		return nil, err
	}
	var gaps []Gap
	var b Buffer
	gap := Gap{After: q.cursor.through, Since: record.NoTime}
	// stored is where the last chunk ended as it was stored, and mended where it does now.
	var stored, mended *mark
	err = store.Each(s, store.Prefix(q.prefix), func(key, value []byte) error {
		start, end, _ := openChunk(value)
		if end.seq <= q.cursor.through {
			return edit(store.Change{Key: key})
		}
		b.reset()
		if err := b.add(value, 0, ""); err != nil {
			return err
		}
		// An eager output skips numbers, so those alone show no gap.
		if start.seq > gap.After &&
			(stored == nil && q.lostBetween(gap.After, end.seq, losses) > 0 ||
				stored != nil && stored.records != start.records) {
			if gap.Before, gap.Until = start.seq+1, b.Records[0].Time; stored != nil {
				gap.Records = start.records - stored.records
			}
			gaps = append(gaps, gap)
		}
		gap, stored = Gap{After: end.seq, Since: b.Records[len(b.Records)-1].Time}, &end
		if mended == nil || mended.records == start.records {
			mended = &end
			return nil
		}
		from := mark{start.seq, mended.records, mended.bytes}
		c := chunk{start: from, end: from}
		for _, out := range b.Records {
			c.add(&record.Record{Time: out.Time, Key: out.Key, Meta: out.Meta}, out.Payload)
		}
		value, mended = c.seal(), &c.end
		return edit(store.Change{Key: key, Value: value})
	})
	// A loss that is older than the last chunk has taken nothing after it.
	lastKey := chunkKey(q.prefix, gap.After)
	losses = slices.DeleteFunc(slices.Clone(losses), func(l store.Loss) bool { return l.Superseded(lastKey) })
	last := q.lostBetween(gap.After, math.MaxUint64, losses)
	if err != nil || last == 0 {
		return gaps, err
	}
	// New records must not get the numbers of those that are lost, some of which may have been sent.
	if gap.Until, gap.Before = record.NoTime, last+1; last == math.MaxUint64 {
		last = gap.After + eagerSkip
	}
	q.cursor.reserved = max(q.cursor.reserved, last)
	return append(gaps, gap), edit(store.Change{Key: q.cursorKey, Value: q.cursor.encode()})
}

// lostBetween returns the last Seq that losses can have taken between two: 0 for none, and math.MaxUint64 if
// nothing bounds it.
func (q *Queue) lostBetween(after, before uint64, losses []store.Loss) (last uint64) {
	between := store.Range{From: chunkKey(q.prefix, after+1), To: chunkKey(q.prefix, before)}
	for _, l := range losses {
		if !l.Touches(between) {
			continue
		}
		// A loss at the end of a table ends with the key of its last chunk and a zero.
		if len(l.Keys.To) != len(between.To)+1 || !bytes.HasPrefix(l.Keys.To, q.prefix) {
			return math.MaxUint64
		}
		last = max(last, binary.BigEndian.Uint64(l.Keys.To[len(q.prefix):]))
	}
	return last
}
