// Package channel is the channel input and output, which join two micro-workflows
// over Kafka or MQTT so that each record passes exactly once. docs/internals/protocols.md has the protocol.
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
	table := &senderTable{names: names, log: env.Log}
	if r.log != nil {
		return &kafkaInput{
			senderTable: table, topic: r.log, reader: r.log.Input(env, acceptGaps), acceptGaps: acceptGaps,
		}, nil
	}
	return &mqttInput{senderTable: table, route: r, wake: make(chan struct{}, 1)}, nil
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
