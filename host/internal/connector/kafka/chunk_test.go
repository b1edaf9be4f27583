package kafka

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/brume-edge/brume/host/internal/core/record"
)

func appendBatch(log []byte, b kmsg.RecordBatch) []byte {
	b.Magic, b.Length = 2, int32(batchHeaderLength-batchLengthEnd+len(b.Records))
	raw := b.AppendTo(nil)
	binary.BigEndian.PutUint32(raw[batchMagicAt+1:], crc32.Checksum(raw[batchChecksumEnd:], castagnoli))
	return append(log, raw...)
}

func appendRecord(b *kmsg.RecordBatch, r kmsg.Record) {
	r.Length = int32(len(r.AppendTo(nil)) - 1)
	b.Records, b.NumRecords = r.AppendTo(b.Records), b.NumRecords+1
}

// readAll puts one fetch through a reader, and returns its messages and the offset after them.
func readAll(fetched kmsg.FetchResponseTopicPartition, from int64) ([]record.Message, int64, error) {
	c, _, err := newChunk(&fetched)
	if err != nil {
		return nil, from, err
	}
	p := newPartition(Topic{Leaders: make([]Leader, 1)}, 0, &Cursor{Offset: from}, 0)
	p.waiting = c
	r, out := reader{partitions: []*partition{p}, names: headerNames{}}, new(buffer)
	_, err = r.fill(out)
	return out.messages, p.cursor.Offset, err
}

// The logs have interleaved transactions, holes left by compaction, and a cut-off end.
func TestBatchesReadAsFranzGoReadsThem(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := func(most int) int { return rapid.IntRange(0, most).Draw(t, "n") }
		text := func() []byte { return [][]byte{nil, {}, []byte("a"), make([]byte, 200)}[n(3)] }
		var fetched kmsg.FetchResponseTopicPartition
		var offset int64
		open := map[int64]int64{}
		for range n(20) {
			b := kmsg.RecordBatch{
				FirstOffset: offset, FirstTimestamp: 1000, MaxTimestamp: 2000, ProducerID: int64(n(2)),
				Attributes: int16(n(1) * appendTimeBit),
			}
			first, isOpen := open[b.ProducerID]
			if isOpen && n(1) == 0 {
				key := kmsg.ControlRecordKey{Type: kmsg.ControlRecordKeyType(n(1))}
				if key.Type == kmsg.ControlRecordKeyTypeAbort {
					fetched.AbortedTransactions = append(fetched.AbortedTransactions,
						kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: b.ProducerID,
							FirstOffset: first})
				}
				b.Attributes = transactionalBit | controlBit
				appendRecord(&b, kmsg.Record{Key: key.AppendTo(nil)})
				delete(open, b.ProducerID)
			} else {
				if b.ProducerID > 0 {
					if b.Attributes |= transactionalBit; !isOpen {
						open[b.ProducerID] = offset
					}
				}
				b.LastOffsetDelta = int32(n(4))
				for delta := int32(n(1)); delta <= b.LastOffsetDelta; delta += int32(1 + n(1)) {
					appendRecord(&b, kmsg.Record{
						OffsetDelta: delta, TimestampDelta64: int64(n(9) - 3), Key: text(), Value: text(),
						Headers: []kmsg.Header{{Key: "h", Value: text()}}[:n(1)],
					})
				}
			}
			fetched.RecordBatches, offset = appendBatch(fetched.RecordBatches, b), offset+int64(b.LastOffsetDelta)+1
		}
		fetched.RecordBatches = fetched.RecordBatches[:max(len(fetched.RecordBatches)-n(70), 0)]
		from := int64(n(1))
		if len(fetched.AbortedTransactions) == 0 {
			from = int64(n(10))
		}

		theirs, theirNext := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{
			Offset: from, IsolationLevel: kgo.ReadCommitted(),
		}, &fetched, nil, nil)
		ours, ourNext, err := readAll(fetched, from)
		got, want := fmt.Sprintln(ourNext, err), fmt.Sprintln(theirNext, theirs.Err)
		for _, m := range ours {
			got += fmt.Sprintln(m.Origin.At, m.Time, show(m.Meta[0].Value), show(m.Payload))
			for _, h := range m.Meta[4:] {
				got += fmt.Sprintln(h.Name, show(h.Value))
			}
		}
		for _, r := range theirs.Records {
			want += fmt.Sprintln(r.Offset, r.Timestamp.UnixNano(), show(r.Key), show(r.Value))
			for _, h := range r.Headers {
				want += fmt.Sprintln(h.Key, show(h.Value))
			}
		}
		if got != want {
			t.Fatalf("got\n%swant\n%s", got, want)
		}
	})
}

func TestADamagedBatchStopsTheCursor(t *testing.T) {
	good := kmsg.RecordBatch{}
	appendRecord(&good, kmsg.Record{Value: []byte("a")})
	bad := good
	bad.FirstOffset = 1
	log := appendBatch(appendBatch(nil, good), bad)
	log[len(log)-2]++
	messages, next, err := readAll(kmsg.FetchResponseTopicPartition{RecordBatches: log}, 0)
	if len(messages) != 1 || next != 1 || !errors.Is(err, errDamaged) {
		t.Fatalf("got %d messages, offset %d and %v", len(messages), next, err)
	}
}

func FuzzRecords(f *testing.F) {
	var seed kmsg.RecordBatch
	appendRecord(&seed, kmsg.Record{Key: []byte("k"), Headers: []kmsg.Header{{Key: "h"}}})
	f.Add(seed.Records, int32(1), int16(0))
	f.Fuzz(func(t *testing.T, records []byte, count int32, attributes int16) {
		log := appendBatch(nil, kmsg.RecordBatch{
			Records: records, NumRecords: count, Attributes: attributes &^ codecBits,
		})
		messages, _, _ := readAll(kmsg.FetchResponseTopicPartition{RecordBatches: append(log, records...)}, 0)
		if len(messages) > len(records) {
			t.Fatalf("%d bytes gave %d messages", len(records), len(messages))
		}
	})
}
