package reference

import (
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/wiring"
)

// Inputs is Components for the built-in inputs, until its callers have moved to that.
func Inputs() []Component { return Components(wiring.Connectors(), connector.KindInput) }

// Outputs is Components for the built-in outputs, until its callers have moved to that.
func Outputs() []Component { return Components(wiring.Connectors(), connector.KindOutput) }

// Processors is Components for the built-in processors, until its callers have moved to that.
func Processors() []Component { return Components(wiring.Connectors(), connector.KindProcessor) }

// Schema is JSONSchema for the built-in components, until its callers have moved to that.
func Schema() []byte { return JSONSchema(wiring.Connectors()) }
