package changelog

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/state/store"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

var quiet = slog.New(slog.DiscardHandler)

// prepared returns the Kafka of a pipeline with so many tasks and one link, and its input.
func prepared(t *testing.T, k *rig.Kafka, tasks int) (*Client, stream.Input) {
	topic := k.Topic(t, tasks)
	in := newInput(t, k, topic)
	s, err := NewClient(in, rig.UniqueName("test"), quiet)
	must.OK(t, err)
	t.Cleanup(s.Close)
	must.OK(t, s.Inspect(patient(t), []string{topic}))
	must.OK(t, s.Prepare(patient(t), []string{"link"}))
	return s, in
}

func fenced(t *testing.T, s *Client, in stream.Input, task int) *Writer {
	w := s.NewWriter(t.Context(), task)
	t.Cleanup(w.Close)
	w.Input(in, quiet)
	must.OK(t, w.Fence(patient(t)))
	return w
}

func logged(t *testing.T, s *Client, task int) (all []string) {
	must.OK(t, s.Follow(patient(t), task, Start, func(changes []store.Change, at Progress) (bool, error) {
		for _, c := range changes {
			value := "null"
			if c.Value != nil {
				value = strconv.Quote(string(c.Value))
			}
			all = append(all, string(c.Key)+"="+value)
		}
		return at.Next < at.End, nil
	}))
	return all
}

func set(key, value string) []store.Change {
	return []store.Change{{Key: []byte(key), Value: []byte(value)}}
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func newInput(t *testing.T, k *rig.Kafka, topic string) stream.Input {
	options := fmt.Sprintf("seed_brokers: [%q]\ntopics: [%s]", k.Seeds(), topic)
	conf := must.Get(kafka.Input().Spec.ParseYAML(options, nil))(t)
	return must.Get(kafka.Input().New(conf, connector.Env{Node: "node", Log: quiet}))(t)
}

func newOutput(t *testing.T, k *rig.Kafka, topic string) stream.Output {
	options := fmt.Sprintf("seed_brokers: [%q]\ntopic: %s", k.Seeds(), topic)
	conf := must.Get(kafka.Output().Spec.ParseYAML(options, nil))(t)
	return must.Get(kafka.Output().New(conf, connector.Env{Node: "node", Log: quiet}))(t)
}

// leaveOpen writes records in a transaction that it does not end.
func leaveOpen(t *testing.T, w *Writer, records []kafka.Pending) {
	must.OK(t, w.producer.BeginTransaction())
	sent := kgo.AbortingFirstErrPromise(w.producer.Client)
	for i := range records {
		w.producer.Produce(patient(t), &records[i].Record, sent.Promise())
	}
	must.OK(t, w.producer.Flush(patient(t)))
	must.OK(t, sent.Err())
}
