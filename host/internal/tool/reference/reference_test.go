package reference

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/xeipuuv/gojsonschema"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/benthos"
	"github.com/brume-edge/brume/internal/must"
)

// check returns what Brume itself finds wrong with a file, short of its modules.
func check(text string) pipeline.Problems {
	noEnv := func(string) (string, bool) { return "", false }
	p, problems := connectors.Parser(noEnv).Parse("p.toml", []byte(text))
	if p == nil {
		return problems
	}
	layer := benthos.New(p, benthos.Options{Connectors: connectors})
	for _, in := range p.Inputs {
		_, more := layer.Input(in)
		problems = append(problems, more...)
	}
	for _, a := range p.Actors {
		if a.Mapping != "" || a.Processors != nil {
			_, more := layer.Actor(a)
			problems = append(problems, more...)
		}
	}
	for _, out := range p.Outputs {
		_, more := layer.Output(out)
		problems = append(problems, more...)
	}
	return slices.DeleteFunc(problems, func(p pipeline.Problem) bool { return p.Unset })
}

const sample = `
name = "line"
[state]
cache = "1.5 GB"
[input.in]
max_delay = "1d12h"
max_lead = "${LEAD:-5}"
key = "machine"
kafka = { seed_brokers = "${KAFKA:-localhost:9092}", topics = ["a"] }
[input.more]
broker.inputs = [{ generate = { mapping = "root = 1", count = "3" }, processors = [{ noop = {} }] }]
[actor.a]
from = ["in", "more"]
parallelism = 2
processors = [{ jq = { query = ".", raw = "false" } }]
[output.out]
from = "a"
when_full = "drop_oldest"
fallback = [{ http_client.url = "http://localhost" }, { file.path = "x" }]
`

func TestSchemaAgreesWithTheChecks(t *testing.T) {
	validator, err := gojsonschema.NewSchema(gojsonschema.NewBytesLoader(JSONSchema(connectors)))
	must.OK(t, err)
	judge := func(name, text string, valid bool) {
		var file map[string]any
		if _, err := toml.Decode(text, &file); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		result, err := validator.Validate(gojsonschema.NewGoLoader(file))
		must.OK(t, err)
		if problems := check(text); result.Valid() != valid || (len(problems) == 0) != valid {
			t.Errorf("%s: valid should be %v\nschema: %v\nchecks: %v", name, valid, result.Errors(), problems)
		}
	}
	judge("sample", sample, true)
	for _, edit := range [][2]string{
		{`name =`, `names =`}, {`"1.5 GB"`, `"lots"`}, {`"1d12h"`, `"5"`}, {`"1d12h"`, `5`}, {`"${LEAD:-5}"`, `"five"`},
		{`key = "machine"`, `key = 1`}, {`kafka =`, `kafak =`}, {`, topics = ["a"]`, ``}, {`topics =`, `topix =`},
		{`key = "machine"`, `stdin = {}`}, {`"3"`, `"3.5"`}, {`noop`, `nope`}, {`noop = {}`, `cached = {}`},
		{`generate = { mapping = "root = 1", count = "3" }`, `file.paths = "x"`},
		{`parallelism = 2`, `parallelism = 129`}, {`parallelism = 2`, `parallelism = "many"`},
		{`parallelism = 2`, `use = "detect"`}, {`"false"`, `"no"`},
		{`from = "a"`, ``}, {`"drop_oldest"`, `"drop"`}, {`http_client.url`, `http_client.verb`},
		{`[output.out]`, `[output."o t"]`},
	} {
		judge(edit[0]+" -> "+edit[1], strings.Replace(sample, edit[0], edit[1], 1), false)
	}

	examples := 0
	for _, page := range []string{"pipeline.md", "benthos.md"} {
		text := must.Read(t, docs+page)
		for _, block := range regexp.MustCompile("(?s)```toml\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
			if strings.Contains(block[1], "[input.") {
				judge(page, block[1], true)
				examples++
			}
		}
	}
	if examples == 0 {
		t.Error("found no example in the docs")
	}
}

func TestListings(t *testing.T) {
	own := func(components []Component) (names []string) {
		for _, c := range components {
			if c.Own {
				names = append(names, c.Name)
			}
		}
		return names
	}
	if got := own(Components(connectors, connector.KindInput)); !slices.Equal(got, []string{
		"channel", "file", "http_server", "kafka", "modbus", "mqtt", "opcua", "simulator", "socket_server", "stdin",
		"subprocess",
	}) {
		t.Errorf("own inputs: %v", got)
	}
	if got := own(Components(connectors, connector.KindOutput)); !slices.Equal(got,
		[]string{"channel", "file", "http", "influxdb", "kafka", "mqtt", "postgres", "stdout", "subprocess"}) {
		t.Errorf("own outputs: %v", got)
	}
	rows := map[string]Option{}
	for _, c := range Components(connectors, connector.KindOutput) {
		for _, o := range c.Options {
			rows[c.Name+"."+o.Name] = o
			if c.Own && o.Help == "" || strings.Contains(o.Help, "xref:") || strings.Contains(o.Help, "\n") {
				t.Errorf("%s.%s has the help %q", c.Name, o.Name, o.Help)
			}
		}
	}
	if o := rows["http_client.timeout"]; o.Type != "duration" || o.Default != `"5s"` || o.Required {
		t.Errorf("timeout: %+v", o)
	}
	if !rows["http_client.url"].Required || rows["http_client.tls.client_certs[].key_file"].Type != "text" {
		t.Errorf("http_client is listed wrongly")
	}
}
