package host_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/host"
	"github.com/brume-edge/brume/internal/must"
)

// A script is a Reader that returns one batch, together with io.EOF.
type script struct {
	batch    host.Batch
	position []byte
}

func (s *script) Start(position []byte) error              { s.position = position; return nil }
func (s *script) Read(context.Context) (host.Batch, error) { return s.batch, io.EOF }
func (*script) Close(context.Context) error                { return nil }

func batchOf(payloads ...string) (batch host.Batch) {
	for _, payload := range payloads {
		batch.Messages = append(batch.Messages, host.Message{Payload: []byte(payload)})
	}
	return batch
}

// A sink is a Writer that asks a function about each record.
type sink func(host.Record) error

func (sink) Close(context.Context) error { return nil }

func (s sink) Write(_ context.Context, records []host.Record) (int, error) {
	for i, r := range records {
		if err := s(r); err != nil {
			return i, err
		}
	}
	return len(records), nil
}

func accept(host.Record) error { return nil }

func load(t *testing.T, dir, text string, o host.Options) (*host.Host, *host.Pipeline, error) {
	t.Helper()
	file := filepath.Join(dir, "p.toml")
	must.OK(t, os.WriteFile(file, []byte(text), 0o600))
	o.Log, o.CacheDir = slog.New(slog.DiscardHandler), filepath.Join(dir, "cache")
	h := host.New(o)
	t.Cleanup(h.Close)
	p, err := h.Load(t.Context(), file)
	return h, p, err
}

// run runs a script into a sink, with its state in dir. more is added to the output's table.
func run(t *testing.T, dir, more string, in *script, out host.Writer) (*host.Pipeline, error) {
	t.Helper()
	h, p, err := load(t, dir, `state.dir = "state"
input.in = { script = {}, key = "k" }
[output.out]
from = ["in"]
sink.token = "open-sesame"
`+more, host.Options{
		Inputs: map[string]host.Input{"script": {
			Finite: true, New: func(host.Config) (host.Reader, error) { return in, nil },
		}},
		Outputs: map[string]host.Output{"sink": {
			Options: []host.Option{{Name: "token"}}, New: func(host.Config) (host.Writer, error) { return out, nil },
		}},
	})
	must.OK(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	return p, h.Run(ctx, p)
}

func TestWhatIsAcknowledgedIsOnDiskWithItsPosition(t *testing.T) {
	dir, crashed := t.TempDir(), t.TempDir()
	in := &script{batch: batchOf(`{"k":"a"}`)}
	in.batch.Position = []byte("after a")
	// The output takes nothing until the copy is made, so the store is at rest. The copy is what a crash would leave.
	copied := make(chan error, 1)
	in.batch.Ack = func() {
		copied <- os.CopyFS(filepath.Join(crashed, "state"), os.DirFS(filepath.Join(dir, "state")))
	}
	var first host.Record
	_, err := run(t, dir, "", in, sink(func(r host.Record) error { first = r; return <-copied }))
	must.OK(t, err)
	must.Equal(t, in.position, nil)

	again, got := new(script), []string{}
	_, err = run(t, crashed, "", again, sink(func(r host.Record) error {
		got = append(got, r.ID+" "+string(r.Payload))
		return nil
	}))
	must.OK(t, err)
	must.Equal(t, string(again.position), "after a")
	must.Equal(t, got, []string{first.ID + ` {"k":"a"}`})
}

func TestARecordHasItsKeyTimeMetadataAndTheOutputsShape(t *testing.T) {
	at := time.Date(2025, 5, 1, 8, 0, 0, 0, time.UTC)
	in := &script{batch: host.Batch{Messages: []host.Message{
		{Payload: []byte(`{"k":"a","n":1}`), Meta: map[string]string{"line": "7"}, Time: at},
	}}}
	var got string
	_, err := run(t, t.TempDir(), `fields = ["n"]`, in, sink(func(r host.Record) error {
		got = fmt.Sprintf("%s %s %v %v", r.Key, r.Payload, r.Meta, r.Time.Equal(at))
		return nil
	}))
	must.OK(t, err)
	must.Equal(t, got, `a {"n":1} map[line:7] true`)
}

func TestARefusedRecordIsADeadLetterAndAFailedOneIsWrittenAgain(t *testing.T) {
	var got []string
	failed := false
	in := &script{batch: batchOf(`{"k":"a"}`, `{"k":"large"}`, `{"k":"b"}`, `{"k":"c"}`)}
	p, err := run(t, t.TempDir(), "", in, sink(func(r host.Record) error {
		switch key := string(r.Key); {
		case key == "large":
			return host.Refuse(errors.New("too large"))
		case key == "c" && !failed:
			failed = true
			return errors.New("the link is down")
		default:
			got = append(got, key)
			return nil
		}
	}))
	must.OK(t, err)
	must.Equal(t, got, []string{"a", "b", "c"})
	must.Equal(t, p.Stats().SetAside, 1)
}

func TestAFatalErrorStopsThePipelineAndShowsNoSecret(t *testing.T) {
	_, err := run(t, t.TempDir(), "", &script{batch: batchOf(`{"k":"a"}`)}, sink(func(host.Record) error {
		return host.Fatal(fmt.Errorf("open-sesame: %w", fs.ErrPermission))
	}))
	if err == nil || !strings.Contains(err.Error(), "***: permission denied") {
		t.Errorf("got %v", err)
	}
}

func TestOptionsAreCheckedWithFileAndLine(t *testing.T) {
	var seen string
	options := host.Options{Outputs: map[string]host.Output{"sink": {
		Options: []host.Option{
			{Name: "url", Required: true, Help: "Where to send."},
			{Name: "tags", Type: host.TextsOption, Required: true, Help: "What to mark them with."},
			{Name: "retries", Type: host.IntOption}, {Name: "rate", Type: host.FloatOption},
			{Name: "gzip", Type: host.BoolOption}, {Name: "every", Type: host.DurationOption},
		},
		New: func(c host.Config) (host.Writer, error) {
			if c.Int("retries") > 9 {
				return nil, c.Errorf("retries", "%d is too many", c.Int("retries"))
			}
			seen = fmt.Sprintln(c.Node, c.Text("url"), c.Texts("tags"), c.Has("retries"), c.Float("rate"),
				c.Bool("gzip"), c.Duration("every"))
			return sink(accept), nil
		},
	}}}
	const head, valid = "input.in.stdin = {}\noutput.out.from = 'in'\n[output.out.sink]\n", "url = 'u'\ntags = 'a'\n"
	for text, want := range map[string]string{
		"tags = 'a'":            "p.toml:3: output.out.sink: url is missing. Where to send.",
		"url = 'u'":             "p.toml:3: output.out.sink.tags: give at least one. What to mark them with.",
		valid + "retrys = 1":    `p.toml:6: output.out.sink.retrys: unknown option; did you mean "retries"?`,
		valid + "retries = 'x'": `p.toml:6: output.out.sink.retries: expected a whole number, not "x"`,
		valid + "every = '5'":   `p.toml:6: output.out.sink.every: "5" is not a duration`,
		valid + "retries = 10":  "p.toml:6: output.out.sink.retries: 10 is too many",
	} {
		if _, _, err := load(t, t.TempDir(), head+text, options); !host.IsInvalid(err) ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
	_, p, err := load(t, t.TempDir(), head+valid+"rate = 2\ngzip = true\nevery = '1d'", options)
	must.OK(t, err)
	p.Close()
	must.Equal(t, seen, "out u [a] false 2 true 24h0m0s\n")

	// Another Host knows nothing of it.
	if _, _, err := load(t, t.TempDir(), head+valid, host.Options{}); !host.IsInvalid(err) ||
		!strings.Contains(err.Error(), "unknown output") {
		t.Errorf("got %v", err)
	}
}

func TestAComponentCannotTakeAnyName(t *testing.T) {
	for _, name := range []string{"Sink", "a-b", "", "kafka", "channel"} {
		t.Run(name, func(t *testing.T) {
			defer func() { must.Equal(t, recover() != nil, true) }()
			host.New(host.Options{Outputs: map[string]host.Output{name: {}}})
		})
	}
}
