package kafka

import (
	"strconv"
	"time"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// A partition is one reader's view of a Kafka partition.
type partition struct {
	topic   string
	topicID [16]byte
	number  int32
	leader  Leader
	source  *record.Source
	// topicText and numberText are the values of its records' metadata.
	topicText, numberText []byte

	// The reader's lock guards these.
	fetchFrom int64
	// stable is the last stable offset, as the broker reported it at heardAt.
	stable  int64
	heardAt time.Time
	// waiting has been fetched, and is read after current.
	waiting chunk
	// fetchedAt is when waiting was last filled.
	fetchedAt time.Time
	// delivered is cursor.offset as of the last delivery.
	delivered int64

	// Only Read's goroutine uses these.
	cursor  *Cursor
	current chunk
	batch   batch
	// head is the next record, if ready.
	head  entry
	ready bool
	// emptySince is when it ran out of fetched records.
	emptySince time.Time
}

func newPartition(t Topic, i int, at *Cursor, stable int64) *partition {
	text := strconv.Itoa(int(t.number(i)))
	return &partition{
		topic: t.Name, topicID: t.ID, number: t.number(i), leader: t.Leaders[i],
		source: &record.Source{
			Name: t.Name + " partition " + text, Unit: "offset", Partition: PartitionName(t.Name, int(t.number(i))),
		},
		topicText: []byte(t.Name), numberText: []byte(text),
		fetchFrom: at.Offset, stable: stable, delivered: at.Offset,
		cursor: at, heardAt: time.Now(), emptySince: time.Now(),
	}
}

// step makes the batch's next unread record the head. At the batch's end it moves the cursor past it instead.
func (p *partition) step() error {
	p.ready = false
	for p.batch.left > 0 {
		if err := p.batch.next(&p.head); err != nil {
			return err
		}
		// A fetch starts with the whole batch that holds its offset.
		if p.head.offset >= p.cursor.Offset {
			p.ready = true
			return nil
		}
	}
	if end := p.batch.end(); end.Offset > p.cursor.Offset {
		*p.cursor = end
	}
	return nil
}

// byTime is a heap of the partitions that are ready, the one with the oldest head first.
type byTime []*partition

func (h byTime) Len() int           { return len(h) }
func (h byTime) Less(i, j int) bool { return h[i].head.millis < h[j].head.millis }
func (h byTime) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *byTime) Push(p any)        { *h = append(*h, p.(*partition)) }

func (h *byTime) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
