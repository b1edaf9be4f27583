package connector

import (
	"errors"
	"fmt"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

// A Peek changes an input's options so that reading it takes nothing from a pipeline that runs with the same ones,
// or says why it cannot. The options are not yet checked. Its messages will not be acknowledged.
type Peek func(options pipeline.Table) error

// AsItIs is the Peek of an input whose readers do not affect each other.
func AsItIs(pipeline.Table) error { return nil }

// ErrMayDisturb is the answer for an input that declares no Peek, and the one that force overrules.
var ErrMayDisturb = errors.New("a second reader may take its messages from a running pipeline; " +
	"if none runs, or it will not, add --force")

// PrepareToPeek applies the Peek of an input and of those inside it. With force, one that has none is left as it is.
func (r *Registry) PrepareToPeek(input pipeline.Component, force bool) error {
	err := ErrMayDisturb
	if peek := r.Capabilities(KindInput, input.Name).Peek; peek != nil {
		err = peek(input.Options)
	}
	if err != nil && (!force || !errors.Is(err, ErrMayDisturb)) {
		return fmt.Errorf("cannot peek at %s: %w", input.Name, err)
	}
	for _, nested := range input.Inputs() {
		if err := r.PrepareToPeek(nested, force); err != nil {
			return err
		}
	}
	return nil
}
