package kafka

import (
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// The metadata that the input gives each record.
const (
	metaKey       = "kafka_key"
	metaTopic     = "kafka_topic"
	metaPartition = "kafka_partition"
	metaOffset    = "kafka_offset"
)

// A buffer is the memory of one delivery, used again after its release.
type buffer struct {
	messages []record.Message
	meta     record.Meta
	digits   []byte
	bytes    int
}

var buffers = sync.Pool{New: func() any { return new(buffer) }}

func (d *buffer) full() bool {
	return len(d.messages) >= stream.MaxMessages || d.bytes >= stream.MaxBytes
}

// add appends the partition's head.
func (d *buffer) add(p *partition, names headerNames) {
	e := &p.head
	firstDigit, first := len(d.digits), len(d.meta)
	d.digits = strconv.AppendInt(d.digits, e.offset, 10)
	d.meta = append(d.meta,
		record.Header{Name: metaKey, Value: e.key, Local: true},
		record.Header{Name: metaTopic, Value: p.topicText, Local: true},
		record.Header{Name: metaPartition, Value: p.numberText, Local: true},
		record.Header{Name: metaOffset, Value: d.digits[firstDigit:len(d.digits):len(d.digits)], Local: true},
	)
	headers, at := kbin.Reader{Src: e.headers}, nanos(e.millis)
	for range e.headerCount {
		h := record.Header{Name: names.intern(headers.VarintBytes()), Value: headers.VarintBytes()}
		if d.meta = append(d.meta, h); h.Name == timeHeader {
			at = earlierTime(h.Value, at)
		}
	}
	d.messages = append(d.messages, record.Message{
		Payload: e.value,
		Meta:    d.meta[first:len(d.meta):len(d.meta)],
		Origin:  record.Origin{Source: p.source, At: e.offset},
		Time:    at,
	})
	d.bytes += len(e.key) + len(e.value) + len(e.headers)
}

func (d *buffer) release() {
	clear(d.messages)
	clear(d.meta)
	*d = buffer{messages: d.messages[:0], meta: d.meta[:0], digits: d.digits[:0]}
	buffers.Put(d)
}

// headerNames spares an allocation for each header. It holds up to 256 names of up to 128 bytes.
type headerNames map[string]string

func (h headerNames) intern(text []byte) string {
	name, ok := h[string(text)]
	if !ok {
		if name = string(text); len(h) < 256 && len(name) <= 128 {
			h[name] = name
		}
	}
	return name
}
