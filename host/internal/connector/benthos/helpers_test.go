package benthos

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/rig"
)

const patience = time.Minute

// BuiltIn is the registry that Brume runs with.
var BuiltIn *connector.Registry

var firstRun = stream.Resume{StoreID: "00000000000000ab"}

// A fixture is a Layer for part of a pipeline, in a folder of its own.
type fixture struct {
	*Layer
	t           testing.TB
	dir         string
	ctx         context.Context
	log, stdout rig.Capture
}

// setUp parses one node's table, with variables as NAME=value. The graph around the node doesn't matter here.
func setUp(t testing.TB, text string, variables ...string) *fixture {
	t.Helper()
	f := &fixture{t: t, dir: t.TempDir()}
	var cancel context.CancelFunc
	f.ctx, cancel = context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	p, problems := BuiltIn.Parser(func(name string) (string, bool) {
		for _, variable := range variables {
			if value, ok := strings.CutPrefix(variable, name+"="); ok {
				return value, true
			}
		}
		return "", false
	}).Parse(filepath.Join(f.dir, "p.toml"), []byte(text))
	if p == nil || len(p.Inputs)+len(p.Actors)+len(p.Outputs) != 1 {
		t.Fatalf("expected one usable node:\n%v", problems)
	}
	f.Layer = New(p, Options{
		Connectors: BuiltIn,
		Log:        slog.New(slog.NewTextHandler(&f.log, nil)), Stdin: strings.NewReader(""), Stdout: &f.stdout,
	})
	return f
}

// use leaves the fixture with the stock components and one native one.
func (f *fixture) use(native connector.Entry) {
	f.options.Connectors = connector.NewRegistry(Stock(), native)
	f.Layer = New(f.pipeline, f.options)
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatalf("%v\nlog:\n%s", err, &f.log)
	}
}

func (f *fixture) problems() (problems pipeline.Problems) {
	switch p := f.pipeline; {
	case p.Inputs != nil:
		_, problems = f.Input(p.Inputs[0])
	case p.Outputs != nil:
		_, problems = f.Output(p.Outputs[0])
	default:
		_, problems = f.Actor(p.Actors[0])
	}
	return problems
}

func (f *fixture) start() stream.Input {
	f.t.Helper()
	in, problems := f.Input(f.pipeline.Inputs[0])
	f.must(problems.Err())
	f.must(in.Start(firstRun))
	f.t.Cleanup(func() { f.must(in.Close(f.ctx)) })
	return in
}

func (f *fixture) open() stream.Output {
	f.t.Helper()
	out, problems := f.Output(f.pipeline.Outputs[0])
	f.must(problems.Err())
	_, err := out.Open(f.ctx, firstRun)
	f.must(err)
	f.t.Cleanup(func() { f.must(out.Close(f.ctx)) })
	return out
}

func (f *fixture) await(what string, done func() bool) {
	f.t.Helper()
	for !done() {
		if f.ctx.Err() != nil {
			f.t.Fatalf("gave up waiting for %s\nlog:\n%s", what, &f.log)
		}
		time.Sleep(time.Millisecond)
	}
}

func (f *fixture) awaitLog(text string) {
	f.t.Helper()
	f.await("the log to say "+text, func() bool { return strings.Contains(f.log.String(), text) })
}

func outgoings(payloads ...string) []stream.Outgoing {
	var records []stream.Outgoing
	for i, payload := range payloads {
		records = append(records, stream.Outgoing{Seq: uint64(i + 1), Payload: []byte(payload), Key: []byte("k")})
	}
	return records
}

// write makes a file in the pipeline's folder, which may be run.
func (f *fixture) write(name, text string) {
	f.t.Helper()
	f.must(os.MkdirAll(filepath.Dir(filepath.Join(f.dir, name)), 0o700))
	f.must(os.WriteFile(filepath.Join(f.dir, name), []byte(text), 0o700))
}

// read returns the text of a file in the pipeline's folder, or "" if there is none.
func (f *fixture) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(f.dir, name))
	return string(text)
}
