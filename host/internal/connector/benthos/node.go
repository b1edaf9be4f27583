package benthos

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// A node is what the components of one input, actor or output share.
type node struct {
	*Layer
	env connector.Env
	// resume is set before any nested component is made.
	resume stream.Resume
	// fail takes an error that Benthos would only log, and that must stop the pipeline.
	fail func(error)
	// unsent says why a stock output has passed over the one record that it has been given.
	unsent atomic.Pointer[error]
}

// noteError sees each error that a stock component logs.
func (n *node) noteError(message string) {
	// After these, an http_server output that cannot listen and a csv that cannot open its file would wait for ever.
	for _, prefix := range []string{"Server error: ", "Failed to connect to csv: "} {
		if why, ok := strings.CutPrefix(message, prefix); ok {
			n.fail(stream.Fatal(errors.New(why)))
		}
	}
}

// parse reads config as spec says. What is made from the result logs to the
// node's logger and finds its files from the pipeline's folder. Benthos hands such
// a ParsedConfig only to a component that it is building, so one is made to be given it.
func (n *node) parse(spec *service.ConfigSpec, config any) (*service.ParsedConfig, error) {
	const name, label = "brume_config", "brume"
	env := service.NewEnvironment()
	env.UseBloblangEnvironment(n.bloblang())
	env.UseFS(service.NewFS(folder(n.env.Dir)))
	register(n.catalog.own, env, n)
	_ = env.RegisterProcessor(setAsideName, setAsideSpec, n.newSetAside) // It fails only for a malformed name.

	var parsed *service.ParsedConfig
	err := env.RegisterProcessor(name, spec,
		func(c *service.ParsedConfig, _ *service.Resources) (service.Processor, error) {
			parsed = c
			return idle{}, nil
		})
	if err != nil {
		return nil, err
	}
	builder := env.NewStreamBuilder()
	builder.DisableLinting()
	builder.SetHTTPMux(noServer{})
	builder.SetLogger(slog.New(newLogBridge(n.env.Log, n.pipeline.Redact, n.noteError)))
	resources := map[string]any{"processor_resources": []any{map[string]any{"label": label, name: config}}}
	if err := builder.AddResourcesYAML(newDocument(nil, resources).String()); err != nil {
		return nil, err
	}
	// The stream is never run, and its resources hold only the idle processor, so there is nothing to stop.
	built, err := builder.Build()
	if err == nil { // A resource is made when it is first used.
		err = built.Resources().AccessProcessor(context.Background(), label, func(*service.ResourceProcessor) {})
	}
	if err != nil {
		return nil, cause(err)
	}
	return parsed, nil
}

// holder is the name of the only field in the spec that parseField makes.
const holder = "component"

// parseField parses config as the value of a field, which must be named holder.
func (n *node) parseField(field *service.ConfigField, config any) (*service.ParsedConfig, error) {
	return n.parse(service.NewConfigSpec().Field(field), map[string]any{holder: config})
}

// noServer stands in for Benthos's own HTTP server.
type noServer struct{}

func (noServer) HandleFunc(string, func(http.ResponseWriter, *http.Request)) {}

// idle is a processor that is never given a message.
type idle struct{}

func (idle) Process(context.Context, *service.Message) (service.MessageBatch, error) {
	return nil, errors.ErrUnsupported
}
func (idle) Close(context.Context) error { return nil }
