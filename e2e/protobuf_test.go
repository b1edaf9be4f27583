package e2e

import (
	"testing"

	"github.com/brume-edge/brume/internal/rig"
)

func TestProtobufOverMQTTFromAPackedFile(t *testing.T) {
	desk := newSite(t)
	desk.write("protos/plant/unit.proto", `syntax = "proto3"; enum Unit { CELSIUS = 0; KELVIN = 1; }`)
	desk.write("protos/plant/reading.proto",
		`syntax = "proto3"; import "plant/unit.proto"; message Reading { float temp = 1; Unit unit = 2; }`)
	desk.write("p.toml", printTopic("in", "")+`
[input.sensors]
schema = "protos/plant/reading.proto"

[output.archive]
from = ["sensors"]
file = { path = "readings.cbor" }
`)
	desk.run(0, "pack", "p.toml", "-o", "packed")

	s := newSite(t)
	m := s.mosquitto(rig.MosquittoOptions{})
	p := m.subscribed("in", func() *process { return s.launch(s.command(desk.path("packed"))) })
	m.pub("in", []string{"\x0d\x00\x00\xac\x41\x10\x01"})
	// A reading of zero has no bytes at all.
	m.client("mosquitto_pub", "", "-t", "in", "-n").exits(0)
	want := []string{`{"temp":21.5,"unit":"KELVIN"}`, `{"temp":0,"unit":"CELSIUS"}`}
	p.streams(want...).stop()

	s.write("back.toml", `
[input.archive]
file = { paths = ["readings.cbor"] }

[output.print]
from = ["archive"]
stdout = {}
`)
	s.run(0, "run", "back.toml").prints(want...)
}
