// Package connectortest is the conformance suite that every input and output runs, and the parts from which a
// connector builds its other tests.
//
// A connector's conformance_test.go calls TestInput or TestOutput with its descriptor and a fixture, which starts the
// real thing at the other end. Each delivery promise is then a subtest, and expects what the descriptor declares.
package connectortest

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// A Harness is the surroundings of the components in one test.
type Harness struct {
	testing.TB
	// Ctx ends when the test has taken too long. Unlike the test's own context, it lasts through the cleanups.
	Ctx context.Context
	// Env may be changed before a component is made. Its Dir is empty at first, and its Log writes to Logs.
	Env  connector.Env
	Logs *rig.Capture
}

// New returns a Harness that ends with the test.
func New(t testing.TB) *Harness {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	t.Cleanup(cancel)
	logs := &rig.Capture{}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the components' log:\n%s", logs)
		}
	})
	dir := t.TempDir()
	return &Harness{TB: t, Ctx: ctx, Logs: logs, Env: connector.Env{
		Pipeline: "plant", Node: "node", Dir: dir, Log: slog.New(slog.NewTextHandler(logs, nil)),
		Redact: func(text string) string { return text },
		ReadFile: func(name string, limit int) ([]byte, error) {
			return (&pipeline.Pipeline{Dir: dir}).ReadFile(nil, name, limit)
		},
	}}
}

// Until polls a condition, and fails the test if Ctx ends first.
func (h *Harness) Until(what string, done func() bool) {
	h.Helper()
	for ; !done(); time.Sleep(time.Millisecond) {
		if h.Ctx.Err() != nil {
			h.Fatalf("gave up waiting until %s: %v", what, context.Cause(h.Ctx))
		}
	}
}

// Logged requires that the log has all of the parts.
func (h *Harness) Logged(parts ...string) {
	h.Helper()
	must.Contain(h, h.Logs.String(), parts...)
}

// NewInput makes an input from options in YAML.
func (h *Harness) NewInput(component connector.Input, options string) (stream.Input, error) {
	conf, err := component.Spec.ParseYAML(options, nil)
	if err != nil {
		return nil, err
	}
	return component.New(conf, h.Env)
}

// NewOutput makes an output from options in YAML.
func (h *Harness) NewOutput(component connector.Output, options string) (stream.Output, error) {
	conf, err := component.Spec.ParseYAML(options, nil)
	if err != nil {
		return nil, err
	}
	return component.New(conf, h.Env)
}

// Unopened makes an output that is closed when the test ends.
func (h *Harness) Unopened(component connector.Output, options string) stream.Output {
	h.Helper()
	out := must.Get(h.NewOutput(component, options))(h)
	h.Cleanup(func() { must.OK(h, out.Close(h.Ctx)) })
	return out
}

// NewStore returns what a new pipeline with its state on disk has stored.
func NewStore() *stream.Resume { return &stream.Resume{StoreID: newID(), Durable: true} }

func newID() string { return fmt.Sprintf("%016x", rand.Uint64()) }

// Numbers returns the numbers from 0 up to but not including n, as text.
func Numbers(n int) []string {
	list := make([]string, n)
	for i := range list {
		list[i] = strconv.Itoa(i)
	}
	return list
}

// Expect requires that got is want. It shortens long lists in its report.
func (h *Harness) Expect(got []string, want ...string) {
	h.Helper()
	if !slices.Equal(got, want) {
		h.Fatalf("got %d: %.500s\nwant %d: %.500s",
			len(got), fmt.Sprintf("%q", got), len(want), fmt.Sprintf("%q", want))
	}
}
