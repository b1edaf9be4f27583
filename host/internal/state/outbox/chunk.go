package outbox

import (
	"bytes"
	"encoding/binary"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

const (
	chunkVersion = 1
	// A chunk is closed once it is this large. It is the unit that is trimmed or dropped.
	chunkSize = 128 << 10
	// entryOverhead is about what the store adds to a chunk, which counts when chunks are tiny.
	entryOverhead = 48
)

// A mark is a place in all that an output was ever given. The difference of two is
// a backlog, so its size is known without reading it.
type mark struct {
	seq            uint64
	records, bytes int64
}

// A chunk is a run of records that is stored as one entry, under its last Seq.
type chunk struct {
	// start is just before its first record, and end at its last.
	start, end mark
	body       []byte
}

func chunkKey(prefix []byte, last uint64) []byte { return binary.BigEndian.AppendUint64(prefix, last) }

func (c *chunk) add(rec *record.Record, payload []byte) {
	before := len(c.body)
	c.body = record.AppendMeta(wire.Bytes(wire.Bytes(wire.Int(c.body, rec.Time), rec.Key), payload), rec.Meta)
	c.end = mark{c.end.seq + 1, c.end.records + 1, c.end.bytes + int64(len(c.body)-before)}
}

// seal returns the stored form.
func (c *chunk) seal() []byte {
	c.end.bytes += entryOverhead
	head := append(make([]byte, 0, 1+6*binary.MaxVarintLen64), chunkVersion)
	for _, m := range []mark{c.start, c.end} {
		head = wire.Int(wire.Int(wire.Uint(head, m.seq), m.records), m.bytes)
	}
	return bytes.Join([][]byte{head, c.body}, nil) // which, unlike make, does not clear its memory first
}

// openChunk reads a stored chunk's marks, and leaves r at its first record.
func openChunk(value []byte) (start, end mark, r wire.Reader) {
	r = wire.NewReader(value, chunkVersion)
	start = mark{r.Uint(), r.Int(), r.Int()}
	end = mark{r.Uint(), r.Int(), r.Int()}
	return start, end, r
}

// A Buffer holds the records of one Read until the next.
type Buffer struct {
	Records []stream.Outgoing
	bytes   []byte
	headers record.Meta
	like    record.Meta
}

func (b *Buffer) reset() {
	if cap(b.bytes) > 4*stream.MaxBytes {
		*b = Buffer{}
	}
	b.Records, b.bytes, b.headers, b.like = b.Records[:0], b.bytes[:0], b.headers[:0], nil
}

func (b *Buffer) full() bool { return len(b.bytes) >= stream.MaxBytes || len(b.Records) >= maxRead }

// maxRead is the number of records at which Read stops adding chunks.
const maxRead = 8192

// add copies the records of a stored chunk that come after a Seq.
func (b *Buffer) add(value []byte, after uint64, run string) error {
	b.bytes = append(b.bytes, value...)
	start, _, r := openChunk(b.bytes[len(b.bytes)-len(value):])
	for seq := start.seq + 1; r.More(); seq++ {
		out := stream.Outgoing{Seq: seq, Run: run, Time: r.Int(), Key: r.Bytes(), Payload: r.Bytes()}
		from := len(b.headers)
		b.headers = record.ReadMeta(&r, b.headers, b.like)
		out.Meta = b.headers[from:len(b.headers):len(b.headers)]
		if b.like = out.Meta; seq > after {
			b.Records = append(b.Records, out)
		}
	}
	return r.Err()
}
