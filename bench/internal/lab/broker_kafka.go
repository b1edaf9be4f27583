package main

import (
	"context"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/internal/rig"
)

// kafkaBroker is kfake, which runs inside this process. Its topics are keyed by machine.
type kafkaBroker struct {
	*rig.Kafka
	ctx        context.Context
	partitions int
}

// kafka starts a broker. The caller closes it.
func (l *lab) kafka(partitions int, options rig.KafkaOptions) (*kafkaBroker, error) {
	options.Own = true
	options.Client = []kgo.Opt{kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond })}
	k, err := rig.NewKafka(options)
	return &kafkaBroker{k, l.ctx, partitions}, err
}

func (b *kafkaBroker) ordered() bool { return b.partitions == 1 }

func (b *kafkaBroker) input(topic, reader string) string {
	return fmt.Sprintf(`kafka = { seed_brokers = [%q], topics = [%q], consumer_group = %q }`, b.Seeds(), topic, reader)
}

// output leaves event times out, since Kafka's retention would remove records from 2012.
func (b *kafkaBroker) output(topic string) string {
	return fmt.Sprintf(`kafka = { seed_brokers = [%q], topic = %q, event_timestamps = false }`, b.Seeds(), topic)
}

func (b *kafkaBroker) newTopic(...string) (string, error) { return b.NewTopic(b.partitions) }

func (b *kafkaBroker) publish(topic string, readings iter.Seq[reading]) error {
	client, err := b.Client(kgo.DefaultProduceTopic(topic))
	if err != nil {
		return err
	}
	defer client.Close()
	var answers kgo.FirstErrPromise
	for r := range readings {
		client.Produce(b.ctx, kgo.KeySliceRecord([]byte(r.key()), r.appendJSON(make([]byte, 0, 576))),
			answers.Promise())
	}
	return answers.Err()
}

// subscribe reads committed records only.
func (b *kafkaBroker) subscribe(topic string, receive func(message)) (stop func(), err error) {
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
				m := message{payload: r.Value}
				for _, header := range r.Headers {
					if header.Key == idName {
						m.id = string(header.Value)
					}
				}
				receive(m)
			})
		}
	})
	return func() { cancel(); running.Wait(); client.Close() }, nil
}
