package benthos

import (
	"sync"

	// The stock components. They register themselves in Benthos's global environment.
	_ "github.com/redpanda-data/benthos/v4/public/components/io"
	_ "github.com/redpanda-data/benthos/v4/public/components/pure"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/channel"
	"github.com/brume-edge/brume/host/internal/connector/command"
	"github.com/brume-edge/brume/host/internal/connector/file"
	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/connector/listen"
	"github.com/brume-edge/brume/host/internal/connector/mqtt"
	"github.com/brume-edge/brume/host/internal/connector/simulator"
)

// plugins are Brume's own components, by name. They take the place of stock ones with the same name.
type plugins struct {
	inputs     map[string]connector.Input
	outputs    map[string]connector.Output
	processors []connector.Processor
}

var ownPlugins = sync.OnceValue(func() plugins {
	return newPlugins(
		[]connector.Input{
			channel.Input(), command.Input(), file.Input(), file.Stdin(), kafka.Input(),
			listen.HTTP(), listen.Socket(), mqtt.Input(), simulator.Input(),
		},
		[]connector.Output{
			channel.Output(), command.Output(), file.Output(), file.Stdout(), kafka.Output(), mqtt.Output(),
		},
		command.Command(), command.Processor(), decompress(),
	)
})

func newPlugins(inputs []connector.Input, outputs []connector.Output, processors ...connector.Processor) plugins {
	p := plugins{inputs: map[string]connector.Input{}, outputs: map[string]connector.Output{}, processors: processors}
	for _, in := range inputs {
		p.inputs[in.Name] = in
	}
	for _, out := range outputs {
		p.outputs[out.Name] = out
	}
	return p
}
