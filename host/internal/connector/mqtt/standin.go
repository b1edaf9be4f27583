package mqtt

import (
	"fmt"
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// Meta returns the metadata that an input with these topics gives a message of QoS 1 on a topic.
func Meta(topics []string, topic string) (record.Meta, error) {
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
