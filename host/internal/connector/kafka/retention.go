package kafka

import (
	"context"
	"math"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// usualRetention is Kafka's default, and is assumed for a topic whose settings cannot be read.
	usualRetention = 7 * 24 * time.Hour
	forever        = time.Duration(math.MaxInt64)
	// askRetentionEvery is how long a topic's retention is remembered.
	askRetentionEvery = 10 * time.Minute
)

// A retention is how long a topic keeps a record, counted from its timestamp.
type retention struct {
	length time.Duration
	asked  time.Time
	// informed and warned keep each log line to one for each time of asking.
	informed, warned bool
}

// retentionOf ignores errors: Write does not bring the ACL for this, and a link that is down fails the write anyway.
func retentionOf(ctx context.Context, client *kgo.Client, topic string) time.Duration {
	described, _ := kadm.NewClient(client).DescribeTopicConfigs(ctx, topic)
	configs, _ := described.On(topic, nil)
	length := usualRetention
	for _, c := range configs.Configs {
		switch c.Key {
		case "cleanup.policy":
			if !strings.Contains(c.MaybeValue(), "delete") {
				return forever
			}
		case "retention.ms":
			millis := number(c.MaybeValue(), usualRetention.Milliseconds())
			if length = time.Duration(millis) * time.Millisecond; millis < 0 || millis > forever.Milliseconds() {
				length = forever
			}
		}
	}
	return length
}

// restampOld gives the time of writing to the records that have used up half of their topic's retention.
// Kafka would take them, and could delete them before anyone has read them.
func (out *output) restampOld(ctx context.Context, client *kgo.Client, records []Pending) {
	now := time.Now()
	for i := range records {
		r := &records[i]
		age := now.Sub(r.Timestamp)
		if !r.eventTime || age <= clockSlack {
			continue
		}
		kept := &out.builder.destinations[r.Topic].retention
		if now.Sub(kept.asked) > askRetentionEvery {
			asking, cancel := context.WithTimeout(ctx, out.Timeout)
			*kept = retention{length: retentionOf(asking, client, r.Topic), asked: now}
			cancel()
		}
		if age <= kept.length/2 {
			continue
		}
		switch {
		case r.ownHeaders || r.hasTimeHeader:
			if r.restamp(now); !kept.informed {
				kept.informed = true
				out.log.Info("event times are old for the topic's retention, "+
					"so such records get the time of writing, and the header "+timeHeader,
					"topic", r.Topic, "retention", kept.length)
			}
		case !kept.warned: // An exact copy has no place for the event time but the timestamp.
			kept.warned = true
			out.log.Warn("Kafka may soon delete records, since it counts retention from their old timestamps, "+
				"which id_header = false keeps; "+
				"raise the topic's retention.ms, or set event_timestamps = false",
				"topic", r.Topic, "retention", kept.length)
		}
	}
}
