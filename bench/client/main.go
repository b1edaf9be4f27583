// Command client is the bare client that Brume is compared with. It reads one topic and writes
// results to another until it is killed, and has no sandbox, no JSON parser and nothing on disk.
package main

import (
	"context"
	"flag"
	"log"
	"time"

	"github.com/eclipse/paho.golang/paho"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/bench/internal/bare"
)

var (
	mqtt         = flag.String("mqtt", "", "the MQTT broker's `host:port`")
	kafka        = flag.String("kafka", "", "the Kafka broker's `host:port`")
	from         = flag.String("from", "", "the `topic` to read")
	to           = flag.String("to", "", "the `topic` to write")
	id           = flag.String("id", "", "the MQTT client id, or the transactional ID")
	forward      = flag.Bool("forward", false, "pass every record on, instead of detecting changes")
	transactions = flag.Bool("transactions", false, "write to Kafka in transactions")
)

// A job returns a reading's result, or nil.
type job func(reading []byte) []byte

func main() {
	flag.Parse()
	do := job(bare.Detector{}.Change)
	if *forward {
		do = func(reading []byte) []byte { return reading }
	}
	if *kafka != "" {
		runKafka(context.Background(), do)
	} else {
		runMQTT(context.Background(), do)
	}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// runMQTT has a connection each way, as Brume has.
func runMQTT(ctx context.Context, do job) {
	out, err := bare.DialMQTT(ctx, *mqtt, "", nil)
	must(err)
	in, err := bare.DialMQTT(ctx, *mqtt, *id, func(m *paho.Publish) {
		if result := do(m.Payload); result != nil {
			must(bare.Publish(ctx, out, *to, result))
		}
	})
	must(err)
	// The MQTT session has its subscription already.
	<-in.Done()
	log.Fatal("lost the connection")
}

// runKafka leaves franz-go's acks=all, idempotence and snappy as they are, as Brume does.
func runKafka(ctx context.Context, do job) {
	in, err := kgo.NewClient(kgo.SeedBrokers(*kafka), kgo.DisableClientMetrics(),
		kgo.ConsumeTopics(*from), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	must(err)
	options := []kgo.Opt{
		kgo.SeedBrokers(*kafka), kgo.DisableClientMetrics(), kgo.DefaultProduceTopic(*to), kgo.ProducerLinger(0),
	}
	if *transactions {
		options = append(options, kgo.TransactionalID(*id), kgo.ConcurrentTransactionsBackoff(2*time.Millisecond))
	}
	out, err := kgo.NewClient(options...)
	must(err)

	// The next fetch is worked on while the last one's results are written.
	batches := make(chan []*kgo.Record, 1)
	go func() {
		for {
			fetches := in.PollFetches(ctx)
			must(fetches.Err())
			var results []*kgo.Record
			fetches.EachRecord(func(r *kgo.Record) {
				if result := do(r.Value); result != nil {
					results = append(results, kgo.KeySliceRecord(r.Key, result))
				}
			})
			if len(results) > 0 {
				batches <- results
			}
		}
	}()
	for results := range batches {
		if *transactions {
			must(out.BeginTransaction())
		}
		must(out.ProduceSync(ctx, results...).FirstErr())
		if *transactions {
			must(out.EndTransaction(ctx, kgo.TryCommit))
		}
	}
}
