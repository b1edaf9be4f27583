package mqtt

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/connectortest"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// metricValues gives the text in each of a Sparkplug input's records, in place of the record.
type metricValues struct{ *sparkplugInput }

func (in metricValues) Read(ctx context.Context) (stream.Delivery, error) {
	d, err := in.sparkplugInput.Read(ctx)
	var values []record.Message
	for _, m := range d.Messages {
		var r struct{ Value string }
		if m.Err == nil && json.Unmarshal(m.Payload, &r) == nil {
			m.Payload = []byte(r.Value)
		}
		if len(m.Payload) > 0 {
			values = append(values, m)
		}
	}
	d.Messages = values
	return d, err
}

// conformsWithSparkplug runs the suite on a node that sends one birth, and then only an alias, at QoS 1.
func conformsWithSparkplug(t *testing.T) {
	component := Input()
	component.New = func(conf *service.ParsedConfig, env connector.Env) (stream.Input, error) {
		env.Format.Name = "sparkplug"
		in, err := newInput(conf, env)
		if err != nil {
			return nil, err
		}
		return metricValues{in.(*sparkplugInput)}, nil
	}
	connectortest.TestInput(t, component, func(source *connectortest.Source) {
		s := withBroker(source.Harness, "5", config("max_queued_messages 100000"))
		source.Options, source.Link = s.yaml("topics: ['spBv1.0/#']"), s.link
		var seq uint64
		numbered := func(metric rig.Proto) string {
			seq++
			return string(rig.Proto{}.With(2, metric.Uint(2, 1)).Uint(3, (seq-1)%256))
		}
		source.Send = func(values []string) error {
			if seq == 0 {
				s.flood("spBv1.0/g/NBIRTH/n", 1, []string{numbered(rig.Proto{}.Text(1, "x").Uint(4, 12))})
			}
			var messages []string
			for _, value := range values {
				messages = append(messages, numbered(rig.Proto{}.Text(15, value)))
			}
			s.flood("spBv1.0/g/NDATA/n", 1, messages)
			return nil
		}
	})
}

func TestSparkplugTopicsMustCoverWholeNodes(t *testing.T) {
	h := connectortest.New(t)
	h.Env.Format.Name = "sparkplug"
	for topics, problem := range map[string]string{
		`'#'`: "", `'spBv1.0/{site}/#', 'spBv1.0/STATE/+'`: "",
		`'spBv1.0/g/+/n', 'spBv1.0/g/+/n/+'`: "", `'spBv1.0/g/+/n/#'`: "",
		`'spBv1.0/+/DDATA/#'`: `leaves out NBIRTH messages, and Sparkplug needs all that a node sends; ` +
			`use "spBv1.0/+/+/+/#"`,
		`'spBv1.0/g/+/n/press'`: `use "spBv1.0/g/+/n/#"`,
		`'spbv1.0/#'`:           `use "spBv1.0/#"`,
		`'$share/a/spBv1.0/#'`:  "remove the sharing",
	} {
		_, err := h.NewInput(Input(), fmt.Sprintf("{urls: ['tcp://127.0.0.1:1'], topics: [%s]}", topics))
		if problem == "" {
			must.OK(t, err)
		} else {
			must.Fail(t, err, problem)
		}
	}
}
