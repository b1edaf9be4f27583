package benthos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/file"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// A script is an input that gives the same messages a number of times, and then its last error.
type script struct {
	messages []record.Message
	times    int
	last     error
	read     int
	acked    []int
}

func (s *script) Traits() stream.Traits       { return stream.Traits{Finite: true} }
func (s *script) Start(stream.Resume) error   { return nil }
func (s *script) Status() stream.Status       { return stream.Status{} }
func (s *script) Close(context.Context) error { return nil }

func (s *script) Read(context.Context) (stream.Delivery, error) {
	if s.read == s.times {
		return stream.Delivery{}, s.last
	}
	s.read++
	n := s.read
	return stream.Delivery{Messages: s.messages, Ack: func() { s.acked = append(s.acked, n) }}, nil
}

// withScript makes s one of Brume's own inputs.
func withScript(t testing.TB, component string, s *script) *fixture {
	f := setUp(t, "[input.a]\n"+component)
	f.use(connector.Input{
		Name: "script", Spec: service.NewConfigSpec().Field(service.NewBoolField("unused").Default(false)),
		New: func(*service.ParsedConfig, connector.Env) (stream.Input, error) { return s, nil },
	})
	return f
}

const nestedScript = "broker.inputs = [{ script = {} }]"

func TestOwnInputIsHandedOverDirectly(t *testing.T) {
	s := new(script)
	must.Equal(t, withScript(t, "script = {}", s).start(), stream.Input(s))
}

func TestNestedAcksAreInOrder(t *testing.T) {
	s := &script{messages: []record.Message{{Payload: []byte("1")}}, times: 5}
	in := &nestedInput{input: s}
	var acks []service.AckFunc
	for range s.times {
		_, ack, err := in.ReadBatch(t.Context())
		must.Equal(t, err, nil)
		acks = append(acks, ack)
	}
	answer := func(i int, outcome error) string {
		must.Equal(t, acks[i-1](t.Context(), outcome), nil)
		return fmt.Sprint(s.acked)
	}
	must.Equal(t, answer(3, nil), "[]")
	must.Equal(t, answer(1, nil), "[1]")
	must.Equal(t, answer(2, nil), "[1 2 3]")
	must.Equal(t, answer(4, errNotStored), "[1 2 3]")
	must.Equal(t, answer(5, nil), "[1 2 3]")
}

func TestNestedInputLosesNothing(t *testing.T) {
	sent := record.Message{
		Meta: record.Meta{
			{Name: "machine", Value: []byte("m1"), Local: true, Field: true},
			{Name: "h", Value: []byte("1")}, {Name: "h"},
		},
		Origin: record.Origin{Source: &record.Source{Name: "wire"}, At: 7}, Time: 99, Err: errors.New("torn"),
	}
	broken := stream.Fatal(errors.New("unplugged"))
	f := withScript(t, nestedScript, &script{messages: []record.Message{sent}, times: 1, last: broken})
	in := f.start()
	must.Equal(t, in.Traits().Finite, true)
	var got []record.Message
	f.await("the message and the error", func() bool {
		d, err := in.Read(f.ctx)
		got = append(got, d.Messages...)
		return len(got) > 0 && errors.Is(err, broken)
	})
	must.Equal(t, fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", []record.Message{sent}))
}

func TestOwnOutputsInsideStockOnes(t *testing.T) {
	f := setUp(t, `[output.a]
id_field = "id"
switch.cases = [
  { check = "this.n < 3", output.fallback = [{ reject = "down" }, { file.path = "small.jsonl" }] },
  { output.stdout = {} },
]`)
	progress, err := f.open().Write(f.ctx, outgoings(`{"n":1}`, `{"n":5}`, `{"n":2}`))
	f.must(err)
	must.Equal(t, progress.Through, 3)
	small, err := os.ReadFile(filepath.Join(f.dir, "small.jsonl"))
	f.must(err)
	must.Equal(t, string(small), `{"n":1,"id":"00000000000000ab-a-1"}`+"\n"+`{"n":2,"id":"00000000000000ab-a-3"}`+"\n")
	must.Equal(t, f.stdout.String(), `{"n":5,"id":"00000000000000ab-a-2"}`+"\n")
}

// A picky output refuses every record, after noting its own name.
type picky struct {
	name string
	seen *rig.Capture
}

func (picky) Open(context.Context, stream.Resume) (stream.Progress, error) {
	return stream.Progress{}, nil
}
func (picky) Close(context.Context) error { return nil }
func (p picky) Write(_ context.Context, records []stream.Outgoing) (stream.Progress, error) {
	fmt.Fprint(p.seen, p.name, " ")
	return stream.Progress{}, &stream.Refusal{Seq: records[0].Seq, Cause: errors.New("too large")}
}

func TestNestedOutputsHaveTheirOwnNamesAndCanRefuse(t *testing.T) {
	var seen rig.Capture
	f := setUp(t, "[output.a]\nfallback = [{ picky = {} }, { picky = {} }, { picky = {}, label = 'last' }]")
	f.use(connector.Output{
		Name: "picky", Spec: service.NewConfigSpec().Field(service.NewBoolField("unused").Default(false)),
		New: func(_ *service.ParsedConfig, env connector.Env) (stream.Output, error) {
			return picky{env.Node, &seen}, nil
		},
	})
	_, err := f.open().Write(f.ctx, outgoings("1"))
	if refusal, ok := errors.AsType[*stream.Refusal](err); !ok || refusal.Seq != 1 {
		t.Errorf("got %v", err)
	}
	must.Equal(t, seen.String(), "a a-picky_2 a-last ")
}

// BenchmarkOwnInput reads a file with Brume's file input: handed over directly, and through Benthos.
func BenchmarkOwnInput(b *testing.B) {
	const lines = 100_000
	path := filepath.Join(b.TempDir(), "in.jsonl")
	must.OK(b, os.WriteFile(path, []byte(strings.Repeat(wideRecord()+"\n", lines)), 0o600))
	nestable := file.Input()
	nestable.HasPosition = false
	for _, c := range [][2]string{
		{"direct", "file.paths = '${P}'"}, {"through Benthos", "broker.inputs = [{ file.paths = '${P}' }]"},
	} {
		b.Run(c[0], func(b *testing.B) {
			for b.Loop() {
				f := setUp(b, "[input.a]\n"+c[1], "P="+path)
				f.use(nestable)
				in, read := f.start(), 0
				for d, err := in.Read(f.ctx); !errors.Is(err, io.EOF); d, err = in.Read(f.ctx) {
					f.must(err)
					read += len(d.Messages)
					if d.Release != nil {
						d.Release()
					}
					if d.Ack != nil {
						d.Ack()
					}
				}
				must.Equal(b, read, lines)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*lines), "ns/record")
		})
	}
}

func TestALabelOutlastsARename(t *testing.T) {
	n := &node{env: connector.Env{Node: "sky"}}
	name := func(label string) string {
		return n.nestedResume(label).Name(n.nestedEnv(connector.KindOutput, label).Node)
	}
	must.Equal(t, name("")+" "+name("spare"), "sky sky-spare")
	n.resume.FirstName = "cloud"
	must.Equal(t, name("")+" "+name("spare"), "cloud cloud-spare")
}
