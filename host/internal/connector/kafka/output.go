package kafka

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

const (
	partitionByKey  = "murmur2_hash"
	partitionManual = "manual"
)

var partitioners = map[string]func() kgo.Partitioner{
	partitionByKey:  func() kgo.Partitioner { return kgo.StickyKeyPartitioner(nil) },
	partitionManual: kgo.ManualPartitioner,
	"round_robin":   kgo.RoundRobinPartitioner,
	"least_backup":  kgo.LeastBackupPartitioner,
}

var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

// Bounds on what is sent at once, in one transaction.
const (
	maxSendRecords = 16384
	maxSendBytes   = 8 << 20
	minSendBytes   = 1 << 10
)

type output struct {
	Cluster
	partitioner  func() kgo.Partitioner
	byKey        bool
	codec        kgo.CompressionCodec
	createTopics bool
	builder      *builder
	log          *slog.Logger
	// ledger is nil without transactions.
	ledger *ledger

	// producer is nil until Open, and after an error.
	producer *Producer
	// through is the Seq up to which every record is known to be in Kafka.
	through uint64
	// ahead holds the Seqs after through that were written while an earlier record failed. Only writes without a
	// transaction leave any.
	ahead map[uint64]bool
	// These bound the bytes of one write. They shrink to what the link carries in time, and to what the topic takes.
	linkBudget, topicBudget int
	timestamps              Timestamps
}

func newOutput(conf *service.ParsedConfig, env connector.Env) (stream.Output, error) {
	o := newOptions(conf)
	out := &output{
		Cluster: parseCluster(o, env), builder: newBuilder(o, env), createTopics: o.Flag("allow_auto_topic_creation"),
		log: env.Log, linkBudget: maxSendBytes, topicBudget: maxSendBytes, ahead: map[uint64]bool{},
		timestamps: Timestamps{Log: env.Log},
	}
	if o.Flag("transactions") {
		out.ledger = &ledger{log: env.Log}
	}
	var ok bool
	if out.codec, ok = codecs[o.Text("compression")]; !ok {
		o.Fail("compression", "%q is not none, gzip, snappy, lz4 or zstd", o.Text("compression"))
	}
	name, manual := o.Text("partitioner"), out.builder.partition != nil
	if name == "" {
		if name = partitionByKey; manual {
			name = partitionManual
		}
	}
	if out.partitioner, out.byKey = partitioners[name], name == partitionByKey; out.partitioner == nil {
		o.Fail("partitioner", "%q is not murmur2_hash, round_robin, least_backup or manual", name)
	} else if manual != (name == partitionManual) {
		o.Fail("partitioner", `"manual" and the option partition go together; set both or neither`)
	}
	if o.Err != nil {
		return nil, o.Err
	}
	return out, nil
}

func (out *output) Open(ctx context.Context, resume stream.Resume) (stream.Progress, error) {
	out.disconnect()
	err := out.open(ctx, resume)
	if errors.Is(err, errForeignMark) { // The ledger has taken a new name.
		out.disconnect()
		err = out.open(ctx, resume)
	}
	if err != nil {
		out.disconnect()
		return stream.Progress{}, out.Explain(err)
	}
	return out.progress(), nil
}

func (out *output) open(ctx context.Context, resume stream.Resume) (err error) {
	out.builder.reset(resume)
	owner := ownerName(resume.StoreID, out.builder.node)
	if out.ledger != nil {
		if err := out.ledger.resume(resume); err != nil {
			return stream.Fatal(err)
		}
		owner += out.ledger.suffix
	}
	if out.producer, err = newProducer(out, owner); err != nil {
		return stream.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(ctx, 3*out.Timeout)
	defer cancel()
	// This reports a missing topic before there is anything to write.
	topic, constant := out.builder.topic.Constant()
	if constant {
		err = out.learn(ctx, out.builder.destination([]byte(topic)))
	} else {
		topic, err = "", out.producer.Ping(ctx)
	}
	if err != nil || out.ledger == nil {
		return err
	}
	through, err := out.ledger.open(ctx, out.producer, topic)
	out.through = max(out.through, through)
	return err
}

// learn finds out that a topic exists, and how many partitions it has.
func (out *output) learn(ctx context.Context, to *destination) error {
	ctx, cancel := context.WithTimeout(ctx, out.Timeout)
	defer cancel()
	tries := 0
	return WhenReady(ctx, func() error {
		topics, err := Describe(ctx, out.producer.Client, []string{to.name}, out.createTopics)
		if err == nil {
			to.partitions = len(topics[0].Leaders)
		} else if tries++; out.createTopics && tries < 10 && errors.Is(err, kerr.UnknownTopicOrPartition) {
			return kerr.LeaderNotAvailable // a broker says the same of a topic that it is creating
		}
		return err
	})
}

func (out *output) progress() stream.Progress {
	progress := stream.Progress{Through: out.through}
	if out.ledger != nil {
		progress.Position, progress.Lost, out.ledger.lost = out.ledger.encode(), out.ledger.lost, 0
	}
	return progress
}

func (out *output) Write(ctx context.Context, records []stream.Outgoing) (stream.Progress, error) {
	err := out.write(ctx, records)
	if err != nil && !errors.As(err, new(*stream.Refusal)) && !errors.Is(err, stream.ErrStoreFirst) {
		out.disconnect()
		err = out.Explain(err)
	}
	return out.progress(), err
}

func (out *output) write(ctx context.Context, records []stream.Outgoing) error {
	if out.producer == nil {
		return errors.New("not connected")
	}
	defer out.builder.forget()
	for {
		for len(records) > 0 && records[0].Seq <= out.through {
			records = records[1:]
		}
		if len(records) == 0 {
			return nil
		}
		if dropped := out.builder.trim(); dropped != nil {
			out.producer.PurgeTopicsFromProducing(dropped...)
		}
		// What precedes a record that cannot be built is still delivered.
		built, stop := out.builder.build(ctx, records[:min(len(records), maxSendRecords)],
			min(out.linkBudget, out.topicBudget), out.learn)
		if len(built) > 0 && out.ledger != nil && out.ledger.chooseTopic(built[0].Topic) {
			return stream.ErrStoreFirst
		}
		out.restampOld(ctx, out.producer.Client, built)
		started := time.Now()
		if err := out.deliver(ctx, built); err != nil {
			return err
		}
		if stop != nil {
			return stop
		}
		if time.Since(started) < out.Timeout/4 {
			out.linkBudget = min(max(out.linkBudget, 2*sizeOf(built)), maxSendBytes)
		}
		out.topicBudget = min(out.topicBudget+out.topicBudget/128, maxSendBytes)
	}
}

// deliver sends the records. A broker refuses a whole batch for the sake of one record,
// so it then sends halves until that record is alone.
func (out *output) deliver(ctx context.Context, records []Pending) error {
	if len(records) == 0 {
		return nil
	}
	last := records[len(records)-1].seq
	err := out.send(ctx, records)
	switch {
	case err == nil:
		out.through = last
		for seq := range out.ahead {
			if seq <= last {
				delete(out.ahead, seq)
			}
		}
		return nil
	case isAny(err, context.DeadlineExceeded, os.ErrDeadlineExceeded) && ctx.Err() == nil:
		out.linkBudget = max(sizeOf(records)/4, minSendBytes)
		return err
	case !refusable(err):
		return err
	case len(records) == 1:
		return &stream.Refusal{Seq: last, Cause: err}
	}
	for half := range slices.Chunk(records, (len(records)+1)/2) {
		if err := out.deliver(ctx, half); err != nil {
			return err
		}
	}
	// No record was at fault, so the topic takes only smaller batches.
	out.topicBudget = max(min(out.topicBudget, sizeOf(records)/2), minSendBytes)
	return nil
}

func sizeOf(records []Pending) (size int) {
	for i := range records {
		size += records[i].size
	}
	return size
}

// refusable reports whether a broker blames the records themselves.
func refusable(err error) bool {
	return isAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidTimestamp, kerr.InvalidRecord)
}

func (out *output) send(ctx context.Context, records []Pending) error {
	return out.timestamps.Send(func() error { return out.sendOnce(ctx, records) }, records)
}

func (out *output) sendOnce(ctx context.Context, records []Pending) error {
	ctx, cancel := context.WithTimeout(ctx, out.Timeout)
	defer cancel()
	if out.ledger != nil {
		return out.ledger.transact(ctx, out.producer, records)
	}
	failed, err := out.producer.send(ctx, out.ahead, records)
	if refusable(err) {
		for i := range records {
			if !failed[&records[i].Record] {
				out.ahead[records[i].seq] = true
			}
		}
	}
	return err
}

func (out *output) disconnect() {
	if out.producer != nil {
		out.producer.Close()
		out.producer = nil
	}
}

func (out *output) Close(context.Context) error {
	out.disconnect()
	return nil
}
