package kafka

import (
	"context"
	"log/slog"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// defaultReplicas asks for the cluster's default.
	defaultReplicas = -1
	// safeReplicas is how many a topic needs to stay writable, and to lose nothing, while one broker is down.
	safeReplicas = 3
)

// A NewTopic is a topic that Brume creates for its own use.
type NewTopic struct {
	Name       string
	Partitions int32
	// Required are the settings that it cannot do without.
	Required  map[string]string
	Preferred []Preference
}

// A Preference is a setting that gives way to the cluster's limits. Its best value comes first.
type Preference struct {
	Name   string
	Values []int64
}

// refused reports whether a cluster will not have a topic as it was asked for.
func refused(err error) bool {
	return isAny(err, kerr.PolicyViolation, kerr.InvalidConfig, kerr.InvalidRequest, kerr.InvalidReplicationFactor)
}

// Create makes the topic, with as many of the preferred settings as the cluster allows.
func (t NewTopic) Create(ctx context.Context, client *kgo.Client, log *slog.Logger) error {
	admin, settings := kadm.NewClient(client), map[string]*string{}
	for name, value := range t.Required {
		settings[name] = &value
	}
	type request func(context.Context, int32, int16, map[string]*string, ...string) (kadm.CreateTopicResponses, error)
	ask := func(request request, replicas int16) (int16, error) {
		answers, err := request(ctx, t.Partitions, replicas, settings, t.Name)
		if err != nil {
			return 0, err
		}
		answer := answers[t.Name]
		return answer.ReplicationFactor, withMessage(answer.Err, answer.ErrMessage)
	}
	brokers, err := admin.ListBrokers(ctx)
	if err != nil {
		return err
	}
	// Use the cluster's default even if some brokers are down just now. But a default of one is merely Kafka's factory
	// setting, so ask for more if there are brokers for them.
	replicas := int16(defaultReplicas)
	granted, err := ask(admin.ValidateCreateTopics, replicas)
	if more := int16(min(len(brokers), safeReplicas)); more > 1 &&
		(err == nil && granted == 1 || isAny(err, kerr.PolicyViolation)) {
		if _, refusal := ask(admin.ValidateCreateTopics, more); refusal == nil {
			replicas, granted, err = more, more, nil
		}
	}
	if err != nil {
		return err
	}
	preferred := t.Preferred
	if granted >= safeReplicas && len(preferred) > 0 {
		preferred = slices.Concat(preferred, []Preference{{"min.insync.replicas", []int64{2}}})
	}
	for _, w := range preferred {
		var first error
		for _, value := range w.Values {
			settings[w.Name] = new(strconv.FormatInt(value, 10))
			if _, err = ask(admin.ValidateCreateTopics, replicas); !refused(err) {
				break
			}
			if delete(settings, w.Name); first == nil {
				first = err
			}
		}
		if err != nil && !refused(err) {
			return err
		}
		if taken := "the cluster's default"; first != nil {
			if value := settings[w.Name]; value != nil {
				taken = *value
			}
			log.Warn("the cluster limits a setting of topic "+t.Name,
				"setting", w.Name, "wanted", w.Values[0], "taken", taken, "cause", first)
		}
	}
	_, err = ask(admin.CreateTopics, replicas)
	return err
}

// CheckReplicas warns of a topic that has fewer replicas than its cluster could give it.
func (t Topic) CheckReplicas(log *slog.Logger) {
	if want := min(t.brokers, safeReplicas); t.replicas < want {
		log.Warn("topic "+t.Name+" has too few replicas, so losing a broker can lose what Brume keeps there; "+
			"add some with kafka-reassign-partitions.sh, and then set its min.insync.replicas to 2",
			"replicas", t.replicas, "should_have", want)
	}
}
