package connect

import (
	"sync"

	// The stock components. They register themselves in Benthos's global environment.
	_ "github.com/redpanda-data/benthos/v4/public/components/io"
	_ "github.com/redpanda-data/benthos/v4/public/components/pure"

	"github.com/brume-edge/brume/host/internal/connect/channel"
	"github.com/brume-edge/brume/host/internal/connect/command"
	"github.com/brume-edge/brume/host/internal/connect/file"
	"github.com/brume-edge/brume/host/internal/connect/kafka"
	"github.com/brume-edge/brume/host/internal/connect/listen"
	"github.com/brume-edge/brume/host/internal/connect/mqtt"
	"github.com/brume-edge/brume/host/internal/connect/plugin"
	"github.com/brume-edge/brume/host/internal/connect/simulator"
)

// plugins are Brume's own components, by name. They take the place of stock ones with the same name.
type plugins struct {
	inputs     map[string]plugin.Input
	outputs    map[string]plugin.Output
	processors []plugin.Processor
}

var ownPlugins = sync.OnceValue(func() plugins {
	return newPlugins(
		[]plugin.Input{
			channel.Input(), command.Input(), file.Input(), file.Stdin(), kafka.Input(),
			listen.HTTP(), listen.Socket(), mqtt.Input(), simulator.Input(),
		},
		[]plugin.Output{channel.Output(), command.Output(), file.Output(), file.Stdout(), kafka.Output(), mqtt.Output()},
		command.Command(), command.Processor(), decompress(),
	)
})

func newPlugins(inputs []plugin.Input, outputs []plugin.Output, processors ...plugin.Processor) plugins {
	p := plugins{inputs: map[string]plugin.Input{}, outputs: map[string]plugin.Output{}, processors: processors}
	for _, in := range inputs {
		p.inputs[in.Name] = in
	}
	for _, out := range outputs {
		p.outputs[out.Name] = out
	}
	return p
}
