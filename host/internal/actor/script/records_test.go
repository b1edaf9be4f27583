package script

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/internal/must"
)

// uses are things to do with a record, called r.
var uses = []string{
	`r.a`, `r.b`, `r[name]`, `r["o.x"]`, `r["@a"]`, `r.o?.x`, `r.value`, `r.constructor === Object`, `r.__proto__?.x`,
	`name in r`, `"a" in r`, `Object.hasOwn(r, name)`, `r.hasOwnProperty("b")`, `Object.keys(r)`, `Object.entries(r)`,
	`({ ...r })`, `JSON.stringify(r)`, `Reflect.ownKeys(r)`, `r instanceof Object`, `String(r)`, `[r]`,
	`(() => { const names = []; for (const n in r) names.push(n); return names })()`,
	`(({ a, ...rest }) => [a, rest])(r)`, `Object.getOwnPropertyDescriptor(r, "a")`, `Object.create(r).b`,
	`(r.a = 5)`, `(r.z = 5)`, `delete r.b`, `r.o && (r.o.x = 9)`, `Object.isFrozen(r)`,
}

// JSON.parse is the model for a record, of which the script at first gets only a part.
func TestAPartialRecordActsAsAPlainObject(t *testing.T) {
	text := "const uses = [(r, name) => " + strings.Join(uses, ", (r, name) => ") + "];" + handler(`
		const plain = JSON.parse(ctx.params.payloads[ctx.state.n = (ctx.state.n ?? -1) + 1]);
		for (const [use, name] of ctx.params.steps[ctx.state.n]) {
			const [got, want] = [record, plain].map((r) => JSON.stringify(uses[use](r, name)));
			if (got !== want) throw new Error(uses[use] + " gave " + got + ", not " + want);
		}
		ctx.emit(record);
		ctx.emit(plain)`)
	names := []string{"a", "b", "o", "o.x", "@a", "7", "__proto__", "constructor", "value", ""}
	copier := start(t, handler("ctx.emit({ ...record })"), roomy, nil)
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		var payloads []string
		var steps [][]any
		for range 12 {
			var members []string
			for _, i := range random.Perm(len(names))[random.IntN(len(names)):] {
				value := []string{"1", "null", `"é\n"`, `{"x":1}`}[random.IntN(4)]
				if names[i] == "o" {
					value = `{"x":2}`
				}
				members = append(members, fmt.Sprintf("%q:%s", names[i], value))
			}
			payloads, steps = append(payloads, "{"+strings.Join(members, ",")+"}"), append(steps, nil)
			for range random.IntN(4) {
				step := []any{random.IntN(len(uses)), names[random.IntN(len(names))]}
				steps[len(steps)-1] = append(steps[len(steps)-1], step)
			}
		}
		r := start(t, text, roomy, map[string]any{"payloads": payloads, "steps": steps})
		for _, payload := range payloads {
			got, want, _ := strings.Cut(r.send(payload), "\n")
			if got == "forwarded" { // JavaScript puts a name such as 7 first.
				got = copier.send(payload)
			}
			if got != want {
				t.Fatalf("seed %d, %s: got %s, want %s", seed, payload, got, want)
			}
		}
	}
}

func TestAnUnchangedRecordIsPassedOnAsItCame(t *testing.T) {
	for body, want := range map[string]string{
		"record.a":            "forwarded",
		"Object.keys(record)": "forwarded",
		"record.o.x":          "forwarded",
		"record.o.x = 2":      `{"a":1.1,"o":{"x":2}}`,
		"record.b = 2":        `{"a":1.1,"o":{"x":1},"b":2}`,
		"delete record.o":     `{"a":1.1}`,
	} {
		r := start(t, handler(body+"; ctx.emit(record)"), roomy, nil)
		for range 20 { // By then it gets whole records, if it needs them.
			must.Equal(t, r.send(`{"a": 1.10, "o": {"x": 1}}`), want)
		}
	}
}

func TestAPayloadThatIsNoObjectIsTheFieldValue(t *testing.T) {
	for _, body := range []string{"ctx.emit({ value: record.value })", "ctx.emit({ ...record })"} {
		must.Equal(t, start(t, handler(body), roomy, nil).send(`21.5`, `[1]`, `"on"`, `{"a": bad`, ``, `"NaN"`),
			strings.Join([]string{
				`{"value":21.5}`, `{"value":[1]}`, `{"value":"on"}`, `{"value":"{\"a\": bad"}`, `{}`, `{"value":null}`,
			}, "\n"))
	}
}

// BenchmarkScripts times a batch of 1,000 records of 56 fields, from 100 keys.
func BenchmarkScripts(b *testing.B) {
	payload := `{"machine":"m1","ts":"2025-01-01T00:00:00Z","temp":71.5`
	for i := range 53 {
		payload += fmt.Sprintf(`,"bm%02d":%d`, i, i%2)
	}
	given := map[string]any{"fields": strings.Fields("bm05 bm06 bm07 bm08 bm09 bm10")}
	for name, text := range map[string]string{
		"nothing": handler(""),
		"changes": string(must.Read(b, "../../../../sdk/js/examples/changes.js")),
		"overheat": handler(
			"const hot = record.temp > 80; if (hot && !ctx.state.hot) ctx.emit(1); ctx.state.hot = hot"),
		"emit":    handler("ctx.emit({ machine: ctx.key, f: record.temp * 1.8 + 32, on: record.bm05 === 1 })"),
		"forward": handler("if (record.temp > 0) ctx.emit(record)"),
		"extend":  handler("record.f = record.temp * 1.8 + 32; ctx.emit(record)"),
		"spread":  handler("ctx.emit({ ...record, f: 1 })"),
		"timer":   handler("ctx.setTimer('quiet', ctx.time + 5000)") + "export function timer() {}",
	} {
		b.Run(name, func(b *testing.B) {
			r, call := start(b, text, roomy, given), new(abi.Call)
			for i := range 1000 {
				if i < 100 {
					call.Keys = append(call.Keys, abi.Key{Key: fmt.Append(nil, "m", i), Values: make([][]byte, 2)})
				}
				call.Records = append(call.Records,
					abi.Record{
						Record:   &record.Record{Payload: []byte(payload + "}"), Time: int64(i) * 1e6},
						KeyIndex: uint32(i % 100),
					})
			}
			var effects abi.Effects
			for b.Loop() {
				must.OK(b, r.instance.Process(call, &effects))
				for _, set := range effects.Values {
					call.Keys[set.Key].Values[set.Index] = set.Value
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(call.Records)), "ns/record")
		})
	}
}
