package kafka

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// The values of start_offset, besides a time.
const (
	startEarliest  = "earliest"
	startLatest    = "latest"
	startCommitted = "committed"
)

// A Source is a kafka input.
type Source struct {
	Cluster
	Topics      []string
	Group       string
	start       string
	startTime   time.Time
	acceptGaps  bool
	metadataAge time.Duration
	maxBatch    int
	Node        string
	log         *slog.Logger
	// subset is set if it reads one partition of each topic, and leaves the rest to others.
	subset *Subset

	// position is what has been delivered. Every reader starts from it.
	position Position
	kafka    *kgo.Client
	// group is nil without a consumer_group.
	group *group
	// reader is nil while the input is not connected.
	reader atomic.Pointer[reader]
	// moved is when partitions last changed their leader or number.
	moved time.Time
}

func newInput(conf *service.ParsedConfig, env connector.Env) (stream.Input, error) {
	o := newOptions(conf)
	in := &Source{
		Cluster:     parseCluster(o, env),
		Topics:      o.list("topics"),
		Group:       o.Text("consumer_group"),
		start:       o.Text("start_offset"),
		acceptGaps:  o.Flag("accept_gaps"),
		metadataAge: o.duration("metadata_max_age", 100*time.Millisecond, time.Hour),
		maxBatch:    o.size("max_batch_bytes", 1<<20, 512<<20),
		Node:        env.Node,
		log:         env.Log,
	}
	for _, topic := range in.Topics {
		o.check("topics", CheckTopic(topic))
	}
	switch in.start {
	case startEarliest, startLatest:
	case startCommitted:
		if in.Group == "" {
			o.Fail("start_offset", "%q needs a consumer_group", in.start)
		}
	default:
		var err error
		if in.startTime, err = time.Parse(time.RFC3339, in.start); err != nil || in.startTime.Unix() < 0 {
			o.Fail("start_offset",
				"%q is not earliest, latest, committed, or a time after 1970 such as 2026-01-31T06:00:00Z", in.start)
		}
	}
	if o.Err != nil {
		return nil, o.Err
	}
	return in, nil
}

func (in *Source) Traits() stream.Traits { return stream.Traits{Replayable: true} }

func (in *Source) Start(resume stream.Resume) (err error) {
	if in.position, err = DecodePosition(resume.Position); err != nil {
		return err
	}
	if in.Group != "" && in.subset == nil {
		in.group = &group{
			name: in.Group, owner: ownerName(resume.StoreID, resume.Name(in.Node)), topics: in.Topics,
			log: in.log, renew: resume.Renew,
		}
	}
	return nil
}

// ownerName is what Kafka knows one node of one store by.
func ownerName(storeID, node string) string { return "brume-" + storeID + "-" + node }

// errMoved says that a reader's picture of the cluster is out of date.
var errMoved = errors.New("the partitions or their leaders have changed")

func (in *Source) Read(ctx context.Context) (stream.Delivery, error) {
	for {
		delivery, err := in.read(ctx)
		if err == nil {
			return delivery, nil
		}
		if ctx.Err() != nil {
			return stream.Delivery{}, ctx.Err()
		}
		in.disconnect()
		// A change of leader is routine, unless it keeps happening.
		routine := errors.Is(err, errMoved) && time.Since(in.moved) > time.Second
		if !routine {
			return stream.Delivery{}, in.Explain(err)
		}
		in.moved = time.Now()
	}
}

func (in *Source) read(ctx context.Context) (delivery stream.Delivery, err error) {
	if r := in.reader.Load(); r != nil {
		delivery, err = r.read(ctx)
	} else {
		// The first delivery has no messages. It gets the offsets for "latest" stored before a restart could move them.
		delivery.Partitions, err = in.connect(ctx)
	}
	if err != nil {
		return stream.Delivery{}, err
	}
	encoded := in.position.Encode()
	delivery.Position = encoded
	if in.group != nil {
		delivery.Ack = func() { in.group.acked.Store(&encoded) }
	}
	return delivery, nil
}

// connect starts a reader and returns the names of its partitions.
func (in *Source) connect(ctx context.Context) (names []string, err error) {
	if in.kafka == nil {
		in.kafka, err = in.NewClient(kgo.MaxDecompressBatchBytes(in.maxBatch),
			kgo.BrokerMaxReadBytes(int32(max(in.maxBatch+2*maxFetchBytes, 100<<20))))
		if err != nil {
			return nil, stream.Fatal(err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 3*in.Timeout+joinTimeout)
	defer cancel()
	topics, err := in.describe(ctx)
	if err != nil {
		return nil, err
	}
	if in.group != nil {
		if err := in.group.join(ctx, &in.Cluster, topics); err != nil {
			return nil, err
		}
	}
	partitions, err := in.locate(ctx, topics)
	if kerr.IsRetriable(err) {
		return nil, moved(err)
	} else if err != nil {
		return nil, err
	}
	for _, p := range partitions {
		names = append(names, p.source.Partition)
	}
	r := startReader(in.kafka, partitions, in.Timeout)
	r.run(func(ctx context.Context) error { return in.watch(ctx, topics) })
	if in.group != nil {
		r.run(in.group.stay)
		r.run(in.group.copyOffsets)
	}
	in.reader.Store(r)
	return names, nil
}

func (in *Source) disconnect() {
	if r := in.reader.Swap(nil); r != nil {
		r.stop()
	}
}

func (in *Source) Status() stream.Status {
	if r := in.reader.Load(); r != nil {
		return r.status()
	}
	return stream.Status{}
}

func (in *Source) Close(ctx context.Context) error {
	in.disconnect()
	if in.kafka == nil {
		return nil
	}
	defer in.kafka.Close()
	if in.group != nil {
		defer in.group.close()
		ctx, cancel := context.WithTimeout(ctx, min(in.Timeout, 3*time.Second))
		defer cancel()
		// The offsets that count are in the store, so a dead uplink does not make this exit a failure.
		if err := in.group.leave(ctx); err != nil {
			in.log.Warn("could not update and leave the consumer group", "group", in.Group, "error", err)
		}
	}
	return nil
}

// Topics returns those that a kafka input reads. It is nil for any other input.
func Topics(in stream.Input) []string {
	if own, ok := in.(*Source); ok {
		return own.Topics
	}
	return nil
}
