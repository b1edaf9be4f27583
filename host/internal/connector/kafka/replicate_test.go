package kafka_test

import (
	"context"
	"log/slog"
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/host/internal/connector/benthos"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/wiring"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

func TestTheReplicatePipelinesComponentsCopyARecord(t *testing.T) {
	from, to := rig.StartKafka(t, rig.KafkaOptions{}), rig.StartKafka(t, rig.KafkaOptions{Own: true})
	topic := from.Topic(t, 3)
	t.Setenv("SOURCE", from.Seeds())
	t.Setenv("TARGET", to.Seeds())
	t.Setenv("TOPICS", from.Topic(t, 1)+","+topic)
	t.Setenv("GROUP", rig.UniqueName("group"))
	connectors := wiring.Connectors()
	p, problems := connectors.Parser(os.LookupEnv).Load("../../../../pipelines/replicate.toml")
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	layer := benthos.New(p, benthos.Options{Connectors: connectors, Log: slog.New(slog.DiscardHandler)})
	in, inProblems := layer.Input(p.Inputs[0])
	out, outProblems := layer.Output(p.Outputs[0])
	if len(inProblems)+len(outProblems) > 0 {
		t.Fatal(inProblems, outProblems)
	}

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	defer in.Close(ctx)
	defer out.Close(ctx)
	want := &kgo.Record{
		Topic: topic, Partition: 2, Key: []byte("k"), Value: []byte("not JSON"),
		Headers: []kgo.RecordHeader{{Key: "h"}},
	}
	store := stream.Resume{StoreID: rig.UniqueName("store")}
	for _, err := range []error{to.CreateTopic(topic, 3), from.Produce(want), in.Start(store)} {
		must.OK(t, err)
	}
	var d stream.Delivery
	for len(d.Messages) == 0 {
		d = must.Get(in.Read(ctx))(t)
	}
	m := d.Messages[0]
	must.Get(out.Open(ctx, store))(t)
	must.Get(out.Write(ctx, []stream.Outgoing{{Seq: 1, Payload: m.Payload, Meta: m.Meta, Time: m.Time}}))(t)

	got := must.Get(to.Await(topic, 1))(t)[0]
	copied := func(r *kgo.Record) kgo.Record {
		return kgo.Record{
			Partition: r.Partition, Key: r.Key, Value: r.Value, Headers: r.Headers, Timestamp: r.Timestamp.UTC(),
		}
	}
	if !reflect.DeepEqual(copied(got), copied(want)) {
		t.Fatalf("got %+v, want %+v", copied(got), copied(want))
	}
}
