package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

const sparkplugInput = `
[input.plant]
mqtt = { urls = ["${MQTT}"], topics = ["spBv1.0/#"] }
format = "sparkplug"
key = ["group", "node", "device"]
`

const sparkplugToMQTT = sparkplugInput + `
[output.metrics]
from = ["plant"]
mqtt = { urls = ["${MQTT}"], topic = "metrics" }
`

const pressBirths = `
client.publishNodeBirth(payload({name: "Node Control/Rebirth", type: "Boolean", value: false}));
client.publishDeviceBirth("press", payload({name: "temp", alias: 1, type: "Int16", value: 20}));`

// sendTemp has an alias in place of the name. This client cannot leave out the data type.
func sendTemp(node *rig.EdgeNode, value int) {
	node.Do(fmt.Sprintf(`client.publishDeviceData("press", payload({alias: 1, type: "Int16", value: %d}))`, value))
}

// metrics returns "device/tag value quality" for each record.
func metrics(t *testing.T, text string) (all []string) {
	for _, line := range lines(text[:strings.LastIndexByte(text, '\n')+1]) {
		var r struct {
			Device, Tag, Quality string
			Value                json.RawMessage
		}
		must.OK(t, json.Unmarshal([]byte(line), &r))
		all = append(all, fmt.Sprintf("%s/%s %s %s", r.Device, r.Tag, r.Value, r.Quality))
	}
	return all
}

// Brume joins a node that is already running. Then it is killed, messages are lost, and the node is killed.
func TestASparkplugNodeFromItsFirstDataToItsDeath(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	m := s.mosquitto(rig.MosquittoOptions{})
	s.write("p.toml", sparkplugInput+`
[actor.rows]
from = ["plant"]
use = "latest"

[output.file]
from = ["plant"]
file = { path = "out.jsonl" }

[output.errors]
from = ["plant.errors", "rows.late"]
file = { path = "errors.jsonl" }

[output.nowhere]
from = ["rows"]
drop = {}
`)
	node := rig.StartEdgeNode(t, m.URL(), "line-1", pressBirths)
	born := m.sub("spBv1.0/+/DDATA/#")
	sendTemp(node, 0) // Once this has passed the broker, so have the births.
	born.until("data", func() bool { return born.Stdout.String() != "" })

	p := m.start("spBv1.0/#", "run", "p.toml")
	var want []string
	expect := func(more ...string) {
		t.Helper()
		want = append(want, more...)
		var got []string
		p.until(more[0], func() bool {
			text, _ := os.ReadFile(s.path("out.jsonl"))
			got = metrics(t, string(text))
			return len(got) >= len(want)
		})
		must.Equal(t, got, want)
	}
	sendTemp(node, 1)
	expect("press/temp 20 good")

	p.Kill()
	p = m.start("spBv1.0/#", "run", "p.toml")
	m.pub("spBv1.0/STATE/scada", []string{`{"online":true,"timestamp":1}`})
	node.Do(`client.bdSeq = 255; client.publishNDeath(client.client); client.bdSeq = 0`)
	for value := -1; value > -300; value-- {
		sendTemp(node, value)
		want = append(want, fmt.Sprintf("press/temp %d good", value))
	}
	node.Do(`client.publishDeviceData("press", payload({alias: 1, type: "Int16", value: null}))`)
	expect("press/temp null good")
	must.Equal(t, node.Rebirths(), 1)

	node.Do(`client.seq += 5`)
	sendTemp(node, 2)
	expect("press/temp 2 good", "press/temp 20 good")
	rig.Until(func() bool { return node.Rebirths() == 2 })
	must.Equal(t, node.Rebirths(), 2)

	node.Kill()
	expect("press/temp null stale")
	p.stop()
	errors := lines(s.read("errors.jsonl"))
	must.Equal(t, len(errors), 1)
	must.Contain(t, errors[0], "spBv1.0/plant/DDATA/line-1/press", "none is known")
}

func TestPeekShowsTheSparkplugClientsTypes(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	m := s.mosquitto(rig.MosquittoOptions{})
	s.write("p.toml", sparkplugToMQTT)
	want := []string{
		`"i8","time":"2026-05-01T08:30:00.25Z","value":-128,`, `:-32768,`, `:-2147483648,`, `:-9007199254740993,`,
		`:4294967295,`, `:18446744073709551615,`, `:0.1,`, `:"Grüße",`, `:"2026-05-01T08:30:00.25Z","q`, `:"AQI=",`,
		`:[{"step":-1,"name":"heat"}],`, `"tag":"motor/rpm"`, `:null,"quality":"bad"`, `"gzip"`, `"deflate"`,
	}
	peek := s.start("peek", "p.toml", "plant", "-n", fmt.Sprint(len(want)), "--wait", rig.Patience.String())
	peek.until("a subscription", func() bool { return strings.Contains(m.Log(), " 0 spBv1.0/#") })
	rig.StartEdgeNode(t, m.URL(), "line-1", `
const Long = require("long"), at = Date.parse("2026-05-01T08:30:00.25Z");
const m = (name, type, value, more) => ({name, type, value, ...more});
const motor = (isDefinition) => ({isDefinition, metrics: [m("rpm", "Int32", 900)]});
client.publishNodeBirth(payload(
  m("i8", "Int8", -128, {timestamp: at}), m("i16", "Int16", -32768), m("i32", "Int32", -2147483648),
  m("i64", "Int64", Long.fromString("-9007199254740993")), m("u32", "UInt32", 4294967295),
  m("u64", "UInt64", Long.MAX_UNSIGNED_VALUE), m("f", "Float", 0.1), m("s", "String", "Grüße"),
  m("d", "DateTime", at), m("b", "Bytes", Buffer.from([1, 2])),
  m("set", "DataSet", {numOfColumns: 2, columns: ["step", "name"], types: ["Int8", "String"], rows: [[-1, "heat"]]}),
  m("Motor", "Template", motor(true)), m("motor", "Template", motor(false)),
  m("q", "Double", 1, {properties: {Quality: {type: "Int32", value: 0}}})));
for (const algorithm of ["gzip", "deflate"]) {
  client.publishDeviceBirth(algorithm, payload(m("on", "Boolean", true)), {compress: true, algorithm});
}`)
	must.Contain(t, peek.exits(0).Stdout.String(), want...)
}

// decodesTemp sends a value by its alias, and waits for its record.
func decodesTemp(t *testing.T, node *rig.EdgeNode, results *process, value int) {
	t.Helper()
	sendTemp(node, value)
	results.until("the value", func() bool {
		return slices.Contains(metrics(t, results.Stdout.String()), fmt.Sprintf("press/temp %d good", value))
	})
	must.Equal(t, node.Rebirths(), 0)
}

func TestSparkplugBirthsMigrate(t *testing.T) {
	t.Parallel()
	s := &steered{site: newSite(t), t: t}
	m := s.mosquitto(rig.MosquittoOptions{})
	s.write("p.toml", sparkplugToMQTT)
	results := m.sub("metrics")
	var a *mover
	m.subscribed("spBv1.0/#", func() *process { a = s.mover("a", "p.toml"); return a.process })
	node := rig.StartEdgeNode(t, m.URL(), "line-1", pressBirths)
	decodesTemp(t, node, results, -1)
	b := s.mover("b", accepting...)
	m.subscribed("spBv1.0/#", func() *process { a.moveTo(b).exits(0); return b.process })
	decodesTemp(t, node, results, -2)
}

func TestSparkplugBirthsOutlastATakeover(t *testing.T) {
	g := newGateways(t, "gw1", "gw2", "gw3")
	g.write("files/p.toml", sparkplugToMQTT)
	results := g.broker.sub("metrics")
	g.broker.subscribed("spBv1.0/#", func() *process {
		g.up("gw2")
		g.up("gw3")
		return g.up("gw1", `pipelines = ["files/p.toml"]`)
	})
	node := rig.StartEdgeNode(t, g.broker.URL(), "line-1", pressBirths)
	decodesTemp(t, node, results, -1)
	owner := g.owner()
	g.broker.subscribed("spBv1.0/#", func() *process { g.members[owner].Kill(); return results })
	decodesTemp(t, node, results, -2)
}

func TestSparkplugIsOnlyForTheMQTTInput(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.printing("stdin = {}\nformat = \"sparkplug\"")
	s.run(2, "check", "p.toml").says("p.toml:3:", "read only by the input mqtt")
}
