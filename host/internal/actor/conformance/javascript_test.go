package conformance

import (
	"math/rand/v2"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/actor/linked"
	"github.com/brume-edge/brume/host/internal/actor/sandbox"
	js "github.com/brume-edge/brume/host/internal/actor/script"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/plugins/detect"
	inGo "github.com/brume-edge/brume/sdk/conformance/go"
)

const conformanceJS = "conformance/js/conformance.js"

// notInJavaScript matches the ops for what a script lacks: typed reads, collections, zones and raw bytes.
var notInJavaScript = regexp.MustCompile(`"op":"(read|kinds|zone|payload|meta|put|delete|from|before|number|drain)"`)

func (r reading) notInJavaScript() bool { return notInJavaScript.MatchString(r.payload) }

// placeless takes the place out of a script's rejections, as other SDKs give none.
type placeless struct{ abi.Actor }

type placelessInstance struct{ abi.Instance }

var place = regexp.MustCompile(`^\w+\.js:\d+: `)

func (a placeless) NewInstance() (abi.Instance, error) {
	in, err := a.Actor.NewInstance()
	return placelessInstance{in}, err
}

func (in placelessInstance) Process(call *abi.Call, effects *abi.Effects) error {
	err := in.Instance.Process(call, effects)
	for i := range effects.Emits {
		effects.Emits[i].Rejection = place.ReplaceAllString(effects.Emits[i].Rejection, "")
	}
	return err
}

func startJavaScript(t testing.TB, file string, given params) *model {
	return startWith(t, func(cfg abi.Config) (abi.Actor, error) {
		actor, err := js.Load(box, js.File{Name: path.Base(file), Text: must.Read(t, sdk+file)},
			sandbox.Limits{Memory: 4 << 20, Timeout: time.Minute}, cfg)
		return placeless{actor}, err
	}, given)
}

func TestJavaScript(t *testing.T) {
	// This keeps the interpreter compiled from one case to the next.
	startJavaScript(t, conformanceJS, nil)
	played := 0
	for _, s := range slices.Concat(scripts, timerScripts) {
		if !slices.ContainsFunc(s.readings, reading.notInJavaScript) {
			played++
			t.Run(s.name, func(t *testing.T) {
				s.play(func() *model { return startJavaScript(t, conformanceJS, nil) })
			})
		}
	}
	if played < 15 {
		t.Errorf("only %d cases apply", played)
	}
	t.Run("wall clock", func(t *testing.T) { playWallClockTimers(startJavaScript(t, conformanceJS, nil)) })
	t.Run("ending", func(t *testing.T) { playEnding(startJavaScript(t, conformanceJS, nil)) })
	t.Run("random", randomJavaScript)
	t.Run("flat memory", flatJavaScript)
	t.Run("examples", javaScriptExamples)
}

// randomJavaScript is TestRandomScripts, with changes of instance too.
func randomJavaScript(t *testing.T) {
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		readings := slices.DeleteFunc(randomReadings(random, 600), reading.notInJavaScript)
		want, got := start(t, linked.Guest(inGo.New), enough), startJavaScript(t, conformanceJS, nil)
		want.send(readings...)
		for rest := readings; len(rest) > 0; {
			n := min(len(rest), 1+random.IntN(40))
			got.send(rest[:n]...)
			if rest = rest[n:]; random.IntN(5) == 0 {
				got.replace()
			}
		}
		for _, m := range []*model{want, got} {
			ending := m.call()
			ending.Ending = true
			m.run(ending)
			slices.SortStableFunc(m.lines, func(a, b string) int { return strings.Compare(a[:1], b[:1]) })
		}
		got.expect(want.lines...)
	}
}

// flatJavaScript moves far more than the memory limit through every way into and out of the interpreter.
func flatJavaScript(t *testing.T) {
	m, text := startJavaScript(t, conformanceJS, nil), long[:900]
	nested := arg(`{"a":["` + text + `",123456789012345678901],"` + text + `":1}`)
	call := m.call(
		do("swap", name(text), nested), do("route", name(text), nested), do("about"), event(1, plain).at(1),
		do("fail", name(text), nested), do("member", name("a"), nested).of(text),
	)
	var effects abi.Effects
	for range 5000 {
		if err := m.instance.Process(call, &effects); err != nil || len(effects.Emits) != 7 {
			t.Fatalf("%d emits, %v", len(effects.Emits), err)
		}
	}
}

func javaScriptExamples(t *testing.T) {
	m := startJavaScript(t, "js/examples/overheat.js", params{"limit": "90"})
	for _, temp := range []string{"90", "90.5", "99", `"warm"`, "95", "20", "91"} {
		m.send(reading{key: "press", payload: `{"temp":` + temp + "}"})
	}
	m.expect(`press {"machine":"press","temp":90.5}`, `press rejected: temp is not a number`,
		`press {"machine":"press","temp":91}`)
	must.Contain(t, string(must.Read(t, sdk+"../docs/scripts.md")),
		"ctx.emit({ machine: ctx.key, temp: record.temp });")

	values := []string{"1", "1.0", "2", "0.5", "true", "false", "null", `"on"`, `""`, "9007199254740993"}
	given := params{"fields": []string{"a", "b", "c"}}
	want, got := start(t, linked.Guest(detect.New), given), startJavaScript(t, "js/examples/changes.js", given)
	random := rand.New(rand.NewPCG(1, 0))
	for range 50 {
		readings := randomFields(random, values, func() int64 { return random.Int64N(1e12) * 1e6 })
		want.send(readings...)
		got.send(readings...)
	}
	got.expect(want.lines...)
}
