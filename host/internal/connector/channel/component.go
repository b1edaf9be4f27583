package channel

import (
	"errors"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/kafka"
)

var capabilities = connector.Capabilities{
	Delivery: connector.ExactlyOnce, HasPosition: true, Migration: connector.Movable,
	Peek: func(pipeline.Table) error {
		return errors.New("it has one reader, and its records come with their keys and times; " +
			"peek at the inputs of the micro-workflow that sends them")
	},
}

// Input describes the channel input.
func Input() connector.Input {
	return connector.Input{Name: "channel", Capabilities: capabilities, New: newInput, Spec: spec(
		"Receives a node's records from another micro-workflow, exactly once, with their keys, times, "+
			"ports and watermarks.",
		service.NewStringListField("senders").Default([]any{""}).
			Description("The `sender` of each copy that feeds this input. An item may hold several, "+
				"with commas between. The watermark is that of the slowest, and the input ends when all have."),
		service.NewBoolField("accept_gaps").Default(false).
			Description(
				"Go on, with a warning, when unread records are gone from Kafka. By default the pipeline stops."),
	)}
}

// Output describes the channel output.
func Output() connector.Output {
	return connector.Output{Name: "channel", Capabilities: capabilities, New: newOutput, Spec: spec(
		"Sends a node's records to another micro-workflow, exactly once, with their keys, times, ports and watermarks.",
		service.NewStringField("sender").Default("").
			Description("The name of this copy, where several feed one input: letters, digits, `.`, `-` and `_`."),
		service.NewStringField("max_message_bytes").Default("16MiB").Advanced().
			Description("The largest message to send, from 1KiB to 16MiB. A larger record becomes a dead letter. "+
				"Kafka and MQTT 5 brokers say when a message is too large; set this for one that does not."),
	)}
}

func spec(summary string, own ...*service.ConfigField) *service.ConfigSpec {
	return service.NewConfigSpec().Summary(summary).Fields(
		service.NewStringField("url").Example("mqtt://localhost:1883").
			Description("The broker: `kafka://host:port`, with commas between several, or `mqtt://`, `mqtts://`, "+
				"`ws://` or `wss://`."),
		service.NewStringField("name").Example("press-line.edges.cloud").
			Description("The same on both sides: letters, digits, `.`, `-` and `_`. "+
				"The topic is `brume.NAME` in Kafka and `brume/NAME` in MQTT."),
	).Fields(own...).Fields(
		service.NewStringField("user").Default("").Description("The user name, if the broker asks for one."),
		service.NewStringField("password").Default("").Secret().Description("The user's password."),
		service.NewStringField("sasl_mechanism").Default("").
			Description("How the user logs in to Kafka: `PLAIN`, `SCRAM-SHA-256` or `SCRAM-SHA-512`."),
		service.NewStringField("protocol_version").Default("").Advanced().
			Description("`\"3.1.1\"` for an MQTT broker that lacks MQTT 5."),
		kafka.MaxVersionField(),
		connector.TLSField(),
	)
}
