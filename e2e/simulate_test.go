package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/rig"
)

const shiftCSV = "ts;machine;temp\n1700000000;a;20,5\n1700000001;b;21,5\n"

var shiftJSON = []string{`{"ts":1700000000,"machine":"a","temp":20.5}`, `{"ts":1700000001,"machine":"b","temp":21.5}`}

func TestSimulateToMQTT(t *testing.T) {
	s := newSite(t)
	m := s.mosquitto(rig.MosquittoOptions{})
	sub := m.sub("plant/#", "-v")
	s.write("shift.csv", shiftCSV)
	to := "mqtt://" + m.Addr + "/plant/{machine}/sensors"
	s.run(0, "simulate", "shift.csv", "--time", "ts", "--speed", "100", "--to", to).says("2 records sent").prints()
	s.run(0, "simulate", "--machines", "2", "--count", "2", "--to", to, "--set",
		`fields = ["index"]`, "--set", "mqtt.qos = 2")
	sub.streams("plant/a/sensors "+shiftJSON[0], "plant/b/sensors "+shiftJSON[1], `plant/m1/sensors {"index":0}`,
		`plant/m2/sensors {"index":0}`)
}

func TestSimulateToKafka(t *testing.T) {
	s := newSite(t)
	k, topic := s.kafka(rig.KafkaOptions{}, 1)
	s.write("shift.csv", shiftCSV)
	s.run(0, "simulate", "shift.csv", "--interval", "1ms", "--loop", "--count", "3", "--key", "machine",
		"--to", "kafka://"+k.Seeds()+"/"+topic)
	s.run(0, "simulate", "shift.csv", "--count", "1", "--set",
		fmt.Sprintf(`kafka = { seed_brokers = [%q], topic = %q, key = "x" }`, k.Addrs[0], topic))
	records, err := k.Committed(topic)
	s.must(err)
	var got []string
	for _, r := range records {
		got = append(got, string(r.Key)+string(r.Value))
	}
	sameLines(t, got, []string{"a" + shiftJSON[0], "b" + shiftJSON[1], "a" + shiftJSON[0], "x" + shiftJSON[0]})
}

func TestSimulateStandardInputToHTTP(t *testing.T) {
	s := newSite(t)
	var bodies rig.Capture
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(&bodies, "%s %s\n", r.Method, body)
	}))
	defer server.Close()
	s.stdin = `{"all":[{"n":1},{"n":2}]}` + "\n{broken\n"
	s.run(3, "simulate", "-", "--each", "all", "--interval", "0", "--to", server.URL).says("standard input line 2",
		"2 records sent, 1 set aside")
	sameLines(t, lines(bodies.String()), []string{`POST {"n":1}`, `POST {"n":2}`})
}

func TestSimulateThroughAvroAndAPipelinesOutput(t *testing.T) {
	s := newSite(t)
	s.write("shift.csv", shiftCSV)
	s.write("r.avsc", `{"type":"record","name":"r","fields":[{"name":"ts","type":"long"},{"name":"machine",`+
		`"type":"string"},{"name":"temp","type":"double"}]}`)
	s.run(0, "simulate", "shift.csv", "--speed", "0", "--schema", "r.avsc", "--to", "shift.avro")
	s.run(0, "simulate", "shift.avro", "--speed", "0").prints(shiftJSON...)

	s.write("plant/p.toml", `
[input.sensors]
mqtt = { urls = ["${NOT_SET}"], topics = ["plant"] }

[output.data]
from = ["sensors"]
file = { path = "out.csv" }
fields = ["machine"]
`)
	s.run(0, "simulate", "shift.avro", "--speed", "0", "--output", "plant/p.toml:data")
	sameLines(t, strings.Fields(s.read("plant/out.csv")), []string{"machine", "a", "b"})
	s.run(2, "simulate", "--output", "plant/p.toml:date").says(`did you mean "data"?`)
}

func TestSimulateStops(t *testing.T) {
	s := newSite(t)
	p := s.start("simulate", "--interval", "1ms")
	p.printed(3)
	p.stop().says(" sent, 0 set aside").neverSaid("\x1b")
	s.run(0, "simulate", "--interval", "1h", "--for", "1m").says("1 record sent")

	s.write("uplink", "")
	s.stdin = "{}\n{last\n"
	p = s.start("simulate", "-", "--to", "uplink/out.jsonl").says("cannot deliver", "{last")
	s.must(p.Cmd.Process.Signal(os.Interrupt))
	p.exits(1).says("1 record never reached the output")
}

func TestSimulateRefusesWrongFlags(t *testing.T) {
	s := newSite(t)
	s.write("a.csv", shiftCSV)
	for flags, why := range map[string]string{
		"--loop":                        "--loop needs a FILE",
		"absent.csv":                    "absent.csv does not exist",
		"a.csv --to a.csv":              "is a.csv itself",
		"a.csv --time ts --interval 1s": "both set the pace",
		"--to localhost:1883/plant":     "has no scheme",
		"--speed NaN":                   "--speed must be",
		"--until 2020-01-01T00:00:00Z":  "has passed",
		"--format xml":                  "simulate: output.format: unknown value",
		"--set mqtt.password=hunter2":   "--set number 1 is not TOML",
	} {
		s.run(2, append([]string{"simulate"}, strings.Fields(flags)...)...).says(why).neverSaid("hunter2").prints()
	}
	s.write("a.log", shiftCSV)
	s.run(1, "simulate", "a.log").says("not JSON", "--input-format")
}
