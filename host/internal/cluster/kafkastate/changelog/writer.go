package changelog

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// An Interruption stops a task through no fault of the pipeline or its data. The task's owner starts it again.
type Interruption struct{ error }

func (e Interruption) Unwrap() error { return e.error }

// Interrupt returns err as an Interruption.
func Interrupt(err error) error { return Interruption{err} }

// A Writer makes the transactions of one task, each of which holds its changes, its outputs' records and its offsets.
// Make its inputs and outputs first, then call Fence, and then commit from one goroutine.
type Writer struct {
	*Client
	task int
	// life is cancelled to cut short a commit that is under way.
	life context.Context

	producer   *kafka.Producer
	codec      *kgo.CompressionCodec
	timestamps kafka.Timestamps
	// sizes has the largest batch for each of the written topics of outputs. The producer's goroutines read it.
	sizes   sync.Map
	written int
	// inputs are by the key of their position.
	inputs map[string]*kafka.Source

	// staged holds the records that go with the next commit, and joined the outputs among their senders.
	staged [][]kafka.Pending
	joined []*joiner
	// broken is set once a commit's outcome is unknown. No other may follow.
	broken error
}

// NewWriter does not connect yet. Close must follow.
func (s *Client) NewWriter(life context.Context, task int) *Writer {
	return &Writer{
		Client: s, task: task, life: life, inputs: map[string]*kafka.Source{}, timestamps: kafka.Timestamps{Log: s.log},
	}
}

// Fence aborts what an earlier owner of the task has left open, and makes all of its later transactions fail. Nothing
// else can then be added to the changelog.
func (w *Writer) Fence(ctx context.Context) (err error) {
	w.producer, err = w.NewProducer(fmt.Sprintf("%s-task-%d", w.name, w.task), true,
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(*cmp.Or(w.codec, new(kgo.SnappyCompression()))),
		kgo.ProducerBatchMaxBytesFn(w.largestBatch),
		kgo.BrokerMaxWriteBytes(512<<20),
		kgo.MaxBufferedRecords(math.MaxInt32), // The runner bounds a commit.
	)
	if err != nil {
		return stream.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(ctx, 3*w.Timeout)
	defer cancel()
	for _, in := range w.inputs {
		if err := w.producer.FindGroup(ctx, w.groupOf(in)); err != nil {
			return w.Explain(err)
		}
	}
	return w.Explain(w.producer.Fence(ctx))
}

func (w *Writer) groupOf(in *kafka.Source) string { return cmp.Or(in.Group, w.name) }

func (w *Writer) largestBatch(topic string) int32 {
	if size, ok := w.sizes.Load(topic); ok {
		return int32(size.(int))
	}
	return int32(cmp.Or(w.limits[topic], 1<<20))
}

// Commit returns the offset after the changes. After a Fatal error the transaction may or may
// not have taken effect, and the Writer is of no more use; after any other, it has not.
func (w *Writer) Commit(changes []store.Change) (next int64, err error) {
	staged, joined := w.staged, w.joined
	if w.staged, w.joined = nil, nil; w.broken != nil {
		return 0, w.broken
	}
	records, groups, err := w.encode(changes)
	if err == nil {
		err = w.checkSizes(append(staged, records))
	}
	if err != nil {
		w.broken = stream.Fatal(err)
		return 0, w.broken
	}
	ctx, cancel := context.WithTimeout(w.life, 2*w.Timeout)
	defer cancel()
	all := append(staged, records)
	if err = w.timestamps.Send(func() error { return w.producer.Transact(ctx, groups, all...) }, all...); err == nil {
		return records[len(records)-1].Offset + 1, nil
	}
	if kafka.TopicAtFault(err) && len(joined) > 0 {
		// An output's topic may be at fault. From the outbox, the output finds the record or waits for the topic.
		for _, j := range joined {
			j.decline = true
		}
		return 0, w.Explain(err)
	}
	return 0, w.Abandon(w.Explain(err))
}

// Abandon makes every later commit fail with an Interruption, which it returns.
func (w *Writer) Abandon(cause error) error {
	w.broken = cmp.Or(w.broken, stream.Fatal(Interruption{cause}))
	return w.broken
}

// encode returns the changelog's records, and the offsets that the changes hold.
func (w *Writer) encode(changes []store.Change) ([]kafka.Pending, map[string][]kafka.Offsets, error) {
	records, groups, size := make([]kafka.Pending, len(changes)), map[string][]kafka.Offsets{}, 0
	for _, c := range changes {
		size += 1 + len(c.Key)
	}
	keys := make([]byte, 0, size)
	for i, c := range changes {
		keys = append(append(keys, changelogVersion), c.Key...)
		key := keys[len(keys)-len(c.Key)-1:]
		records[i] = kafka.Pending{
			Record: kgo.Record{Topic: w.Changelog.Topic, Partition: int32(w.task), Key: key, Value: c.Value},
		}
		if store.Space(c.Key[0]) != store.Positions || w.inputs[string(c.Key)] == nil {
			continue
		}
		in := w.inputs[string(c.Key)]
		at, err := kafka.DecodePosition(c.Value)
		if err != nil {
			return nil, nil, err
		}
		for _, t := range at {
			// Two inputs may read one topic, for which a group has one offset.
			noted := slices.ContainsFunc(groups[w.groupOf(in)], func(o kafka.Offsets) bool { return o.Topic == t.Name })
			if slices.Contains(in.Topics, t.Name) && !noted {
				p := kmsg.NewTxnOffsetCommitRequestTopicPartition()
				p.Partition, p.Offset, p.LeaderEpoch = int32(w.task), t.Cursors[0].Offset, t.Cursors[0].Epoch
				groups[w.groupOf(in)] = append(groups[w.groupOf(in)],
					kafka.Offsets{Topic: t.Name, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{p}})
			}
		}
	}
	return records, groups, nil
}

// checkSizes refuses what the pipeline's own topics can never take.
func (w *Writer) checkSizes(lists [][]kafka.Pending) error {
	for _, records := range lists {
		for i := range records {
			topic, size := records[i].Topic, records[i].SizeAlone()
			// No limit is under minLimit, so most records need no look-up.
			if size > minLimit && w.limits[topic] > 0 && size > w.limits[topic] {
				return fmt.Errorf("a record or a key's state takes %d bytes, and topic %s takes %d; "+
					"raise its max.message.bytes, up to %d, or make that smaller",
					size, topic, w.limits[topic], kafka.MaxOwnBatch)
			}
		}
	}
	return nil
}

// Close ends the connection.
func (w *Writer) Close() {
	if w.producer != nil {
		w.producer.Close()
	}
}
