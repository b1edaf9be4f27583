package conformance

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/linked"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/plugins/detect"
)

var languages = []string{"rust", "c"}

func eachExample(t *testing.T, example string, test func(*testing.T, *module)) {
	for _, language := range languages {
		t.Run(language+"/"+example, func(t *testing.T) { test(t, moduleOf(t, language+"/examples/"+example)) })
	}
}

func TestExamplesAreSmallAndKeepTheirNames(t *testing.T) {
	for _, example := range []string{"overheat", "changes"} {
		eachExample(t, example, func(t *testing.T, m *module) {
			t.Logf("%d bytes", len(m.wasm))
			if len(m.wasm) >= 50_000 {
				t.Error("it is not under 50 KB")
			}
			// A function that is not exported can be named only in the name section.
			if !bytes.Contains(m.wasm, []byte("brume_push")) && !bytes.Contains(m.wasm, []byte("Encoder5value")) {
				t.Error("it has lost its function names")
			}
		})
	}
}

func TestNoCompilerWarns(t *testing.T) {
	for _, language := range languages {
		t.Run(language, func(t *testing.T) {
			for _, dir := range []string{
				"conformance/" + language, language + "/examples/overheat", language + "/examples/changes",
			} {
				if warnings := moduleOf(t, dir).warnings.String(); warnings != "" {
					t.Errorf("%s:\n%s", dir, warnings)
				}
			}
		})
	}
}

func TestOverheat(t *testing.T) {
	eachExample(t, "overheat", func(t *testing.T, module *module) {
		m := start(t, module.guest(4<<20), params{"limit": 90})
		for _, temp := range []string{"90", "90.5", "99", `"warm"`, "95", "20", "91"} {
			m.send(reading{key: "press", payload: `{"temp":` + temp + "}"})
		}
		m.expect(`press {"machine":"press","temp":90.5}`, `press rejected: field "temp" is text, not a number`,
			`press {"machine":"press","temp":91}`)
	})
}

// randomFields returns up to 50 readings of five keys, each with some of the fields a, b and c.
func randomFields(random *rand.Rand, values []string, when func() int64) (readings []reading) {
	for range 1 + random.IntN(50) {
		payload := `{"other":1`
		for _, field := range random.Perm(3)[random.IntN(4):] {
			payload += fmt.Sprintf(`,"%c":%s`, 'a'+field, values[random.IntN(len(values))])
		}
		readings = append(readings, reading{key: fmt.Sprint("m", random.IntN(5)), payload: payload + "}", time: when()})
	}
	return readings
}

func TestChangesEmitsWhatDetectDoes(t *testing.T) {
	values := []string{"1", "1.0", "2", "0", "-0.0", "0.5", "true", "false", "null",
		`"1"`, `"on"`, `""`, "[1]", `{"a": 1}`,
		"9007199254740993", "9007199254740992.0", "123456789012345678901", "\"\xff\""}
	eachExample(t, "changes", func(t *testing.T, module *module) {
		given := params{"fields": []string{"a", "b", "c"}}
		want, got := start(t, linked.Guest(detect.New), given), start(t, module.guest(4<<20), given)
		random := rand.New(rand.NewPCG(1, 0))
		for range 100 {
			readings := randomFields(random, values, random.Int64)
			want.send(readings...)
			got.send(readings...)
		}
		if len(want.lines) < 1000 {
			t.Fatalf("detect emitted only %d records", len(want.lines))
		}
		got.expect(want.lines...)
	})
}

// BenchmarkChanges times a batch of 1,000 records with 100 keys and six watched fields, one of which changes once.
func BenchmarkChanges(b *testing.B) {
	run := func(b *testing.B, newGuest abi.NewGuest) {
		m := start(b, newGuest, params{"fields": strings.Fields("a b c d e f")})
		readings := make([]reading, 1000)
		for i := range readings {
			readings[i] = reading{
				key:     fmt.Sprint("m", i%100),
				payload: fmt.Sprintf(`{"a":%v,"b":true,"c":false,"d":1,"e":2.5,"f":"on"}`, i == 999),
			}
		}
		m.send(readings[:100]...)
		call := m.call(readings...)
		var effects abi.Effects
		for b.Loop() {
			if err := m.instance.Process(call, &effects); err != nil || len(effects.Emits) != 1 {
				b.Fatalf("%d emits, %v", len(effects.Emits), err)
			}
		}
		b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(readings)), "ns/record")
	}
	b.Run("linked", func(b *testing.B) { run(b, linked.Guest(detect.New)) })
	b.Run("go", func(b *testing.B) { run(b, moduleOf(b, "../plugins/detect").guest(0)) })
	for _, language := range languages {
		b.Run(language, func(b *testing.B) { run(b, moduleOf(b, language+"/examples/changes").guest(0)) })
	}
}

func TestDocsShowTheExamples(t *testing.T) {
	page := string(must.Read(t, sdk+"../docs/sdk.md"))
	for _, example := range []string{"rust/examples/overheat/src/lib.rs", "c/examples/overheat/overheat.c"} {
		must.Contain(t, page, string(must.Read(t, sdk+example)))
	}
}
