package benthos_test

import (
	"github.com/brume-edge/brume/host/internal/connector/benthos"
	"github.com/brume-edge/brume/host/internal/wiring"
)

// The tests inside the package cannot import wiring, which imports the package.
func init() { benthos.BuiltIn = wiring.Connectors() }
