package reference

import (
	"github.com/brume-edge/brume/host/internal/builtin"
	"github.com/brume-edge/brume/host/internal/connector"
)

// Inputs is Components for the built-in inputs, until its callers have moved to that.
func Inputs() []Component { return Components(builtin.Connectors(), connector.KindInput) }

// Outputs is Components for the built-in outputs, until its callers have moved to that.
func Outputs() []Component { return Components(builtin.Connectors(), connector.KindOutput) }

// Processors is Components for the built-in processors, until its callers have moved to that.
func Processors() []Component { return Components(builtin.Connectors(), connector.KindProcessor) }

// Schema is JSONSchema for the built-in components, until its callers have moved to that.
func Schema() []byte { return JSONSchema(builtin.Connectors()) }
