package kafka

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// Each benchmark has a bare franz-go client beside it. kfake's work is in both figures.
const benchSize = 540

func BenchmarkRead(b *testing.B) {
	b.Run("large", func(b *testing.B) { benchmarkRead(b, benchSize) })
	b.Run("small", func(b *testing.B) { benchmarkRead(b, 30) })
}

func benchmarkRead(b *testing.B, size int) {
	const partitions, each = 4, 50_000
	k := rig.StartKafka(b, rig.KafkaOptions{})
	topic := k.Topic(b, partitions)
	backlog(b, k, topic, partitions, each, func(int) int { return size })
	b.Run("brume", func(b *testing.B) {
		for b.Loop() {
			in := startInput(b, k, newStore(), topic)
			for read := 0; read < partitions*each; {
				d, err := in.Read(b.Context())
				must.OK(b, err)
				if read += len(d.Messages); d.Release != nil {
					d.Release()
				}
			}
			in.stop()
		}
		b.ReportMetric(float64(b.N*partitions*each)/b.Elapsed().Seconds(), "records/s")
	})
	b.Run("bare", func(b *testing.B) {
		for b.Loop() {
			c := client(b, k, kgo.ConsumeTopics(topic))
			for read := 0; read < partitions*each; {
				fetches := c.PollFetches(b.Context())
				must.OK(b, fetches.Err())
				read += fetches.NumRecords()
			}
			c.Close()
		}
		b.ReportMetric(float64(b.N*partitions*each)/b.Elapsed().Seconds(), "records/s")
	})
}

func BenchmarkWrite(b *testing.B) {
	payload := bytes.Repeat([]byte("x"), benchSize)
	for name, n := range map[string]int{"one": 1, "many": 4096} {
		k := rig.StartKafka(b, rig.KafkaOptions{})
		topic, records := k.Topic(b, 4), outgoing(1, n)
		for i := range records {
			records[i].Key, records[i].Payload = records[i].Payload, payload
		}
		measure := func(b *testing.B, send func()) {
			var took []time.Duration
			for b.Loop() {
				start := time.Now()
				send()
				took = append(took, time.Since(start))
			}
			slices.Sort(took)
			b.ReportMetric(float64(took[len(took)/2].Microseconds()), "median-µs")
			b.ReportMetric(float64(b.N*n)/b.Elapsed().Seconds(), "records/s")
		}
		b.Run(name+"/brume", func(b *testing.B) {
			out, seq := openOutput(b, k, newStore(), topic)
			measure(b, func() {
				for i := range records {
					seq++
					records[i].Seq = seq
				}
				_, err := out.Write(b.Context(), records)
				must.OK(b, err)
			})
		})
		b.Run(name+"/bare", func(b *testing.B) {
			c := client(b, k)
			measure(b, func() {
				bare := make([]*kgo.Record, n)
				for i, r := range records {
					bare[i] = &kgo.Record{Topic: topic, Key: r.Key, Value: r.Payload}
				}
				must.OK(b, c.ProduceSync(b.Context(), bare...).FirstErr())
			})
		})
	}
}
