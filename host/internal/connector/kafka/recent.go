package kafka

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/host/internal/base/wire"
)

const (
	// A broker confirms a write before it is on disk, where Linux puts it within about 35 s.
	recentFor = time.Minute
	// recentBytes bounds the copies, each of which counts for recentOverhead more than its records.
	recentBytes, recentOverhead = 4 << 20, 128
)

// recent holds copies of an output's last transactions, to send again if Kafka loses them.
type recent struct {
	copies []sentCopy
	size   int
}

// A sentCopy is one transaction, with its records in one allocation that is used again.
type sentCopy struct {
	last    runEnd
	at      time.Time
	records int
	bytes   []byte
}

func (r *recent) add(last runEnd, records []Pending) {
	now, size := time.Now(), sizeOf(records)
	var b []byte
	for len(r.copies) > 0 && (r.size+size > recentBytes || now.Sub(r.copies[0].at) > recentFor) {
		b = r.copies[0].bytes
		r.copies[0], r.copies, r.size = sentCopy{}, r.copies[1:], r.size-cap(b)-recentOverhead
	}
	if size > recentBytes {
		return
	}
	if cap(b) < size || cap(b) > 2*size {
		b = make([]byte, 0, size)
	}
	b = append(b[:0], outputVersion)
	for i := range records {
		p := &records[i]
		b = wire.Int(wire.Int(wire.String(b, p.Topic), int64(p.Partition)), p.Timestamp.UnixMilli())
		b = wire.Uint(wire.Bytes(wire.Bytes(b, p.Key), p.Value), uint64(len(p.Headers)))
		for _, h := range p.Headers {
			b = wire.Bytes(wire.String(b, h.Key), h.Value)
		}
	}
	r.copies, r.size = append(r.copies, sentCopy{last, now, len(records), b}), r.size+cap(b)+recentOverhead
}

// after returns the transactions that follow a Seq.
func (r *recent) after(seq uint64) []sentCopy {
	if i := slices.IndexFunc(r.copies, func(c sentCopy) bool { return c.last.seq > seq }); i >= 0 {
		return r.copies[i:]
	}
	return nil
}

func (c sentCopy) decode() []Pending {
	r, records := wire.NewReader(c.bytes, outputVersion), make([]Pending, c.records)
	for i := range records {
		p := &records[i]
		p.Topic, p.Partition, p.Timestamp = r.Text(), int32(r.Int()), time.UnixMilli(r.Int())
		p.Key, p.Value = r.Bytes(), r.Bytes()
		for range r.Uint() {
			p.Headers = append(p.Headers, kgo.RecordHeader{Key: r.Text(), Value: r.Bytes()})
		}
	}
	return records
}
