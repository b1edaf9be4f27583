package mqtt

import (
	"strings"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
)

// peek makes the input a client of its own that leaves nothing at the broker, and joins no shared subscription.
func peek(options pipeline.Table) error {
	if options == nil {
		return nil
	}
	for _, name := range []string{"client_id", "will", "session_expiry"} {
		delete(options, name)
	}
	options["clean_session"], options["qos"], options["request_rebirth"] = true, int64(0), false
	if options["topics"] == nil {
		return nil
	}
	var topics []any
	for _, topic := range connector.Texts(options["topics"]) {
		topics = append(topics, strings.Join(splitFilter(topic).levels, "/"))
	}
	options["topics"] = topics
	return nil
}
