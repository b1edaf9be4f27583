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
	// unsent is set by the dead-letter processor, to say why the record being written was not sent.
	unsent atomic.Pointer[error]
	// refusingStatuses is drop_on, if the node's component is the http_client output.
	refusingStatuses []any
}

// loggedFailures start the log lines of an http_server output that cannot listen, and of a csv input that cannot open
// its file. Both then wait for ever, and Benthos reports the error in no other way.
var loggedFailures = []string{"Server error: ", "Failed to connect to csv: "}

// noteError sees each error that a stock component logs.
func (n *node) noteError(message string) {
	for _, prefix := range loggedFailures {
		if why, ok := strings.CutPrefix(message, prefix); ok {
			n.fail(stream.Fatal(errors.New(why)))
		}
	}
}

// parse reads config as spec says. What is made from the result logs to the
// node's logger and finds its files from the pipeline's folder. Benthos gives such a
// ParsedConfig only to a constructor, so parse builds a dummy processor to receive it.
func (n *node) parse(spec *service.ConfigSpec, config any) (*service.ParsedConfig, error) {
	const name, label = "brume_config", "brume"
	env := service.NewEnvironment()
	env.UseBloblangEnvironment(n.bloblang())
	env.UseFS(service.NewFS(folder(n.env.Dir)))
	register(n.options.Connectors, env, n)
	_ = env.RegisterProcessor(deadLetterName, deadLetterSpec, n.newDeadLetterer) // It fails only for a malformed name.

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

// build makes a stock component. newField and get are the two functions of package service for its kind.
func build[T any](
	n *node, newField func(string) *service.ConfigField, get func(*service.ParsedConfig, ...string) (T, error),
	config any,
) (made T, err error) {
	const name = "component"
	parsed, err := n.parse(service.NewConfigSpec().Field(newField(name)), map[string]any{name: config})
	if err == nil {
		made, err = get(parsed, name)
	}
	return made, n.env.Redacted(cause(err))
}

// cause drops the start of a Benthos error, which names a place in a configuration that the user never wrote.
// Those wrappers have no type of their own.
func cause(err error) error {
	for errors.Unwrap(err) != nil && strings.HasPrefix(err.Error(), "failed to init ") {
		err = errors.Unwrap(err)
	}
	return err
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
