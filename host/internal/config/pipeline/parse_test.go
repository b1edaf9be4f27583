package pipeline

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/internal/must"
)

// parse reads text, with variables as NAME=value.
func parse(text string, variables ...string) (*Pipeline, Problems) {
	return Parser{Bare: []string{"fallback"}, LookupEnv: func(name string) (string, bool) {
		for _, variable := range variables {
			if value, ok := strings.CutPrefix(variable, name+"="); ok {
				return value, true
			}
		}
		return "", false
	}}.Parse("p.toml", []byte(text))
}

func mustParse(t *testing.T, text string, variables ...string) *Pipeline {
	t.Helper()
	p, problems := parse(text, variables...)
	if problems != nil {
		t.Fatal(problems)
	}
	return p
}

func press(t testing.TB) string {
	text, err := os.ReadFile("testdata/press.toml")
	must.OK(t, err)
	return string(text)
}

func TestOptionsAndDefaults(t *testing.T) {
	p := mustParse(t, press(t))
	must.Equal(t, p.Name, "press-line")
	must.Equal(t, p.State, State{
		Dir: filepath.Join(p.Dir, "state"), Cache: 1_500_000, SessionTimeout: 10 * time.Second,
	})
	in := *p.Inputs[0]
	must.Equal(t, in.TimeZone.String(), "Europe/Berlin")
	must.Equal(t, in, Input{
		Name: "sensors", Key: []string{"machine"}, Time: "ts", TimeZone: in.TimeZone,
		MaxLead: 100000, DedupeFor: time.Hour,
		MaxDelay: 5 * time.Second, IdleAfter: 10 * time.Second, KeyIdleAfter: 10 * time.Second,
		Component: Component{
			Name: "mqtt", Options: Table{
				"urls": []any{"tcp://localhost:1883"}, "topics": []any{"sensors/#"}, "qos": int64(1),
			},
		},
		Format: record.Format{Name: "csv", MaxSize: 16 << 20, MaxDepth: 256}.With("delimiter", ";"),
	})
	must.Equal(t, *p.Actors[0], Actor{
		Name: "edges", Group: "gateway", From: []Port{{"sensors", ""}},
		Wasm: filepath.Join(p.Dir, "out/<detect>.wasm"), Source: "/src/detect",
		OrderByTime: true, Parallelism: 2, Memory: 128 << 20, Timeout: 5 * time.Second,
		StateTTL: 7 * 24 * time.Hour, MaxTraps: 16,
		MinParallelism: 1, LatencyTarget: 100 * time.Millisecond,
	})
	must.Equal(t, p.Actors[1].Params, Table{"pairs": []any{Table{"x": "bm08", "y": "bm05"}}})
	must.Equal(t, *p.Outputs[0], Output{
		Name: "cloud", From: []Port{{"delays", ""}, {"edges", "late"}}, DropOldest: true, Eager: true,
		WatermarkEvery: time.Second,
		Component: Component{
			Name: "kafka", Options: Table{"seed_brokers": []any{"localhost:9092"}, "topic": "delays"},
		},
		Format: record.Format{Name: "avro", MaxSize: 16 << 20, MaxDepth: 256}.
			With("schema_registry.url", "http://registry").
			With("schema_registry.root_cas_file", filepath.Join(p.Dir, "ca.pem")),
	})
	must.Equal(t, p.Outputs[1].Name, "alarms")
}

func TestSavedByOtherEditors(t *testing.T) {
	clean := press(t)
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	texts := []string{"\ufeff" + clean, crlf, strings.ReplaceAll(clean, "\n", "\r"), strings.TrimSpace(clean)}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		for _, bom := range []unicode.BOMPolicy{unicode.UseBOM, unicode.IgnoreBOM} {
			wide, _ := unicode.UTF16(order, bom).NewEncoder().String(crlf)
			texts = append(texts, wide)
		}
	}
	for _, text := range texts {
		got, want := mustParse(t, text), mustParse(t, clean)
		got.doc.text, got.doc.bom, got.doc.crlf = strings.TrimSpace(got.doc.text), false, false
		want.doc.text = strings.TrimSpace(want.doc.text)
		must.Equal(t, got, want)
	}
}

func TestLoad(t *testing.T) {
	load := Parser{LookupEnv: os.LookupEnv}.Load
	dir := t.TempDir()
	file := filepath.Join(dir, "línea 2.toml")
	p, problems := load(file)
	must.Equal(t, p, nil)
	must.Equal(t, problems.Error(), file+": cannot read the pipeline file: no such file or directory")

	t.Setenv("BRUME_TEST_DIR", "kept")
	write := func(text string) {
		must.OK(t, os.WriteFile(file, []byte(text), 0o600))
	}
	write("state.dir = '${BRUME_TEST_DIR}'\ninput.a.stdin = {}\noutput.b = { from = 'a', stdout = {} }")
	p, problems = load(file)
	must.Equal(t, problems.Err(), nil)
	must.Equal(t, p.Name, "línea-2")
	must.Equal(t, p.State.Dir, filepath.Join(dir, "kept"))

	for slip, want := range map[string]string{
		strings.TrimSuffix(file, ".toml"): "did you mean " + file + "?", dir: "such as " + file,
	} {
		_, problems = load(slip)
		must.Equal(t, strings.HasSuffix(problems.Error(), want), true)
	}
	write("[[case]]\nname = 'x'")
	_, problems = load(file)
	must.Equal(t, problems.Error(), file+": this file holds test cases, not a pipeline; run them with `brume test`")

	write(strings.Repeat("#", MaxFileSize+1))
	_, problems = load(file)
	must.Equal(t, problems[0].Message, "the file is larger than 1MiB; is it a pipeline file?")
}

func TestSizes(t *testing.T) {
	for text, want := range map[string]int64{
		"0": 0, "12B": 12, " 64 mib ": 64 << 20, "1GB": 1e9, "0.1KB": 100, "010": 10, "1.5TiB": 3 << 39,
	} {
		got, err := ParseSize(text)
		must.Equal(t, err, nil)
		must.Equal(t, got, want)
	}
	for _, text := range []string{"", "MiB", "-1", "64M", "1,5GB", "9999999999TiB"} {
		if _, err := ParseSize(text); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}

func TestDrawings(t *testing.T) {
	p := mustParse(t, strings.Replace(press(t), "edges.late", `edges.a\"b`, 1))
	must.Equal(t, p.Mermaid(), `flowchart LR
  n0(["sensors<br>mqtt"])
  n3[/"cloud<br>kafka"/]
  n4[/"alarms<br>stdout"/]
  subgraph g0["gateway"]
    n1["edges<br>#60;detect#62;.wasm x2"]
    n2["delays<br>correlate"]
  end
  n0 --> n1
  n1 --> n2
  n2 --> n3
  n1 -->|"a#34;b"| n3
  n0 -->|"errors"| n4
`)
	must.Equal(t, p.DOT(), `digraph "press-line" {
  rankdir=LR
  n0 [shape=ellipse, label="sensors\nmqtt"]
  n3 [shape=parallelogram, label="cloud\nkafka"]
  n4 [shape=parallelogram, label="alarms\nstdout"]
  subgraph cluster_0 { label="gateway"
    n1 [shape=box, label="edges\n<detect>.wasm x2"]
    n2 [shape=box, label="delays\ncorrelate"]
  }
  n0 -> n1
  n1 -> n2
  n2 -> n3
  n1 -> n3 [label="a\"b"]
  n0 -> n4 [label="errors"]
}
`)
}

// FuzzParse holds Parse to its promises: no panic, lines that exist, and a graph that is in order whatever else is
// wrong.
func FuzzParse(f *testing.F) {
	f.Add(press(f))
	f.Add(placesSample)
	f.Add("[actor.a]\nfrom = ['b', '${X:-a}']\nuse = 'x'\n[actor.b]\nfrom = 'a'\nmapping = '''$${'''")
	f.Fuzz(func(t *testing.T, text string) {
		p, problems := parse(text)
		for _, problem := range problems {
			if problem.Line > strings.Count(PlainText([]byte(text)), "\n")+1 ||
				strings.Contains(problem.Error(), "\n") {
				t.Errorf("malformed problem: %v", problem)
			}
		}
		if p == nil {
			must.Equal(t, len(problems), 1)
			return
		}
		seen := map[string]bool{}
		for _, s := range p.shapes() {
			for _, from := range s.from {
				must.Equal(t, seen[from.Node], true)
			}
			must.Equal(t, seen[s.name], false)
			seen[s.name] = true
		}
		everyKeyHasAPlace(t, p.doc.places, p.doc.Root)
	})
}

func everyKeyHasAPlace(t *testing.T, found places, table map[string]any) {
	for key, value := range table {
		at := found[key]
		if below, ok := value.(map[string]any); at != nil && ok {
			everyKeyHasAPlace(t, at.below, below)
		} else if at == nil && CheckName(key) == nil {
			t.Errorf("%q has no place", key)
		}
	}
}
