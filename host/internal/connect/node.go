package connect

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/connect/plugin"
	"github.com/brume-edge/brume/host/internal/record/encode"
	"github.com/brume-edge/brume/host/internal/stream"
)

// A node is what the components of one input, actor or output share.
type node struct {
	*Layer
	env plugin.Env
	// resume is set before any nested component is made.
	resume stream.Resume
	// fail takes an error that Benthos would only log, and that must stop the pipeline.
	fail func(error)
}

func (n *node) encoding(cacheDir string) encode.Options {
	return encode.Options{Format: n.env.Format, Fields: n.env.Fields, IDField: n.env.IDField, CacheDir: cacheDir}
}

// noteError sees each error that a stock component logs.
func (n *node) noteError(message string) {
	// http_server logs this once if it cannot listen, and then waits for ever.
	if why, ok := strings.CutPrefix(message, "Server error: "); ok {
		n.fail(stream.Fatal(errors.New(why)))
	}
}

// parse reads config as spec says. What is made from the result logs to the
// node's logger and finds its files from the pipeline's folder. Benthos hands such
// a ParsedConfig only to a component that it is building, so one is made to be given it.
func (n *node) parse(spec *service.ConfigSpec, config any) (*service.ParsedConfig, error) {
	const name = "brume_config"
	env := service.NewEnvironment()
	env.UseFS(service.NewFS(folder(n.env.Dir)))
	n.catalog.own.register(env, n)

	var parsed *service.ParsedConfig
	err := env.RegisterProcessor(name, spec, func(c *service.ParsedConfig, _ *service.Resources) (service.Processor, error) {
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
	resources := map[string]any{"processor_resources": []any{map[string]any{"label": "brume", name: config}}}
	if err := builder.AddResourcesYAML(newDocument(nil, resources).String()); err != nil {
		return nil, err
	}
	// The stream is never run, and its resources hold only the idle processor, so there is nothing to stop.
	if _, err := builder.Build(); err != nil {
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

// redactedError hides secrets in the text of a stock component's error.
type redactedError struct {
	text  string
	cause error
}

func (e *redactedError) Error() string { return e.text }
func (e *redactedError) Unwrap() error { return e.cause }

func (n *node) redact(err error) error { return &redactedError{n.pipeline.Redact(err.Error()), err} }

// A folder is the whole file system, with relative paths starting at the folder.
type folder string

func (f folder) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(string(f), name)
}

func (f folder) Open(name string) (fs.File, error)     { return f.OpenFile(name, os.O_RDONLY, 0) }
func (f folder) Stat(name string) (fs.FileInfo, error) { return os.Stat(f.path(name)) }
func (f folder) Remove(name string) error              { return os.Remove(f.path(name)) }

func (f folder) MkdirAll(name string, perm fs.FileMode) error { return os.MkdirAll(f.path(name), perm) }

func (f folder) OpenFile(name string, flag int, perm fs.FileMode) (fs.File, error) {
	file, err := os.OpenFile(f.path(name), flag, perm)
	if err != nil {
		return nil, err
	}
	return file, nil
}
