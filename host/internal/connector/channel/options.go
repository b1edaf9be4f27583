// Package channel is the channel input and output, which join two micro-workflows
// over Kafka or MQTT so that each record passes exactly once. docs/channels.md has the protocol.
package channel

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// Input describes the channel input.
func Input() connector.Input {
	return connector.Input{Name: "channel", TopLevel: true, New: newInput, Spec: spec(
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
	return connector.Output{Name: "channel", New: newOutput, Spec: spec(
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
		connector.TLSField(),
	)
}

func blame(option, format string, args ...any) error {
	return &connector.OptionError{Option: option, Err: fmt.Errorf(format, args...)}
}

var validName = regexp.MustCompile(`^[a-zA-Z0-9._-]{0,200}$`)

func checkName(option, name string) error {
	if !validName.MatchString(name) {
		return blame(option, "%.210q is not a name; use up to 200 letters, digits, dots, hyphens and underscores", name)
	}
	return nil
}

// maxSenders bounds the position, which every commit holds.
const maxSenders = 1024

func newInput(conf *service.ParsedConfig, env connector.Env) (stream.Input, error) {
	r, err1 := newRoute(conf, env)
	listed, err2 := conf.FieldStringList("senders")
	acceptGaps, err3 := conf.FieldBool("accept_gaps")
	if err := cmp.Or(err1, err2, err3); err != nil {
		return nil, err
	}
	names := strings.Split(strings.Join(listed, ","), ",")
	for i, name := range names {
		names[i] = strings.TrimSpace(name)
		if err := checkName("senders", names[i]); err != nil {
			return nil, err
		}
		if names[i] == "" && len(names) > 1 {
			return nil, blame("senders", "has an empty name; where there are several senders, each needs one")
		}
	}
	slices.Sort(names)
	if names = slices.Compact(names); len(names) > maxSenders {
		return nil, blame("senders", "has %d names, but may have at most %d", len(names), maxSenders)
	}
	book := &ledger{names: names, log: env.Log}
	if r.log != nil {
		return &kafkaInput{
			ledger: book, topic: r.log, reader: r.log.Input(env, acceptGaps), acceptGaps: acceptGaps,
		}, nil
	}
	return &mqttInput{ledger: book, route: r, wake: make(chan struct{}, 1)}, nil
}

func newOutput(conf *service.ParsedConfig, env connector.Env) (stream.Output, error) {
	r, err1 := newRoute(conf, env)
	sender, err2 := conf.FieldString("sender")
	size, err3 := conf.FieldString("max_message_bytes")
	if err := cmp.Or(err1, err2, err3, checkName("sender", sender)); err != nil {
		return nil, err
	}
	limit, err := pipeline.ParseSize(size)
	if err != nil || limit < 1<<10 || limit > maxMessage {
		return nil, blame("max_message_bytes", "%q is not a size from 1KiB to 16MiB", size)
	}
	p := packer{node: env.Node, sender: sender, limit: int(limit)}
	if r.log != nil {
		p.fill = min(p.limit, kafkaFill)
		return &kafkaOutput{packer: p, topic: r.log}, nil
	}
	p.fill = min(p.limit, mqttFill)
	return &mqttOutput{
		packer: p, route: r, log: env.Log, heard: make(chan struct{}, 1), news: make(chan struct{}, 1),
	}, nil
}
