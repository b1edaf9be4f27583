package kafka

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Places in the header of a record batch, and the bits of its attributes.
const (
	batchLengthAt     = 8
	batchLengthEnd    = 12
	batchMagicAt      = 16
	batchChecksumEnd  = 21
	batchLastDeltaAt  = 23
	batchHeaderLength = 61

	codecBits        = 0x07
	appendTimeBit    = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
)

var (
	castagnoli   = crc32.MakeTable(crc32.Castagnoli)
	errDamaged   = errors.New("a batch of records is damaged")
	errOldFormat = errors.New("the records are in a format from before Kafka 0.11; copy them to a new topic")
)

// A chunk is the record batches that one fetch brought for one partition, still compressed. franz-go's consumer would
// unpack them all at once, into 200 bytes more for each record. With small records that costs a third more memory and
// CPU, which is why this package fetches for itself.
type chunk struct {
	batches []byte
	// size is the memory that the chunk holds until its last batch is read.
	size int
	// aborted lists the aborted transactions whose end has not been read, earliest first.
	aborted []kmsg.FetchResponseTopicPartitionAbortedTransaction
}

// newChunk keeps the whole batches of a fetch, which may end in part of one, and returns the offset after them.
func newChunk(fetched *kmsg.FetchResponseTopicPartition) (c chunk, next int64, err error) {
	rest := fetched.RecordBatches
	for len(rest) > batchMagicAt {
		if rest[batchMagicAt] != 2 {
			return chunk{}, 0, errOldFormat
		}
		size := batchSize(rest)
		if size < batchHeaderLength {
			return chunk{}, 0, errDamaged
		}
		if size > int64(len(rest)) {
			break
		}
		next = int64(binary.BigEndian.Uint64(rest)) + int64(binary.BigEndian.Uint32(rest[batchLastDeltaAt:])) + 1
		rest = rest[size:]
	}
	c.size = len(fetched.RecordBatches) - len(rest)
	c.batches, c.aborted = fetched.RecordBatches[:c.size], fetched.AbortedTransactions
	slices.SortFunc(c.aborted, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	return c, next, nil
}

func batchSize(b []byte) int64 {
	return batchLengthEnd + int64(binary.BigEndian.Uint32(b[batchLengthAt:]))
}

// A batch is the unread records of one record batch.
type batch struct {
	header kmsg.RecordBatch
	rest   []byte
	left   int32
	// size is the memory that unpacking took.
	size int
}

// end is the cursor after the batch, whose last records may have been compacted away.
func (b *batch) end() Cursor {
	return Cursor{b.header.FirstOffset + int64(b.header.LastOffsetDelta) + 1, b.header.PartitionLeaderEpoch}
}

// unpack takes the next batch. One that is aborted, or only marks a transaction's end, has no records.
func (c *chunk) unpack(decompressor kgo.Decompressor) (batch, error) {
	raw := c.batches[:batchSize(c.batches)]
	c.batches = c.batches[len(raw):]
	var b batch
	h := &b.header
	if h.ReadFrom(raw) != nil || uint32(h.CRC) != crc32.Checksum(raw[batchChecksumEnd:], castagnoli) {
		return batch{}, errDamaged
	}
	aborted := -1
	if h.Attributes&transactionalBit != 0 {
		aborted = c.abortedAt(h.ProducerID, b.end().Offset-1)
	}
	if h.Attributes&controlBit != 0 {
		if aborted >= 0 && isAbortMarker(b) {
			c.aborted = slices.Delete(c.aborted, aborted, aborted+1)
		}
		return b, nil
	}
	if aborted >= 0 || h.NumRecords <= 0 {
		return b, nil
	}
	b.rest, b.left = h.Records, h.NumRecords
	if codec := kgo.CompressionCodecType(h.Attributes & codecBits); codec != kgo.CodecNone {
		var err error
		if b.rest, err = decompressor.Decompress(h.Records, codec); errors.Is(err, kgo.ErrMaxDecompress) {
			return batch{}, errors.New("a batch of records unpacks to more than max_batch_bytes; raise that option")
		} else if err != nil {
			return batch{}, fmt.Errorf("%w: %w", errDamaged, err)
		}
		b.size = cap(b.rest)
	}
	return b, nil
}

// abortedAt returns the index of the producer's aborted transaction that holds offset, or -1.
func (c *chunk) abortedAt(producer, offset int64) int {
	for i := 0; i < len(c.aborted) && c.aborted[i].FirstOffset <= offset; i++ {
		if c.aborted[i].ProducerID == producer {
			return i
		}
	}
	return -1
}

func isAbortMarker(control batch) bool {
	control.rest = control.header.Records
	var e entry
	var key kmsg.ControlRecordKey
	return control.next(&e) == nil && key.ReadFrom(e.key) == nil && key.Type == kmsg.ControlRecordKeyTypeAbort
}

// An entry is one Kafka record. Its slices point into its batch.
type entry struct {
	offset, millis int64
	key, value     []byte
	headerCount    int32
	headers        []byte
}

// next reads the next record, and checks all of it.
func (b *batch) next(e *entry) error {
	outer := kbin.Reader{Src: b.rest}
	r := kbin.Reader{Src: outer.VarintBytes()}
	b.rest, b.left = outer.Src, b.left-1
	r.Int8() // attributes, of which there are none yet
	e.millis = b.header.FirstTimestamp + r.Varlong()
	if b.header.Attributes&appendTimeBit != 0 {
		e.millis = b.header.MaxTimestamp
	}
	e.offset = b.header.FirstOffset + int64(r.Varint())
	e.key, e.value = r.VarintBytes(), r.VarintBytes()
	e.headerCount = r.Varint()
	e.headers = r.Src
	for i := int32(0); i < e.headerCount && r.Ok(); i++ {
		r.VarintBytes()
		r.VarintBytes()
	}
	if !r.Ok() {
		return errDamaged
	}
	return nil
}
