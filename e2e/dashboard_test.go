package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

const (
	dashboardToken = "the-dashboard-token"
	// markup is a key and a value of the records below. As HTML, it would change the title.
	markup = `<img src=x onerror=document.title=1><script>document.title=1</script>`
	// bigInteger is 2^53 + 1, which a float rounds.
	bigInteger = "9007199254740993"
)

// markupPipeline has an actor that fails on every record, and an output with nowhere to deliver.
const markupPipeline = `
[input.notes]
generate = { interval = "100ms", mapping = 'root = {"note": "` + markup + `", "serial": ` + bigInteger + `}' }
key = "note"

[actor.serials]
from = ["notes"]
use = "detect"
params = { fields = ["serial"] }

[actor.numbers]
from = ["notes"]
use = "xy"
params = { series = [{ y = "note" }] }

[output.cloud]
from = ["notes", "serials", "numbers"]
mqtt = { urls = ["tcp://${NO_BROKER}"], topic = "notes" }
`

// dashboardPipeline asks the API itself, to confirm what the page has done.
func dashboardPipeline(t *testing.T, addr string) (p client.Pipeline) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet,
		"http://"+addr+"/v1/pipelines/press-line", nil)
	must.OK(t, err)
	request.Header.Set("Authorization", "Bearer "+dashboardToken)
	response, err := http.DefaultClient.Do(request)
	must.OK(t, err)
	defer response.Body.Close()
	must.OK(t, json.NewDecoder(response.Body).Decode(&p))
	return p
}

func TestDashboard(t *testing.T) {
	b, s := newBrowser(t), newSite(t)
	addr, err := rig.FreeAddr()
	s.must(err)
	broker := rig.StartProxy(t, addr)
	broker.Refuse()
	s.setenv("NO_BROKER", broker.Addr)
	s.setenv("BRUME_TOKEN", dashboardToken)
	s.shipped("dashboard.toml")
	s.write("markup.toml", markupPipeline)
	start := func() *process {
		p := s.start("run", "--listen", addr, "dashboard.toml", "markup.toml")
		p.until("the page", func() bool {
			response, err := http.Get("http://" + addr + "/")
			return err == nil && response.Body.Close() == nil
		})
		return p
	}
	host := start()

	b.emulate(1280, 1600)
	b.do(chromedp.Navigate("http://" + addr + "/#press-line"))
	b.enter("#token", dashboardToken)
	b.sees("#figures div", `^Read[1-9][\d,]*/s`)
	b.sees(".rate", `^[1-9][\d,]*/s`)
	b.sees(`.node[title="edges"]`, `detect × 2[\d.]+ [nµm]?s each`)
	b.sees("#stretches tr", `^Instance[\d.]+ [nµm]?s`)
	b.sees(".chart", `^Mean power.*\d\d:\d\d.*m1[\d,.]+m2[\d,.]+m3[\d,.]+$`)
	b.until(`document.querySelector(".chart .line").getBBox().width > 100`)

	b.click(`.node[title="edges"]`)
	b.enter("#parallelism", "3")
	b.sees("#rescaled", "^Now 3 instances")
	parallelism := map[string]int{}
	for _, operator := range dashboardPipeline(t, addr).Operators {
		parallelism[operator.Name] = operator.Parallelism
	}
	if parallelism["edges"] != 3 || parallelism["power"] != 1 {
		t.Errorf("the API says that parallelism is %v, want 3 for edges alone", parallelism)
	}
	b.enter("#key", "m2")
	b.sees("#key-values", `^lastbm05[01]bm08[01]$`)
	b.click("#key-found summary")
	b.sees("#key-state", `"key": "m2",[^]*"values"`)
	b.sees("#well", "^Nothing is wrong")

	for _, state := range []string{"paused", "running"} {
		b.click("#pause")
		b.sees("#state", state)
		b.sees(`#pause[aria-disabled="false"]`, "")
		b.sees("#plots-note", map[string]string{"paused": "^paused$", "running": "^live"}[state])
		if got := dashboardPipeline(t, addr).State; got != state {
			t.Errorf("the API says that the pipeline is %s, want %s", got, state)
		}
	}
	b.fitsAPhone()

	b.click(`nav a[href="#markup"]`)
	b.sees(`.node.bottleneck[title="cloud"]`, `\d+ waitingofflinebottleneck`)
	b.sees("#letters code, #failures code", regexp.QuoteMeta(markup))
	b.click(`.node[title="serials"]`)
	b.enter("#key", markup)
	b.sees("#key-state", regexp.QuoteMeta(markup)+"[^]*"+bigInteger)
	b.sees("#key-values", "^lastserial"+bigInteger+"$")
	b.sees("#keys button", "^"+regexp.QuoteMeta(markup)+"$")
	b.click(`.node[title="notes"]`)
	b.click("#tap-toggle")
	b.sees("#samples code", regexp.QuoteMeta(fmt.Sprintf(`{"note": "%s", "serial": %s}`, markup, bigInteger)))
	b.until(`!document.querySelector("main img, main script") && document.title.endsWith(") markup · Brume")`)
	b.fitsAPhone()
	b.checksTheModules()

	b.until(fmt.Sprintf(`localStorage.length === 0 && !document.cookie &&
		![location.href, ...performance.getEntries().map(e => e.name)].some(url => url.includes(%q))`, dashboardToken))
	if said := b.console.String(); said != "" {
		t.Errorf("the console says:\n%s", said)
	}

	// A hidden page asks for nothing: in three turns of the poll, no request starts.
	b.run(`Object.defineProperty(document, "hidden", {value: true, configurable: true});
		document.dispatchEvent(new Event("visibilitychange"));
		window.hiddenAt = performance.now();
		performance.clearResourceTimings()`)
	b.until(`performance.now() > hiddenAt + 3000`)
	const asked = `performance.getEntriesByType("resource").some(e => e.startTime > hiddenAt)`
	b.until("!" + asked)
	b.run(`delete document.hidden; document.dispatchEvent(new Event("visibilitychange"))`)
	b.until(asked)

	host.Kill()
	b.sees("#notice", "did not answer")
	b.click("#pause")
	b.sees("#control-note", "did not answer")
	b.run(`document.querySelector("#samples").replaceChildren()`)
	host = start()
	b.lacks("#notice, #control-note")
	b.sees("#samples code", bigInteger)

	b.do(chromedp.Reload())
	b.sees("#name", "markup")
	host.Kill()
	s.setenv("BRUME_TOKEN", "another-"+dashboardToken)
	start()
	b.sees("#gate-problem", "does not accept")
	b.until(`sessionStorage.length === 0 && !document.querySelector("main").checkVisibility()`)
}

// fitsAPhone checks that in a narrow window the graph turns, and the page does not scroll sideways.
func (b *browser) fitsAPhone() {
	b.t.Helper()
	b.emulate(360, 740, stillness)
	b.until(`innerWidth === 360 && [...document.querySelectorAll("html, .card, .log, ` +
		`#graph-frame")].every(e => e.scrollWidth <= e.clientWidth)`)
	b.until(`document.getAnimations().length === 0`)
	b.emulate(1280, 1600)
	b.until(`document.querySelector("#graph").offsetWidth > 600`)
}

// checksTheModules tries the page's arithmetic on what the pipelines above do not produce.
func (b *browser) checksTheModules() {
	b.t.Helper()
	const imports = `(async () => {
		const [axis, format, json] = await Promise.all(
			["axis", "format", "json"].map(name => import("./assets/" + name + ".js")));
		const labels = ({ticks}) => ticks.map(tick => tick.label).join(" ");
		const local = (day, hour, minute) => +new Date(2024, 4, day, hour, minute);
		const record = line => json.highlight(json.member(json.tokenize(line), "record"), false).textContent;
		return %s;
	})()`
	for expression, want := range map[string]string{
		`labels(axis.numberAxis(-0.25, 0.3, 4))`:                      "-0.4 -0.2 0 0.2 0.4",
		`labels(axis.numberAxis(0, 0, 4))`:                            "-1 -0.5 0 0.5 1",
		`labels(axis.numberAxis(1000000.1, 1000000.4, 2))`:            "1,000,000 1,000,000.2 1,000,000.4",
		`labels(axis.timeAxis(local(1, 7, 50), local(1, 8, 35), 4))`:  "08:00 08:15 08:30",
		`labels(axis.timeAxis(local(1, 7, 0), local(4, 8, 0), 4))`:    "2024-05-02 2024-05-03 2024-05-04",
		`[0, 999, 999999, 9e10].map(format.duration).join()`:          "0 ns,999 ns,1 ms,1.5 min",
		`record('{"key":"record","record":{"record":[],"n":1e400}}')`: `{"record": [], "n": 1e400}`,
		`record(JSON.stringify({record: 'a",}\\u003c', dropped: 1}))`: `"a\",}\\u003c"`,
	} {
		got, err := chromedp.Run(b.ctx,
			chromedp.Evaluate[string](fmt.Sprintf(imports, expression), chromedp.EvalAwaitPromise))
		if err != nil || got != want {
			b.t.Errorf("%s = %s (%v), want %s", expression, got, err, want)
		}
	}
}
