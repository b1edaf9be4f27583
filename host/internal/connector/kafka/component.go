package kafka

import (
	"errors"
	"strconv"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/record"
)

// Input describes the kafka input.
func Input() connector.Input {
	spec := service.NewConfigSpec().
		Summary("Reads the committed records of Kafka topics. "+
			"Offsets are stored with the pipeline's state, so each record counts exactly once.").
		Description("Each record has the metadata `kafka_key`, `kafka_topic`, `kafka_partition` and `kafka_offset`, "+
			"and then its headers.").
		Fields(
			seedsField(),
			service.NewStringListField("topics").
				Description(
					"The topics to read, with all their partitions. An item may hold several, with commas between."),
			service.NewStringField("consumer_group").Default("").
				Description("A group for this input alone. Offsets are copied to it for lag tools, and a second host "+
					"that names it is refused. With none, nothing stops two hosts from both reading everything."),
			service.NewStringField("start_offset").Default(startEarliest).
				Description("Where to start when neither the pipeline's state nor the group has an offset: "+
					"`earliest`, `latest`, or a time such as `2026-01-31T06:00:00Z`. "+
					"`committed` stops with an error instead."),
			service.NewBoolField("accept_gaps").Default(false).
				Description("Go on, with a warning, when unread records are gone from Kafka: removed by retention, "+
					"lost by the brokers, or in a topic that was made anew. By default the pipeline stops."),
			service.NewDurationField("metadata_max_age").Default("30s").
				Description("How often to look for new partitions, from 100ms to 1h."),
			service.NewStringField("max_batch_bytes").Default("32MiB").Advanced().
				Description("The most that one producer's batch of records may take, packed or unpacked. "+
					"A larger one is an error, and is not skipped."),
		).Fields(connectionFields()...)
	return connector.Input{
		Name: Name, Spec: spec, New: newInput,
		StandIn: connector.StandIn{
			Keys: []string{"topic", "key", "partition"}, Topics: "topics", Describe: describeCase,
			Offset: "kafka_offset",
		},
		Capabilities: connector.Capabilities{
			Delivery: connector.ExactlyOnce, HasPosition: true, Migration: connector.Movable, StampsTime: true,
			Peek: peek,
		},
	}
}

// peek reads with no group, and so commits no offsets.
func peek(options pipeline.Table) error {
	if delete(options, "consumer_group"); options["start_offset"] == startCommitted {
		delete(options, "start_offset")
	}
	return nil
}

func describeCase(a connector.Address) (*record.Source, record.Meta, error) {
	if a.Topic == "" {
		return nil, nil, errors.New("topic is missing; say which of the input's topics this is")
	}
	partition := strconv.FormatInt(a.Partition, 10)
	source := &record.Source{
		Name: a.Topic + " partition " + partition, Unit: "offset", Partition: a.Topic + "/" + partition,
	}
	return source, record.Meta{
		{Name: "kafka_key", Value: a.Key, Local: true}, connector.LocalHeader("kafka_topic", a.Topic),
		connector.LocalHeader("kafka_partition", partition), connector.LocalHeader("kafka_offset", ""),
	}, nil
}

// Output describes the kafka output.
func Output() connector.Output {
	const templates = " `{field}`, `{@metadata}` and `${! ... }` are filled in from each record."
	spec := service.NewConfigSpec().
		Summary("Writes records to Kafka, exactly once for readers that use `read_committed`.").
		Description("Metadata that came as headers or user properties is sent as headers, in order. "+
			"A record with no payload is a tombstone.").
		Fields(
			seedsField(),
			service.NewStringField("topic").Description("The topic to write to."+templates),
			service.NewStringField("key").Default("").
				Description("The Kafka key."+templates+
					" By default it is the record's key, else the Kafka key that the record came with, else null."),
			service.NewStringEnumField("partitioner", partitionByKey, "round_robin", "least_backup",
				partitionManual).Optional().
				Description("How a record's partition is chosen. "+
					"The default is `murmur2_hash`, which puts a key where the Java client does, or `manual` "+
					"if `partition` is set. `round_robin` and `least_backup` ignore the key, and so its order."),
			service.NewStringField("partition").Default("").
				Description("The number of the partition."+templates+
					" `{@kafka_partition}` keeps the partition that a record was read from."),
			service.NewStringEnumField("compression", "none", "gzip", "snappy", "lz4", "zstd").Default("snappy").
				Description("How batches are packed. `zstd` spares a metered uplink the most."),
			service.NewStringField("max_message_bytes").Default("1MiB").
				Description("The most that one batch, and so one record, may take before compression. "+
					"A larger record becomes a dead letter. Match it to the topic's `max.message.bytes`."),
			service.NewBoolField("transactions").Default(true).
				Description("Write in transactions. Turn it off for a cluster that forbids them: "+
					"records may then repeat after a crash or a lost connection, with the same `brume_id`."),
			service.NewBoolField("id_header").Default(true).
				Description("Add the header `brume_id`, in place of any that the record came with, "+
					"unless `id_field` is set. Turn it off to keep headers exactly as they were."),
			service.NewBoolField("event_timestamps").Default(true).
				Description("Give each record its event time as its timestamp, unless Kafka would refuse that or "+
					"soon delete the record. Turn it off to use the time of writing."),
			service.NewBoolField("allow_auto_topic_creation").Default(true).
				Description("Let a cluster that creates topics on first use do so."),
		).Fields(connectionFields()...)
	return connector.Output{
		Name: Name, Spec: spec, New: newOutput,
		Capabilities: connector.Capabilities{
			Delivery: connector.ExactlyOnce, HasPosition: true, Migration: connector.Movable,
			// The position says only that Kafka holds a mark for the identity.
			PositionPerIdentity: true,
		},
	}
}
