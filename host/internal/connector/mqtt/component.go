package mqtt

import (
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/connector"
)

const componentName = "mqtt"

var roles = map[string]connector.Role{"client_id": connector.ClientID}

// Input describes the mqtt input.
func Input() connector.Input {
	spec := service.NewConfigSpec().
		Summary("Subscribes to topics of an MQTT broker, acknowledges each message once it is committed, "+
			"and drops what the broker then sends again.").
		Fields(
			urlsField(),
			service.NewStringListField("topics").Example([]string{"plant/{machine}/{tag}"}).
				Description("Topic filters. `+` matches one level and `#` all the rest. `{name}` matches one level "+
					"and makes it a field. `$share/group/filter` divides the messages among the group's members."),
			service.NewIntField("qos").Default(1).
				Description("The highest QoS to receive at. 0 loses messages in a crash or an outage; 1 and 2 do not."),
			service.NewBoolField("clean_session").Optional().
				Description("Whether the broker forgets this client when it disconnects, "+
					"and so queues nothing for it. By default only when state is kept in memory."),
			service.NewDurationField("session_expiry").Optional().
				Description("How long an MQTT 5 broker keeps queuing for this client while it is away. "+
					"By default, as long as the broker allows."),
			service.NewStringField("retained").Default("once").
				Description("What to do with the retained messages that a broker sends to a new subscriber: "+
					"process each `\"once\"`, or `\"skip\"` them."),
			service.NewIntField("receive_maximum").Default(4096).
				Description("How many messages an MQTT 5 broker may send ahead of their commit. "+
					"Too few limit the rate on a slow disk; more make a commit larger, by 4 bytes each."),
			service.NewBoolField("request_rebirth").Default(true).
				Description(
					"With `format = \"sparkplug\"`, whether to ask a node for its births when they are unknown "+
						"or messages were lost. That command is all that the input publishes."),
		).Fields(clientFields()...)
	return connector.Input{
		Name: componentName, Spec: spec, New: newInput, Check: checkNeighbours, StandIn: standIn,
		Capabilities: connector.Capabilities{
			Delivery: connector.ExactlyOnce, HasPosition: true, Migration: connector.Movable, Roles: roles,
			Peek: peek,
		},
	}
}

// Output describes the mqtt output.
func Output() connector.Output {
	spec := service.NewConfigSpec().
		Summary("Publishes records to an MQTT broker, in order and at least once.").
		Fields(
			urlsField(),
			service.NewStringField("topic").Example("alarms/{machine}").
				Description("The topic. `{name}` is a field of the record, `{key}` its key, "+
					"`{@name}` metadata and `${! ... }` Bloblang. Their text is escaped so that it adds no level "+
					"or wildcard; only `{@mqtt_topic}` keeps its levels."),
			service.NewIntField("qos").Default(1).
				Description("0, 1 or 2. At 0 the broker cannot report a refusal, "+
					"and queues nothing for subscribers that are away."),
			service.NewBoolField("retained").Default(false).
				Description("Whether the broker keeps each topic's last message for later subscribers."),
			service.NewIntField("max_in_flight").Optional().
				Description("How many messages may await the broker's answer, "+
					"within the limit that an MQTT 5 broker sets. Too few limit the rate on a long link; "+
					"more means more repeats after a cut. "+
					"By default 256, or 10 for QoS 2 in MQTT 3.1.1, where brokers drop any excess without a word."),
			service.NewFloatField("max_rate").Optional().Example(100).
				Description("The most messages to send in a second, for a broker that throttles its clients. "+
					"The rest wait in the outbox. By default there is no limit."),
			service.NewDurationField("ack_timeout").Default(defaultAckTimeout.String()).
				Description("How long a broker may leave a message that it has read unanswered. "+
					"The output then connects again, and resends it and all after it."),
			service.NewIntField("max_packet_size").Optional().
				Description("Bytes of the largest packet that the broker takes; a larger record is set aside. "+
					"MQTT 5 brokers say this themselves."),
		).Fields(clientFields()...)
	return connector.Output{
		Name: componentName, Spec: spec, New: newOutput, Check: checkNeighbours,
		Capabilities: connector.Capabilities{
			Delivery: connector.AtLeastOnce, Migration: connector.Movable, Roles: roles,
		},
	}
}
