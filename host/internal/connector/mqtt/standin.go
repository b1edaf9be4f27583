package mqtt

import (
	"fmt"
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/record"
)

var standIn = connector.StandIn{
	Keys: []string{"topic"}, Topics: "topics", Example: "topic = \"the/messages/topic\"\n",
	Describe: func(a connector.Address) (*record.Source, record.Meta, error) {
		if a.Topic == "" {
			return nil, nil, fmt.Errorf("topic is missing; give one that matches %s", strings.Join(a.Topics, " or "))
		}
		meta, err := metaFor(a.Topics, a.Topic)
		if err != nil {
			return nil, nil, &connector.OptionError{Option: "topic", Err: err}
		}
		return &record.Source{Name: a.Topic}, meta, nil
	},
}

// metaFor returns the metadata that an input with these topics gives a message of QoS 1 on a topic.
func metaFor(topics []string, topic string) (record.Meta, error) {
	filters := make([]filter, len(topics))
	for i, text := range topics {
		var err error
		if filters[i], err = parseFilter(text); err != nil {
			return nil, fmt.Errorf("the input's topic %q %w", text, err)
		}
	}
	levels := strings.Split(topic, "/")
	if strings.ContainsAny(topic, "+#") ||
		!slices.ContainsFunc(filters, func(f filter) bool { return f.matches(levels) }) {
		return nil, fmt.Errorf("the input gets no message on %q; give a topic that matches %s",
			topic, strings.Join(topics, " or "))
	}
	return newRoute(topic, filters, nil).local(1, false), nil
}
