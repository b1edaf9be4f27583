// Package plugin describes Brume's own Benthos components.
package plugin

import (
	"io"
	"log/slog"
	"path/filepath"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/record"
	"github.com/brume-edge/brume/host/internal/stream"
)

// Input describes an input component.
type Input struct {
	Name string
	// Spec holds the options and their help, for checks and for the reference.
	Spec *service.ConfigSpec
	// TopLevel is true if it needs a place in the commit, and so cannot be nested in another component.
	TopLevel bool
	// New checks the options. It neither connects nor starts a goroutine.
	New func(*service.ParsedConfig, Env) (stream.Input, error)
}

// Output describes an output component, as Input does an input.
type Output struct {
	Name string
	Spec *service.ConfigSpec
	New  func(*service.ParsedConfig, Env) (stream.Output, error)
}

// Env is what a component knows of its surroundings.
type Env struct {
	Pipeline, Node string
	// Dir is the folder of the pipeline file.
	Dir string
	// Log already names the pipeline and the node.
	Log    *slog.Logger
	Stdin  io.Reader
	Stdout io.Writer

	Format record.Format
	// Fields and IDField are an output's options of those names.
	Fields  []string
	IDField string
}

// Path resolves a path that was written in the pipeline file.
func (e Env) Path(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(e.Dir, path)
}

// An OptionError blames one option of a component, so that its line can be reported.
type OptionError struct {
	// Option is a dotted path below the component, such as "tls.root_cas_file".
	Option string
	Err    error
}

func (e *OptionError) Error() string { return e.Option + ": " + e.Err.Error() }
func (e *OptionError) Unwrap() error { return e.Err }
