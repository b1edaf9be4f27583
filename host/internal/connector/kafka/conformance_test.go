package kafka_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/host/internal/connector/connectortest"
	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

func TestKafkaInputConforms(t *testing.T) {
	connectortest.TestInput(t, kafka.Input(), func(s *connectortest.Source) {
		k := rig.StartKafka(s, rig.KafkaOptions{Proxied: true})
		topic := k.Topic(s, 1)
		s.Options, s.Link = fmt.Sprintf("{seed_brokers: [%q], topics: [%s]}", k.Seeds(), topic), k.Proxy
		s.Send = func(payloads []string) error {
			var records []*kgo.Record
			for _, payload := range payloads {
				records = append(records, &kgo.Record{Topic: topic, Value: []byte(payload)})
			}
			return k.Produce(records...)
		}
	})
}

func TestKafkaOutputConforms(t *testing.T) {
	connectortest.TestOutput(t, kafka.Output(), func(s *connectortest.Sink) {
		k := rig.StartKafka(s, rig.KafkaOptions{Proxied: true})
		topic := k.Topic(s, 1)
		s.Options, s.Link = fmt.Sprintf("{seed_brokers: [%q], topic: %s}", k.Seeds(), topic), k.Proxy
		s.Unfit = strings.Repeat("1", 2<<20)
		s.Received = func() (payloads []string) {
			for _, r := range must.Get(k.Committed(topic))(s) {
				payloads = append(payloads, string(r.Value))
			}
			return payloads
		}
	})
}
