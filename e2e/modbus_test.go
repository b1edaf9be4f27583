package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

func TestAWrongModbusTagIsReportedWithItsOwnLine(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for tag, want := range map[string]string{
		`{ name = "b", address = 1, type = "flaot32" }`: `did you mean "float32"`,
		`{ name = "b", address = 70000 }`:               "past the last address",
		`{ name = "b", addrss = 1 }`:                    `did you mean "address"`,
	} {
		s.printing("modbus.url = 'tcp://127.0.0.1'\nmodbus.tags = [\n{ name = 'a', address = 0 },\n" + tag + ",\n]")
		s.run(2, "check", "p.toml").says("p.toml:5: input.in.modbus.tags.1.", want)
	}
}

func TestPeekReadsASerialLineThatNoPipelineHas(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	ours, theirs, _ := rig.StartSerialLine(t, t.TempDir())
	rig.StartModbus(t, rig.ModbusOptions{Port: theirs, Values: []rig.ModbusValue{{Address: 10, Value: "714"}}})
	s.write("tags.csv", "Tag;Register;Factor\r\ntemp;40011;0,1\r\n")
	s.printing(`key = "device"
modbus = { url = "rtu://` + ours + `?baud=9600", timeout = "30s", tags_from = "tags.csv", numbering = "modicon" }`)
	must.Contain(t, s.run(0, "peek", "p.toml", "in", "-n", "1").Stdout.String(), `key     "in"`, `"temp":71.4}`)

	p := s.start("run", "p.toml")
	p.until("a reading", func() bool { return strings.Contains(p.Stdout.String(), `"temp":71.4}`) })
	s.run(1, "peek", "p.toml", "in").says("another program has the port")
	p.stop()
}

func TestATagListTravelsWithAPackedPipeline(t *testing.T) {
	t.Parallel()
	s, addr := newSite(t), must.Get(rig.FreeAddr())(t)
	rig.StartModbus(t, rig.ModbusOptions{Addr: addr, Values: []rig.ModbusValue{{Value: "7"}}})
	s.write("tags.csv", "name,address\ncount,0\n")
	s.printing(`modbus = { url = "${PLC}", tags_from = "tags.csv" }`)
	s.run(0, "pack", "p.toml", "-o", "packed")
	s.must(os.Remove(s.path("tags.csv")))
	s.setenv("PLC", "tcp://"+addr)
	p := s.launch(s.command(s.path("packed")))
	p.until("a reading", func() bool { return strings.Contains(p.Stdout.String(), `"count":7`) })
	p.stop()
}

func TestALostPLCIsSeenInTheDataAndTheStatus(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	options := rig.ModbusOptions{Addr: must.Get(rig.FreeAddr())(t), Values: []rig.ModbusValue{{Value: "7"}}}
	plc := rig.StartModbus(t, options)
	s.write("p.toml", fmt.Sprintf(`
[input.in]
key = "device"
idle_after = "200ms"
modbus.url = "tcp://%s"
modbus.every = "20ms"
modbus.timeout = "30s"
modbus.tags = [{ name = "a", address = 0 }, { name = "absent", address = 1 }]

[actor.quiet]
from = ["in"]
use = "silence"
params = { after = "1s" }

[output.out]
from = ["in", "quiet"]
stdout = {}
`, options.Addr))
	s.setenv("BRUME_TOKEN", "")
	p, url := s.serve("p.toml")
	s.setenv("BRUME_URL", url)
	s.ctlShows(`in +modbus input .*bad tags: 1`, "status")
	must.Contain(t, s.scrape(url), `brume_input_tags{pipeline="p",node="in",quality="good"} 1`)

	plc.Kill()
	p.until("an alert", func() bool { return strings.Contains(p.Stdout.String(), `"state":"silent"`) })
	s.ctlShows(`unit 1: .*connection refused.*failed polls: \d`, "status")
	must.Contain(t, s.scrape(url), `brume_input_connected{pipeline="p",node="in"} 0`,
		`brume_input_events_total{pipeline="p",node="in",name="failed_polls"}`)
	api := must.Get(client.New(client.Options{URL: url, Token: strings.TrimSpace(s.read("state/api.token"))}))(t)
	last := must.Get(api.Pipeline(t.Context(), "p"))(t).Inputs[0].Tags.Latest
	must.Equal(t, []string{last[0].Name, string(last[0].Value), last[0].Quality, last[1].Trouble},
		[]string{"a", "7", "stale", "illegal data address (exception 2)"})

	options.Values[0].Value = "8"
	rig.StartModbus(t, options)
	p.until("a new reading", func() bool { return strings.Contains(p.Stdout.String(), `"a":8`) })
	var values []string
	for _, m := range regexp.MustCompile(`"a":(\w+)`).FindAllStringSubmatch(p.stop().Stdout.String(), -1) {
		values = append(values, m[1])
	}
	must.Equal(t, slices.Compact(values), []string{"7", "null", "8"})
}

func TestThePressLineFillsItsTables(t *testing.T) {
	t.Parallel()
	rig.NeedPostgres(t)
	s := newSite(t)
	p := s.launch(s.command(must.Get(rig.Build("examples/press-line", t.TempDir()))(t), "-brume", brume))
	// Only so does it stop the programs that it has started.
	t.Cleanup(func() { must.Get(p.Stop(syscall.SIGTERM))(t) })
	for _, row := range []string{`alarms\|press\|.*\|high\|7\d`, `shifts\|press\|.*"true": \d`} {
		p.until(row, func() bool { return regexp.MustCompile(row).MatchString(p.Stdout.String()) })
	}
	p.stop()
}
