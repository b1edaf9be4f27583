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
	leader  leader
	source  *record.Source
	// topicText and numberText are the values of its records' metadata.
	topicText, numberText []byte

	// The reader's lock guards these.
	fetchFrom int64
	// stable is where the settled records ended when the broker last said, at heardAt.
	stable  int64
	heardAt time.Time
	// waiting has been fetched, and is read after current.
	waiting chunk
	// fetchedAt is when waiting was last filled.
	fetchedAt time.Time
	// delivered is cursor.offset as of the last delivery.
	delivered int64

	// Only Read's goroutine uses these.
	cursor  *cursor
	current chunk
	batch   batch
	// head is the next record, if ready.
	head  entry
	ready bool
	// dryAt is when it ran out of fetched records.
	dryAt time.Time
}

func newPartition(t topic, i int, at *cursor, stable int64) *partition {
	text := strconv.Itoa(int(t.number(i)))
	return &partition{
		topic: t.name, topicID: t.id, number: t.number(i), leader: t.leaders[i],
		source: &record.Source{
			Name: t.name + " partition " + text, Unit: "offset", Partition: partitionName(t.name, int(t.number(i))),
		},
		topicText: []byte(t.name), numberText: []byte(text),
		fetchFrom: at.offset, stable: stable, delivered: at.offset, cursor: at, heardAt: time.Now(), dryAt: time.Now(),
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
		if p.head.offset >= p.cursor.offset {
			p.ready = true
			return nil
		}
	}
	if end := p.batch.end(); end.offset > p.cursor.offset {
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
