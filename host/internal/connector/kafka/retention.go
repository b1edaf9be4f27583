package kafka

import (
	"context"
	"math"
	"strings"
	"time"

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
	// informed and warned allow one log line each until the retention is asked for again.
	informed, warned bool
}

// retentionOf ignores errors: a user who may write need not have the ACL for this, and a dead link fails the write
// anyway.
func retentionOf(ctx context.Context, client *kgo.Client, topic string) time.Duration {
	settings, _ := Settings(ctx, client, topic)
	policy, told := settings["cleanup.policy"]
	millis := ParseSetting(settings["retention.ms"], usualRetention.Milliseconds())
	if told && !strings.Contains(policy, "delete") || millis < 0 || millis > forever.Milliseconds() {
		return forever
	}
	return time.Duration(millis) * time.Millisecond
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
		known := &out.builder.destinations[r.Topic].retention
		if now.Sub(known.asked) > askRetentionEvery {
			asking, cancel := context.WithTimeout(ctx, out.Timeout)
			*known = retention{length: retentionOf(asking, client, r.Topic), asked: now}
			cancel()
		}
		if age <= known.length/2 {
			continue
		}
		switch {
		case r.ownHeaders || r.hasTimeHeader:
			if r.restamp(now); !known.informed {
				known.informed = true
				out.log.Info("event times are old for the topic's retention, "+
					"so such records get the time of writing, and the header "+timeHeader,
					"topic", r.Topic, "retention", known.length)
			}
		case !known.warned: // An exact copy has no place for the event time but the timestamp.
			known.warned = true
			out.log.Warn("Kafka may soon delete records, since it counts retention from their old timestamps, "+
				"which id_header = false keeps; "+
				"raise the topic's retention.ms, or set event_timestamps = false",
				"topic", r.Topic, "retention", known.length)
		}
	}
}
