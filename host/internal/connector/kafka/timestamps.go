package kafka

import (
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// timeHeader keeps the event time of a record whose timestamp had to be replaced.
	timeHeader = "brume_time"
	// A timestamp is ahead if it passes this host's clock by more than clockSlack.
	clockSlack = time.Minute
	// retryTimestampsAfter is how long a fallback lasts before the records' own timestamps are tried again.
	retryTimestampsAfter = 10 * time.Minute
)

// noTimestamp is Kafka's -1, which a broker never checks against its clock.
var noTimestamp = time.UnixMilli(-1)

// A fallback says which timestamps are replaced. Each goes further than the one before.
type fallback int

const (
	keepAll fallback = iota
	replaceAhead
	replaceAll
	omitAll
)

var fallbackWarnings = map[fallback]string{
	replaceAhead: "Kafka refuses event times that are ahead of its clock, so such records get the time of writing; " +
		"correct the device's clock, or raise the topic's message.timestamp.after.max.ms",
	replaceAll: "Kafka refuses event times that are far from its clock, so records get the time of writing; " +
		"correct the device's clock, or raise the topic's message.timestamp.before.max.ms",
	omitAll: "Kafka refuses even the time of writing, so records go without a timestamp; " +
		"this host's clock, or the broker's, is wrong",
}

// A timestampError is the failure of a write in which these topics refused a timestamp.
type timestampError struct {
	error
	topics []string
}

func (e timestampError) Unwrap() error { return e.error }

// Timestamps gets records past a broker that refuses their timestamps, as Kafka 4 does with those over an hour ahead.
// franz-go says neither which record is at fault nor what the limits are, so it tries each fallback in turn.
type Timestamps struct {
	Log *slog.Logger
	// fallbacks has the topics that have refused a timestamp, from since on. It holds at most MaxDestinations.
	fallbacks map[string]fallback
	since     time.Time
}

// Send calls try, and again with other timestamps for as long as those are what is refused.
func (t *Timestamps) Send(try func() error, lists ...[]Pending) error {
	if len(t.fallbacks) > 0 && (time.Since(t.since) > retryTimestampsAfter || len(t.fallbacks) >= MaxDestinations) {
		t.fallbacks = nil
	}
	raised := map[string]bool{}
	for t.apply(lists); ; {
		err := try()
		refusal, refused := errors.AsType[timestampError](err)
		if !refused {
			for topic := range raised {
				t.Log.Warn(fallbackWarnings[t.fallbacks[topic]], "topic", topic,
					"clock", time.Now().UTC().Format(time.RFC3339))
			}
			return err
		}
		if len(t.fallbacks) == 0 {
			t.fallbacks, t.since = map[string]fallback{}, time.Now()
		}
		for changed := false; !changed; changed = t.apply(lists) {
			if !slices.ContainsFunc(refusal.topics, func(topic string) bool { return t.fallbacks[topic] < omitAll }) {
				t.fallbacks = nil // They have not helped.
				return err
			}
			for _, topic := range refusal.topics {
				t.fallbacks[topic], raised[topic] = min(t.fallbacks[topic]+1, omitAll), true
			}
		}
	}
}

// apply reports whether it has replaced any timestamp.
func (t *Timestamps) apply(lists [][]Pending) (changed bool) {
	if len(t.fallbacks) == 0 {
		return false
	}
	now := time.Now()
	for _, records := range lists {
		for i := range records {
			r, stamp := &records[i], now
			switch f := t.fallbacks[r.Topic]; {
			case f == omitAll && !r.Timestamp.Equal(noTimestamp):
				stamp = noTimestamp
			case r.eventTime && (f == replaceAll || f == replaceAhead && r.Timestamp.After(now.Add(clockSlack))):
			default:
				continue
			}
			r.restamp(stamp)
			changed = true
		}
	}
	return changed
}

// restamp replaces the timestamp, and keeps an event time in a header if it may.
func (p *Pending) restamp(stamp time.Time) {
	if p.eventTime && p.ownHeaders {
		text := p.Timestamp.UTC().AppendFormat(nil, time.RFC3339Nano)
		// The headers of several records share an array.
		p.Headers = append(slices.Clip(p.Headers), kgo.RecordHeader{Key: timeHeader, Value: text})
		p.size += headerFraming + len(timeHeader) + len(text)
	}
	p.Timestamp, p.eventTime = stamp, false
}

// earlierTime returns the time in a timeHeader if it is before the timestamp. One that is after it came from a wrong
// clock.
func earlierTime(header []byte, timestamp int64) int64 {
	at, err := time.Parse(time.RFC3339Nano, string(header))
	if err != nil || at.Unix() < 0 || !at.Before(time.Unix(0, timestamp)) {
		return timestamp
	}
	return at.UnixNano()
}
