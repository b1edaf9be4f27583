package lab

import (
	"context"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/internal/rig"
)

// KafkaBroker is kfake, which runs inside this process. Its topics are keyed by machine.
type KafkaBroker struct {
	*rig.Kafka
	ctx        context.Context
	Partitions int
}

// Kafka starts a broker. The caller closes it.
func (l *Lab) Kafka(partitions int, options rig.KafkaOptions) (*KafkaBroker, error) {
	options.Own = true
	options.Client = []kgo.Opt{kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond })}
	k, err := rig.NewKafka(options)
	return &KafkaBroker{k, l.Ctx, partitions}, err
}

func (b *KafkaBroker) Ordered() bool { return b.Partitions == 1 }

func (b *KafkaBroker) Input(topic, reader string) string {
	return fmt.Sprintf(`kafka = { seed_brokers = [%q], topics = [%q], consumer_group = %q }`, b.Seeds(), topic, reader)
}

// Output leaves event times out, since Kafka's retention would remove records from 2012.
func (b *KafkaBroker) Output(topic string) string {
	return fmt.Sprintf(`kafka = { seed_brokers = [%q], topic = %q, event_timestamps = false }`, b.Seeds(), topic)
}

func (b *KafkaBroker) NewTopic(...string) (string, error) { return b.Kafka.NewTopic(b.Partitions) }

func (b *KafkaBroker) Publish(topic string, readings iter.Seq[Reading]) error {
	client, err := b.Client(kgo.DefaultProduceTopic(topic))
	if err != nil {
		return err
	}
	defer client.Close()
	var answers kgo.FirstErrPromise
	for r := range readings {
		client.Produce(b.ctx, kgo.KeySliceRecord([]byte(r.Key()), r.AppendJSON(make([]byte, 0, 576))),
			answers.Promise())
	}
	return answers.Err()
}

// Subscribe reads committed records only.
func (b *KafkaBroker) Subscribe(topic string, receive func(Message)) (stop func(), err error) {
	client, err := b.Client(kgo.ConsumeTopics(topic))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(b.ctx)
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil {
			// The client retries after errors. If one costs a record, the results are wrong.
			client.PollFetches(ctx).EachRecord(func(r *kgo.Record) {
				m := Message{Payload: r.Value}
				for _, header := range r.Headers {
					if header.Key == idName {
						m.ID = string(header.Value)
					}
				}
				receive(m)
			})
		}
	})
	return func() { cancel(); running.Wait(); client.Close() }, nil
}
