package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/encode"
)

const (
	// MaxDestinations bounds the topics that are remembered.
	MaxDestinations = 1024
	// The most that Kafka's framing adds to a batch, to a record and to a header.
	batchFraming, recordFraming, headerFraming = 70, 32, 8
)

// A Pending record is ready for the producer.
type Pending struct {
	kgo.Record
	seq  uint64
	size int
	// eventTime says that Timestamp is the event time, and ownHeaders that Brume may add to its headers.
	eventTime, ownHeaders bool
	// hasTimeHeader says that it came with a timeHeader, which is passed on.
	hasTimeHeader bool
}

// SizeAlone is the most that a batch of only this record takes, before compression.
func (p *Pending) SizeAlone() int {
	size := batchFraming + recordFraming + len(p.Key) + len(p.Value)
	for _, h := range p.Headers {
		size += headerFraming + len(h.Key) + len(h.Value)
	}
	return size
}

// A destination is a topic that has been written to.
type destination struct {
	name string
	// partitions is 0 until the cluster has been asked.
	partitions int
	// Each topic has an encoder, since it has its own subject in a schema registry.
	encoder   *encode.Encoder
	retention retention
}

// A learner fills in a destination's partitions.
type learner func(context.Context, *destination) error

// A builder turns outgoing records into Kafka's, in memory that it uses again.
type builder struct {
	// key and partition may be nil.
	topic, key, partition *connector.Template
	maxSize               int
	idHeader, eventTime   bool
	encoding              encode.Options
	node, storeID         string

	destinations map[string]*destination
	recent       *destination

	built   []Pending
	headers []kgo.RecordHeader
	// bytes holds the keys, IDs and payloads that were made for built.
	bytes []byte
	text  []byte
}

func newBuilder(o *options, env connector.Env) *builder {
	b := &builder{
		topic: o.template("topic"), key: o.template("key"), partition: o.template("partition"),
		maxSize:  o.size("max_message_bytes", 1<<10, 256<<20),
		idHeader: o.Flag("id_header"), eventTime: o.Flag("event_timestamps"),
		encoding: encode.Options{Format: env.Format, Fields: env.Fields, IDField: env.IDField},
		node:     env.Node, bytes: make([]byte, 0, 4096),
	}
	if b.topic == nil {
		o.Fail("topic", "is empty; name the topic to write to")
		return b
	}
	o.check("topic", CheckTopic(b.topic.Outline("x")))
	if b.partition != nil {
		_, err := parsePartition([]byte(b.partition.Outline("0")))
		o.check("partition", err)
	}
	if _, err := b.newEncoder(b.topic.Outline("x")); o.Err == nil {
		o.Err = err
	}
	return b
}

func (b *builder) newEncoder(topic string) (*encode.Encoder, error) {
	encoding := b.encoding
	encoding.Subject = topic + "-value"
	return encode.New(encoding)
}

func parsePartition(text []byte) (int32, error) {
	n, err := strconv.ParseUint(string(text), 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%.40q is not the number of a partition", string(text))
	}
	return int32(n), nil
}

// reset forgets what an earlier connection learnt.
func (b *builder) reset(resume stream.Resume) {
	b.storeID, b.node, b.encoding.CacheDir = resume.StoreID, resume.Name(b.node), resume.CacheDir
	b.destinations, b.recent = map[string]*destination{}, nil
}

// trim forgets the destinations when there are too many, and returns their names.
func (b *builder) trim() (dropped []string) {
	if len(b.destinations) >= MaxDestinations {
		dropped = slices.Collect(maps.Keys(b.destinations))
		b.destinations, b.recent = map[string]*destination{}, nil
	}
	return dropped
}

// forget drops every reference to the records that were built.
func (b *builder) forget() {
	clear(b.built)
	clear(b.headers)
	b.built, b.headers, b.bytes = b.built[:0], b.headers[:0], b.bytes[:0]
}

// destination returns nil for a name that no topic can have.
func (b *builder) destination(name []byte) *destination {
	if b.recent != nil && b.recent.name == string(name) {
		return b.recent
	}
	if b.recent = b.destinations[string(name)]; b.recent == nil && CheckTopic(string(name)) == nil {
		b.recent = &destination{name: string(name)}
		b.destinations[b.recent.name] = b.recent
	}
	return b.recent
}

// build converts at least one record, and more up to budget bytes. An error belongs to the
// record after those returned. They are valid until the next call.
func (b *builder) build(ctx context.Context, records []stream.Outgoing, budget int, learn learner) ([]Pending, error) {
	b.forget()
	for i := range records {
		b.built = append(b.built, Pending{seq: records[i].Seq, ownHeaders: b.idHeader})
		p := &b.built[i]
		if err := b.convert(ctx, p, &records[i], learn); err != nil {
			return b.built[:i], err
		}
		if budget -= p.size; budget <= 0 || len(b.destinations) >= MaxDestinations {
			break
		}
	}
	return b.built, nil
}

func (b *builder) convert(ctx context.Context, p *Pending, rec *stream.Outgoing, learn learner) error {
	to, err := b.address(p, rec)
	if err != nil {
		return &stream.Refusal{Seq: rec.Seq, Cause: err}
	}
	if int(p.Partition) >= to.partitions {
		if err := learn(ctx, to); err != nil {
			return err
		}
		if int(p.Partition) >= to.partitions {
			return fmt.Errorf("a record is for partition %d of %s, which has only %d; "+
				"add partitions to the topic, or change the option partition", p.Partition, to.name, to.partitions)
		}
	}
	if to.encoder == nil {
		if to.encoder, err = b.newEncoder(to.name); err != nil {
			return err
		}
	}
	var id []byte
	if b.idHeader || b.encoding.IDField != "" {
		start := len(b.bytes)
		b.bytes = rec.AppendID(b.bytes, b.storeID, b.node)
		id = b.bytes[start:]
	}
	if p.Value, err = to.encoder.Message(ctx, b.bytes[len(b.bytes):], rec.Payload, id); err != nil {
		if encode.IsUnfit(err) {
			return &stream.Refusal{Seq: rec.Seq, Cause: err}
		}
		return err
	}
	if len(p.Value) > 0 && &p.Value[0] != &rec.Payload[0] {
		p.Value = b.keep(p.Value)
	}
	b.addHeaders(p, rec.Meta, id)

	size := p.SizeAlone()
	if p.size = size - batchFraming; size > b.maxSize {
		return &stream.Refusal{
			Seq: rec.Seq, Cause: fmt.Errorf("the record takes %d bytes in Kafka and max_message_bytes is %d; "+
				"raise that and the topic's max.message.bytes", size, b.maxSize),
		}
	}
	return nil
}

// keep copies text to where it lasts until forget.
func (b *builder) keep(text []byte) []byte {
	b.bytes = append(b.bytes, text...)
	return b.bytes[len(b.bytes)-len(text):]
}

// address sets the topic, partition, key and timestamp. Its error is the record's fault.
func (b *builder) address(p *Pending, rec *stream.Outgoing) (to *destination, err error) {
	if b.text, err = b.topic.Append(b.text[:0], rec); err != nil {
		return nil, fmt.Errorf("topic: %w", err)
	}
	if to = b.destination(b.text); to == nil {
		return nil, CheckTopic(string(b.text))
	}
	p.Topic = to.name
	if b.partition != nil {
		if b.text, err = b.partition.Append(b.text[:0], rec); err == nil {
			p.Partition, err = parsePartition(b.text)
		}
		if err != nil {
			return nil, fmt.Errorf("partition: %w", err)
		}
	}
	if p.Key, err = b.keyOf(rec); err != nil {
		return nil, fmt.Errorf("key: %w", err)
	}
	if b.eventTime && rec.Time != record.NoTime && rec.Time != record.EndOfTime {
		if p.Timestamp, p.eventTime = time.Unix(0, rec.Time), true; rec.Time < 0 {
			return nil, fmt.Errorf("the time %s is before 1970, so Kafka has no timestamp for it; "+
				"correct the time, or set event_timestamps = false", p.Timestamp.UTC().Format(time.RFC3339))
		}
	}
	return to, nil
}

func (b *builder) keyOf(rec *stream.Outgoing) (key []byte, err error) {
	if b.key == nil && len(rec.Key) > 0 {
		return rec.Key, nil
	}
	if b.key != nil {
		b.text, err = b.key.Append(b.text[:0], rec)
		// A key that is one null or missing value is null. Half a key would be a wrong one.
		if errors.Is(err, connector.ErrNoValue) && b.key.Outline("x") == "x" {
			return nil, nil
		}
		return b.keep(b.text), err
	}
	for i := range rec.Meta {
		if h := &rec.Meta[i]; h.Local && h.Name == metaKey {
			return h.Value, nil
		}
	}
	return nil, nil
}

func (b *builder) addHeaders(p *Pending, meta record.Meta, id []byte) {
	first := len(b.headers)
	for i := range meta {
		if h := &meta[i]; !h.Local && (!b.idHeader || h.Name != stream.IDName && h.Name != timeHeader) {
			b.headers = append(b.headers, kgo.RecordHeader{Key: h.Name, Value: h.Value})
			p.hasTimeHeader = p.hasTimeHeader || h.Name == timeHeader
		}
	}
	if b.idHeader && b.encoding.IDField == "" {
		b.headers = append(b.headers, kgo.RecordHeader{Key: stream.IDName, Value: id})
	}
	p.Headers = b.headers[first:]
}
