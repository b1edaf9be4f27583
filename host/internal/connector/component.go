package connector

import (
	"fmt"
	"io"
	"log/slog"
	"path/filepath"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/encode"
)

// Input describes a native input.
type Input struct {
	Name string
	// Spec holds the options and their help, for checks and for the reference.
	Spec *service.ConfigSpec
	Capabilities
	// New checks the options. It neither connects nor starts a goroutine.
	New func(*service.ParsedConfig, Env) (stream.Input, error)
	// Check, if set, compares the node env.Node with the pipeline's others. A nested component is not checked.
	Check   func(p *pipeline.Pipeline, env Env) error
	StandIn StandIn
}

// Output describes a native output, as Input does an input.
type Output struct {
	Name string
	Spec *service.ConfigSpec
	Capabilities
	// Stateless is true if it reads only payloads and remembers none, so that it can take what processors have made.
	Stateless bool
	New       func(*service.ParsedConfig, Env) (stream.Output, error)
	Check     func(p *pipeline.Pipeline, env Env) error
}

// Processor describes a processor that takes the place of a stock one.
type Processor struct {
	Name string
	Spec *service.ConfigSpec
	Capabilities
	// New may start what the processor needs, so a check does not call it.
	New func(*service.ParsedConfig, Env) (service.Processor, error)
}

// MaxResult bounds the bytes that a Processor makes of a message, as an actor's reply is bounded.
const MaxResult = abi.MaxReply

// ErrLargeResult says that a result would pass MaxResult.
var ErrLargeResult = fmt.Errorf("the result has more than %d MiB; send smaller messages", MaxResult>>20)

// Env is what a component knows of its surroundings.
type Env struct {
	Pipeline, Node string
	// Label tells a component within another from its siblings. Node ends with it.
	Label string
	// Dir is the folder of the pipeline file.
	Dir string
	// Log already names the pipeline and the node.
	Log    *slog.Logger
	Stdin  io.Reader
	Stdout io.Writer
	// Redact hides the pipeline's secrets in text that comes from elsewhere.
	Redact func(string) string
	// ReadFile returns up to limit bytes of a file that is part of the component's set-up, such as a list of tags.
	// Call it in New, with an option's value as it is, and the file travels with the pipeline. Do so before refusing
	// any other option, since a pipeline is packed with its variables unset. The option needs no Role, and its name
	// must not end in _file: those stand for files that stay on their host.
	ReadFile func(name string, limit int) ([]byte, error)
	// StateDir returns the folder that holds the pipeline's own and its neighbours', for what belongs to the host.
	StateDir func() (string, error)

	Format record.Format
	// Fields and IDField are an output's options of those names.
	Fields  []string
	IDField string
	// Inputs are the pipeline's, for an output that reads times as they do.
	Inputs []*pipeline.Input
}

// Path resolves a path that was written in the pipeline file.
func (e Env) Path(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(e.Dir, path)
}

// Encoding returns what an output's encoder needs. cacheDir is that of stream.Resume, or empty for a check.
func (e Env) Encoding(cacheDir string) encode.Options {
	return encode.Options{Format: e.Format, Fields: e.Fields, IDField: e.IDField, CacheDir: cacheDir}
}

// Redacted wraps an error from elsewhere, which may be nil, in one whose text shows none of the pipeline's secrets.
func (e Env) Redacted(err error) error {
	if err == nil {
		return nil
	}
	return &redactedError{e.Redact(err.Error()), err}
}

type redactedError struct {
	text  string
	cause error
}

func (e *redactedError) Error() string { return e.text }
func (e *redactedError) Unwrap() error { return e.cause }

// An OptionError blames one option of a component, so that its line can be reported.
type OptionError struct {
	// Option is a dotted path below the component, such as "tls.root_cas_file".
	Option string
	Err    error
}

func (e *OptionError) Error() string { return e.Option + ": " + e.Err.Error() }
func (e *OptionError) Unwrap() error { return e.Err }
