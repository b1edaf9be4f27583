package mqtt

import (
	"fmt"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/connector/connectortest"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

func eachQoS(t *testing.T, least int, test func(t *testing.T, version string, qos int)) {
	for _, version := range []string{"5", "3.1.1"} {
		for qos := least; qos <= 2; qos++ {
			t.Run(fmt.Sprintf("%s/qos=%d", version, qos), func(t *testing.T) { test(t, version, qos) })
		}
	}
}

// At QoS 0 an input has chosen to give up its guarantee.
func TestMQTTInputConforms(t *testing.T) {
	t.Run("sparkplug", conformsWithSparkplug)
	eachQoS(t, 1, func(t *testing.T, version string, qos int) {
		connectortest.TestInput(t, Input(), func(source *connectortest.Source) {
			s := withBroker(source.Harness, version, config("max_queued_messages 100000"))
			source.Options, source.Link = s.yaml(fmt.Sprint("topics: [t], qos: ", qos)), s.link
			source.Send = func(payloads []string) error {
				publish := s.tool("mosquitto_pub", "-t", "t", "-l", "-q", fmt.Sprint(qos))
				publish.Stdin = strings.NewReader(strings.Join(payloads, "\n") + "\n")
				return publish.Run()
			}
		})
	})
}

func TestMQTTOutputConforms(t *testing.T) {
	eachQoS(t, 0, func(t *testing.T, version string, qos int) {
		connectortest.TestOutput(t, Output(), func(sink *connectortest.Sink) {
			s := withBroker(sink.Harness, version, config("max_queued_messages 100000", "log_type all"))
			sink.Options, sink.Link = s.yaml(fmt.Sprint("topic: t, max_packet_size: 1000, qos: ", qos)), s.link
			sink.Unfit = strings.Repeat("1", 1000)
			subscriber := must.Get(rig.Start(s.tool("mosquitto_sub", "-t", "t")))(s)
			s.Cleanup(subscriber.Kill)
			s.Until("mosquitto_sub has subscribed", func() bool { return strings.Contains(s.broker.Log(), "SUBACK") })
			sink.Received = func() []string { return strings.Fields(subscriber.Stdout.String()) }
		})
	})
}
