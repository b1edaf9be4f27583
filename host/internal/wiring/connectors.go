package wiring

import (
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/benthos"
	"github.com/brume-edge/brume/host/internal/connector/channel"
	"github.com/brume-edge/brume/host/internal/connector/command"
	"github.com/brume-edge/brume/host/internal/connector/file"
	"github.com/brume-edge/brume/host/internal/connector/influxdb"
	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/connector/listen"
	"github.com/brume-edge/brume/host/internal/connector/modbus"
	"github.com/brume-edge/brume/host/internal/connector/mqtt"
	"github.com/brume-edge/brume/host/internal/connector/opcua"
	"github.com/brume-edge/brume/host/internal/connector/postgres"
	"github.com/brume-edge/brume/host/internal/connector/simulator"
	"github.com/brume-edge/brume/host/internal/connector/web"
)

// Connectors returns a registry of the built-in components and the extra ones, which replace any of the same name.
func Connectors(extra ...connector.Entry) *connector.Registry {
	return connector.NewRegistry(append([]connector.Entry{
		benthos.Stock(), benthos.Decompress(),
		channel.Input(), channel.Output(),
		command.Input(), command.Output(), command.Command(), command.Processor(),
		file.Input(), file.Output(), file.Stdin(), file.Stdout(),
		influxdb.Output(),
		kafka.Input(), kafka.Output(),
		listen.HTTP(), listen.Socket(),
		modbus.Input(),
		mqtt.Input(), mqtt.Output(),
		opcua.Input(),
		postgres.Output(),
		simulator.Input(),
		web.Output(),
	}, extra...)...)
}
