package benthos

import (
	"sync"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/channel"
	"github.com/brume-edge/brume/host/internal/connector/command"
	"github.com/brume-edge/brume/host/internal/connector/file"
	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/connector/listen"
	"github.com/brume-edge/brume/host/internal/connector/mqtt"
	"github.com/brume-edge/brume/host/internal/connector/simulator"
)

// DefaultConnectors serves the callers that do not yet pass a registry.
var DefaultConnectors = sync.OnceValue(func() *connector.Registry {
	return connector.NewRegistry(
		Stock(), channel.Input(), command.Input(), file.Input(), file.Stdin(), kafka.Input(),
		listen.HTTP(), listen.Socket(), mqtt.Input(), simulator.Input(),
		channel.Output(), command.Output(), file.Output(), file.Stdout(), kafka.Output(), mqtt.Output(),
		command.Command(), command.Processor(), Decompress(),
	)
})

// Components is Describe, until its callers have moved to that.
func Components(kind Kind) []Component { return Describe(DefaultConnectors(), kind) }

// A Kind is a connector.Kind, until its users have moved to that.
type Kind = connector.Kind

// The kinds, until their users have moved to those of package connector.
const (
	KindInput     = connector.KindInput
	KindOutput    = connector.KindOutput
	KindProcessor = connector.KindProcessor
	KindScanner   = connector.KindScanner
)

// Kinds is connector.Kinds, until its callers have moved to that.
func Kinds() []Kind { return connector.Kinds() }
