// Package record defines what flows through a pipeline: messages as inputs
// read them, and the batches of records that they decode to.
package record

import (
	"math"
	"strconv"
	"time"
)

// Times are nanoseconds since the Unix epoch. These two lie outside every real time.
const (
	NoTime    int64 = math.MinInt64
	EndOfTime int64 = math.MaxInt64
)

// A Message is what an input reads, before it is decoded to zero or more records.
type Message struct {
	// Payload is nil for a tombstone, which differs from an empty payload.
	Payload []byte
	// Layout is set when the input has already cut a CSV or Avro file into rows.
	Layout Layout
	Meta   Meta
	Origin Origin
	// Time is the broker's timestamp, or 0 if there is none.
	Time int64
	// Err says why the message is unusable. Payload then holds what was kept of it.
	Err error
}

// A Record is one reading on its way through the graph. Its slices are
// read-only, and valid until its batch has been through the engine.
type Record struct {
	// Payload is encoded as Layout says. With no Layout it is JSON or raw bytes.
	Payload []byte
	Layout  Layout
	Key     []byte
	Meta    Meta
	Origin  Origin
	Time    int64
	Arrival int64

	// The engine sets Seq, the place in its batch of the input record that led
	// to this one, and the Watermark at its arrival.
	Watermark int64
	Seq       int32
	// Device is a hash of the device whose clock gave Time, or 0 if unknown. It stays when the record is rekeyed.
	Device uint32
}

// Bytes returns the payload as it is passed on: JSON, unless it is raw.
func (r *Record) Bytes() ([]byte, error) {
	if r.Layout == nil {
		return r.Payload, nil
	}
	return r.Layout.AppendJSON(nil, r.Payload)
}

// A Batch holds the records that one read of an input produced.
type Batch struct {
	Records []Record
	// Values holds Width extracted fields for each record, row after row.
	Values []Value
	Width  int
	// Rejects are the messages that could not be decoded, in order.
	Rejects []Reject
	// Arena holds the keys and payloads that decoding made.
	Arena Arena
	// Slack is how much later than they say the records' times may be. Only a first pass over files sets it.
	Slack int64
	// Ready is when it was decoded, on the engine's stopwatch, or 0.
	Ready time.Duration
}

// Row returns the extracted fields of record i.
func (b *Batch) Row(i int) []Value { return b.Values[i*b.Width : (i+1)*b.Width] }

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() {
	b.Records, b.Values, b.Rejects = b.Records[:0], b.Values[:0], b.Rejects[:0]
	b.Slack = 0
	b.Arena.Reset()
}

// A Reject is a message that could not be decoded.
type Reject struct {
	Message Message
	Cause   error
	// Before is the number of records that precede it in the batch.
	Before int
}

// A Layout reads payloads that are not JSON, such as the rows under one CSV
// header or the data of one Avro schema. It is comparable and never changes.
type Layout interface {
	// AppendJSON appends the payload as JSON on one line.
	AppendJSON(dst, payload []byte) ([]byte, error)
	// NewExtractor returns an Extractor of the named fields.
	NewExtractor(fields []string) Extractor
	// Message returns a self-contained message that decodes to this payload
	// again, such as a CSV row below its header. Dead letters are replayed from it.
	Message(payload []byte) []byte
}

// An Extractor reads chosen fields in one validating pass. It serves one goroutine.
type Extractor interface {
	// Extract sets every element of row, one for each field. The values may point into payload,
	// and stay valid as long as it does: a later call does not overwrite them.
	Extract(payload []byte, row []Value) error
}

// An Origin says where a message was read. The zero value is an unknown place.
type Origin struct {
	Source *Source
	At     int64
}

// A Source is a file, topic or partition, shared by the messages read from it.
type Source struct {
	Name string
	// Unit is what Origin.At counts, such as "line" or "offset". Empty if nothing.
	Unit string
	// Partition names the part of the input that has a watermark of its own, if any.
	Partition string
	// Decoded is true if its messages have been converted to UTF-8 and checked.
	Decoded bool
}

func (o Origin) String() string {
	switch {
	case o.Source == nil:
		return ""
	case o.Source.Unit == "":
		return o.Source.Name
	}
	return o.Source.Name + " " + o.Source.Unit + " " + strconv.FormatInt(o.At, 10)
}
