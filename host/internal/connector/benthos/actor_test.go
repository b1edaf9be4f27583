package benthos

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/internal/must"
)

func (f *fixture) instance() abi.Instance {
	f.t.Helper()
	actor, problems := f.Actor(f.pipeline.Actors[0])
	f.must(problems.Err())
	in, err := actor.NewInstance()
	f.must(err)
	f.t.Cleanup(in.Close)
	return in
}

func withMapping(t testing.TB, text string) *fixture {
	return setUp(t, "[actor.a]\ntimeout = '1m'\nmapping = '''\n"+text+"'''")
}

func callOf(payloads ...string) *abi.Call {
	call := new(abi.Call)
	for _, payload := range payloads {
		call.Records = append(call.Records, abi.Record{
			Record: &record.Record{Payload: []byte(payload), Key: []byte("m1"), Time: 1_700_000_000_500_000_000},
		})
	}
	return call
}

// transcript writes each emit after the place of its cause.
func (f *fixture) transcript(in abi.Instance, call *abi.Call) string {
	f.t.Helper()
	var effects abi.Effects
	f.must(in.Process(call, &effects))
	var lines []string
	for _, e := range effects.Emits {
		line := string(e.Payload)
		if e.Rejection != "" {
			line = "rejected"
		} else if e.Forward {
			line = "forward"
		}
		if e.ReplaceMeta {
			line += " replace"
		}
		for _, h := range e.Meta {
			line += fmt.Sprintf(" %s=%q", h.Name, h.Value)
			if h.Local {
				line += "(local)"
			}
		}
		lines = append(lines, fmt.Sprint(e.Cause.Record, " ", line))
	}
	return strings.Join(lines, "; ")
}

func TestMapping(t *testing.T) {
	for _, c := range []struct {
		name, mapping string
		payloads      []string
		want          string
	}{
		{"drop and forward", `root = if this.n > 1 { deleted() }`, []string{`{"z":0, "n":1}`, `{"n":2}`}, `0 forward`},
		{"errors", `root.n = this.n + 1`, []string{`{"n":1}`, `{"n":"x"}`, `{`, `{"n":2}`},
			`0 {"n":2}; 1 rejected; 2 rejected; 3 {"n":3}`},
		{"D3", "root = this\nroot.next = this.id + 2", []string{
			`{"id":9007199254740993,"huge":123456789012345678901234567890}`,
		},
			`0 {"huge":123456789012345678901234567890,"id":9007199254740993,"next":9007199254740995}`},
		{"D4", `root = {"log": this.x.log(), "list": [this.x.log()]}`, []string{`{"x":-1}`, `{"x":0}`, `{"x":1}`},
			`0 {"list":[null],"log":null}; 1 {"list":[null],"log":null}; 2 {"list":[0],"log":0}`},
		{"key and time", `root = [@brume_key, @brume_time, @brume_time.ts_unix_milli()]`, []string{`{}`},
			`0 ["m1","2023-11-14T22:13:20.5Z",1700000000500]`},
		{"raw", `root = content().uppercase()`, []string{`abc`, `{"a": 1}`}, `0 ABC; 1 {"A": 1}`},
		{"bare value", `root.v = this * 2`, []string{`21`}, `0 {"v":42}`},
		{"batch size is hidden", `root = [batch_size(), batch_index()]`, []string{`1`, `2`}, `0 [1,0]; 1 [1,0]`},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := withMapping(t, c.mapping)
			must.Equal(t, f.transcript(f.instance(), callOf(c.payloads...)), c.want)
		})
	}
}

func TestMappingKeepsATombstoneApartFromEmpty(t *testing.T) {
	call := callOf("")
	call.Records[0].Payload = nil
	f := withMapping(t, `meta seen = "yes"`)
	must.Equal(t, f.transcript(f.instance(), call), `0 forward seen="yes"`)

	f = withMapping(t, `root = ""`)
	var effects abi.Effects
	f.must(f.instance().Process(call, &effects))
	must.Equal(t, !effects.Emits[0].Forward && effects.Emits[0].Payload != nil, true)
}

func TestMetadata(t *testing.T) {
	call := callOf(`{}`)
	call.Records[0].Meta = record.Meta{
		{Name: "mqtt_topic", Value: []byte("a/b"), Local: true},
		{Name: "h", Value: []byte("1")}, {Name: "h", Value: []byte("2")}, {Name: "null"},
	}
	for mapping, want := range map[string]string{
		`root = [@mqtt_topic, @h, @null]`: `0 ["a/b","1",null]`,
		`meta n = 5`:                      `0 forward n="5"`,
		`meta h = "3"`:                    `0 forward replace mqtt_topic="a/b"(local) null="" h="3"`,
		`meta "null" = deleted()`:         `0 forward replace mqtt_topic="a/b"(local) h="1" h="2"`,
		`meta mqtt_topic = "c"`:           `0 forward replace h="1" h="2" null="" mqtt_topic="c"`,
		`meta = deleted()`:                `0 forward replace`,
	} {
		f := withMapping(t, mapping)
		must.Equal(t, f.transcript(f.instance(), call), want)
	}
}

func TestMappingImportsFromThePipelinesFolder(t *testing.T) {
	f := withMapping(t, `from "m.blobl"`)
	f.must(os.WriteFile(filepath.Join(f.dir, "m.blobl"), []byte(`root = this.hidden + file("n.txt").number()`), 0o600))
	f.must(os.WriteFile(filepath.Join(f.dir, "n.txt"), []byte(`2`), 0o600))
	must.Equal(t, f.transcript(f.instance(), callOf(`{"hidden":1}`)), `0 3`)
}

// The mapping processor lets Benthos decode the whole document, so it shows what skipping members must not change.
func TestSkippingMembersChangesNothing(t *testing.T) {
	payloads := []string{
		`{"a":1,"b":{"c":[1,"x",{"d":null}],"e f":true},"unseen":"\u00e9<\n","a":2.50,"7":1e3}`,
		`{"\u0061":3,"b":[]}`, `{}`, `[1]`, `null`, `{"a":1} x`,
	}
	for text, skips := range map[string]bool{
		`root.x = this.a`: true, `root.x = a`: true, `root = this.b."e f"`: true, `root = this.b.c.index(2)`: true,
		`root = this.7`: true, `root = this.b.keys()`: true, `root = if a > 2 { deleted() }`: true, `meta a = a`: true,
		`root = match this.a { 3 => "three", _ => "other" }`: true, `root = b.(c | a)`: true,
		`root = this`: false, `root = this.keys()`: false, `root = this.get("un" + "seen")`: false,
		`root = this."unseen"`: false,
		`root = this.(a | b)`:  false, `root = json()`: false,
		`root = json("un" + "seen")`: false, `root = x -> x`: false,
		`root = content().length()`: false, `root = match { {} => "empty", _ => "full" }`: false,
		`root = {"a": 1}.bloblang("root = a")`: false, "map m { root = this }\nroot = this.apply(\"m\")": false,
	} {
		fast := withMapping(t, text)
		whole := setUp(t, "[actor.a]\ntimeout = '1m'\nprocessors = [{ mapping = '''\n"+text+"''' }]")
		in := fast.instance()
		if m := in.(*instance).step.(*mapping); skips != (m.members != nil && !m.raw) {
			t.Errorf("%s: skipping members is not %v", text, skips)
		}
		if got, want := fast.transcript(in, callOf(payloads...)), whole.transcript(whole.instance(),
			callOf(payloads...)); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestProcessors(t *testing.T) {
	f := setUp(t, `[actor.a]
timeout = "1m"
processors = [
  { unarchive.format = "json_array" },
  { mapping = 'root = if this == 0 { deleted() } else { this * 10 }' },
  { archive.format = "json_array" },
  { split = {} },
]`)
	must.Equal(t, f.transcript(f.instance(), callOf(`[1,0,2]`, `[0]`, `[3]`, `nonsense`)),
		`0 [10,20]; 2 [30]; 3 rejected`)

	f = setUp(t, `[actor.a]
timeout = "1m"
processors = [{ unarchive.format = "json_array" }, { mutation = 'root.n = this.n * 10' }]`)
	must.Equal(t, f.transcript(f.instance(), callOf(`[{"n":1},{"n":2}]`, `[{"n":3},{"n":"x"}]`)),
		`0 {"n":10}; 0 {"n":20}; 1 rejected`)
}

func TestProcessorsTimeOut(t *testing.T) {
	for _, processor := range []string{
		`{ sleep.duration = "1h" }`, `{ while = { check = "true", processors = [{ noop = {} }] } }`,
	} {
		f := setUp(t, "[actor.a]\ntimeout = '20ms'\nprocessors = "+processor)
		err := f.instance().Process(callOf(`1`, `2`), new(abi.Effects))
		if trap, ok := errors.AsType[*abi.Trap](err); !ok || trap.Suspect != 0 || !errors.Is(err, abi.ErrTimeout) {
			t.Errorf("%s: got %v", processor, err)
		}
	}
}

func TestAPanicInBloblangIsATrap(t *testing.T) {
	f := withMapping(t, `root = range(0, this.n).length()`)
	err := f.instance().Process(callOf(`{"n":1}`, `{"n":9000000000000000000}`), new(abi.Effects))
	if trap, ok := errors.AsType[*abi.Trap](err); !ok || trap.Suspect != 1 {
		t.Errorf("got %v", err)
	}
}

// wideRecord is a synthetic reading with 56 fields.
func wideRecord() string {
	text := `{"machine":"m17","ts":1700000000123`
	for i := range 54 {
		text += fmt.Sprintf(`,"bm%02d":%d`, i, i%7)
	}
	return text + "}"
}

func BenchmarkMapping(b *testing.B) {
	const pick = `root = {"m": this.machine, "sum": this.bm05 + this.bm08}`
	for _, c := range [][2]string{
		{"pick", "mapping = '" + pick + "'"},
		{"filter", "mapping = 'root = if this.bm05 > 9 { deleted() }'"},
		{"whole", `mapping = "root = this\nroot.sum = this.bm05 + this.bm08"`},
		{"pick as a processor", "processors = [{ mapping = '" + pick + "' }]"},
	} {
		b.Run(c[0], func(b *testing.B) {
			f := setUp(b, "[actor.a]\n"+c[1])
			in, call, effects := f.instance(), callOf(wideRecord()), new(abi.Effects)
			b.ReportAllocs()
			for b.Loop() {
				f.must(in.Process(call, effects))
			}
		})
	}
}

func TestAMappingTakesADottedNameForAPath(t *testing.T) {
	const reading = `{"Motor.Speed":7}`
	f := withMapping(t, "root.s = this.Motor.Speed")
	f.transcript(f.instance(), callOf(reading, reading))
	must.Equal(t, strings.Count(f.log.String(), `write this.\"Motor.Speed\"`), 1)

	f = withMapping(t, `root.s = this."Motor.Speed"`)
	must.Equal(t, strings.Contains(f.transcript(f.instance(), callOf(reading)), `{"s":7}`), true)
	must.Equal(t, f.log.String(), "")
}
