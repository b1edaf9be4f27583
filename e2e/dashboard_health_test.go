package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// watch runs pipelines, given by name, on one host, and opens its dashboard at the first.
func (s *site) watch(first string, pipelines map[string]string) (*browser, *process) {
	s.t.Helper()
	s.setenv("BRUME_TOKEN", dashboardToken)
	var files []string
	for name, text := range pipelines {
		s.write(name+".toml", text)
		files = append(files, name+".toml")
	}
	b := newBrowser(s.t)
	host, url := s.serve(files...)
	b.open(url+"/#"+first, dashboardToken)
	return b, host
}

// shows checks the colour of a pipeline's tab, and goes there.
func (b *browser) shows(pipeline, tone string) {
	b.t.Helper()
	b.click(fmt.Sprintf(`nav a[href="#%s"][data-tone=%q]`, pipeline, tone))
	b.sees("#name", "^"+pipeline+"$")
}

func (b *browser) seesNode(name, tone, pattern string) {
	b.t.Helper()
	b.sees(fmt.Sprintf(`.node[title=%q][data-tone=%q]`, name, tone), pattern)
}

// between is a pipeline of an input and an output with some options.
func between(input, output string) string {
	return fmt.Sprintf("[input.in]\n%s\n[output.out]\nfrom = ['in']\n%s\n", input, output)
}

func following(file string) string {
	return fmt.Sprintf("file = { paths = [%q], follow = true }", file)
}

func TestDashboardSaysWhatIsWrongAndWhere(t *testing.T) {
	t.Parallel()
	s, broker := newSite(t), rig.StartMosquitto(t, rig.MosquittoOptions{})
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "no such sensor", http.StatusBadRequest)
	}))
	t.Cleanup(refusing.Close)
	away := rig.StartProxy(t, broker.Addr)
	away.Refuse()
	gone := httptest.NewServer(nil)
	t.Cleanup(gone.Close)

	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	for n := range 5000 {
		fmt.Fprintf(zipper, `{"n":%d}`+"\n", n)
	}
	must.OK(t, zipper.Close())
	s.write("whole.jsonl.gz", packed.String())
	s.write("cut.jsonl.gz", packed.String()[:packed.Len()/2])
	s.write("garbled.jsonl", "{}\n"+strings.Repeat(markup+"\n", 7))
	s.write("three.jsonl", strings.Repeat("{}\n", 3))
	s.write("none.jsonl", "")
	s.write("late.jsonl", `{"t":1700000000}`+"\n"+`{"t":1700000600}`+"\n"+`{"t":1700000001}`+"\n")
	const drop = "drop = {}"
	mqtt := func(addr, option string) string {
		return fmt.Sprintf("mqtt = { urls = ['tcp://%s'], %s }", addr, option)
	}
	b, _ := s.watch("sensor", map[string]string{
		"whole":   between("file = { paths = ['whole.jsonl.gz'] }", drop),
		"cut":     between("file = { paths = ['cut.jsonl.gz'] }", drop),
		"sensors": between(following("garbled.jsonl"), drop),
		"refused": between(following("three.jsonl"), fmt.Sprintf("http = { url = %q }", refusing.URL)),
		"offline": between(mqtt(away.Addr, "topics = ['t']"), drop),
		"idle":    between(following("none.jsonl"), mqtt(broker.Addr, "topic = 't'")),
		"unused":  between(following("none.jsonl"), fmt.Sprintf("http = { url = %q }", gone.URL)),
		"lossy": between("file = { paths = ['whole.jsonl.gz'] }",
			mqtt(away.Addr, "topic = 't'")+"\nmax_backlog = '64KiB'\nwhen_full = 'drop_oldest'"),
		"late": "[input.in]\ntime = 't'\nmax_delay = '0s'\n" + following("late.jsonl") + `
			[actor.counts]
			from = ["in"]
			use = "window"
			params = { size = "1m", aggregates = { n = "count()" } }
			[output.out]
			from = ["counts"]
			drop = {}`,
	})

	b.sees("#absent", "^There is no pipeline “sensor”")
	b.lacks("#pause, #name")

	b.shows("whole", "idle")
	b.sees("#state", "^finished$")
	b.seesNode("in", "idle", "finished$")
	b.seesNode("out", "idle", "finished$")

	b.shows("cut", "bad")
	b.sees("#state", "^failed$")
	b.sees("#problems li", `^in failed: .*cut\.jsonl\.gz`)
	b.seesNode("in", "bad", "failed$")
	b.seesNode("out", "idle", "(stopped|waiting)$")
	b.sees("#figures div", "^Delivered0/s")
	b.picture("failed")

	url := must.Get(chromedp.Run(b.ctx, chromedp.Evaluate[string]("location.origin")))(t)
	s.ctlShows(`cut: failed(?s:.*)error: in failed: .*cut short`, "--url", url, "status", "cut")

	b.shows("sensors", "bad")
	b.seesNode("in", "bad", "7 rejected$")
	b.sees("#problems li", "^in rejected 7 of its last 8 records")

	b.shows("refused", "bad")
	b.seesNode("out", "bad", "3 rejected$")
	b.sees("#figures div", "^Rejected or late33 stored$")
	b.sees("#letters li", "no such sensor")

	b.shows("late", "warn")
	b.seesNode("counts", "warn", "1 late$")
	b.sees("#figures div", "^Rejected or late11 late")

	b.shows("lossy", "bad")
	b.sees(`#figures div[data-tone="bad"]`, `^Lost[1-9][\d,]+gone for good$`)
	b.sees("#problems li", `^out has lost [1-9][\d,]+ records`)
	b.picture("lossy")

	b.shows("offline", "bad")
	b.seesNode("in", "bad", "offline$")
	away.Resume()

	b.shows("idle", "good")
	b.seesNode("out", "good", "connected$")
	broker.Kill()
	b.seesNode("out", "bad", "offline$")
	b.shows("idle", "bad")
	must.OK(t, broker.Start())
	b.shows("offline", "good")
	b.shows("idle", "good")

	b.shows("unused", "good")
	gone.Close()
	b.click("#reload")
	b.sees("#problems li", "^out .*cannot reach")
	b.until(`!document.querySelector("main img, main script")`)
}

// overloaded gets records faster than its first actor can take them. One key of eight has most of them,
// and all that take long.
const overloaded = `
[input.in]
generate = { interval = "", mapping = '''
  let n = counter()
  root = {"k": if $n % 4 == 1 { $n % 7 } else { 7 }, "takes": if $n % 128 == 0 { "40ms" } else { "0s" }}''' }
key = "k"

[actor.vibration_of_the_left_bearing]
from = ["in"]
processors = [{ sleep = { duration = "${! this.takes }" } }]

[actor.vibration_of_the_right_bearing]
from = ["in"]
use = "detect"
params = { fields = ["k"] }
parallelism = "auto"

[actor.vibration_of_the_main_shaft]
from = ["in"]
use = "detect"
params = { fields = ["k"] }

[output.out]
from = ["vibration_of_the_left_bearing", "vibration_of_the_right_bearing", "vibration_of_the_main_shaft"]
drop = {}
`

func TestDashboardSteersAnOverloadedPipeline(t *testing.T) {
	t.Parallel()
	const slow, auto = `.node[title$="left_bearing"]`, `.node[title$="right_bearing"]`
	b, _ := newSite(t).watch("busy", map[string]string{"busy": overloaded, "calm": restless})
	b.sees(slow+".bottleneck", `(\d{3} µs|ms) each`)
	b.sees(auto, `detect([\d.]+ ns|\d\d?(\.\d+)? µs) each`)

	b.click(slow)
	b.enter("#parallelism", "8")
	b.sees("#rescaled", "^Now 8 instances")
	// Most of the instances are idle, and the mark stays.
	b.run(`window.marks = new Set(); window.watching = setInterval(() =>
		marks.add(document.querySelector(".bottleneck")?.title), 50)`)
	b.sees("#facts div", `^Instances8 · [12]?\d% busy$`)
	b.sees("#problems li", "^vibration_of_the_left_bearing takes")
	b.until(`clearInterval(watching), [...marks].join() === "vibration_of_the_left_bearing"`)
	b.picture("overloaded")

	b.run(`window.labels = []; new MutationObserver(() => labels.push(document.querySelector("#pause").textContent))
		.observe(document.querySelector("#pause"), {childList: true})`)
	b.doubleClick("#pause")
	b.sees(`#pause[aria-disabled="false"]`, "^Resume$")
	b.until(`labels.join() === "Pausing…,Resume"`)
	b.lacks("#rescaled")

	b.click(auto)
	b.sees("#scaling", "Applying a number pins it")
	b.enter("#parallelism", "3")
	b.sees("#scaling", "^Pinned")
	b.click("#auto")
	b.sees("#facts div", "automatic")
	b.lacks("#auto")

	b.emulate(360, 740, stillness)
	b.until(`innerWidth === 360 && document.querySelector("#graph").offsetWidth < 360`)
	b.until(`[...document.querySelectorAll(".node strong")].every(e =>
		e.scrollWidth <= e.clientWidth && e.scrollHeight <= e.clientHeight + 1)`)
	b.run(`scrollTo(0, 0); document.querySelector('.node[title="in"]').click()`)
	b.until(`(({top, bottom}) => top >= 0 && bottom <= innerHeight)(
		document.querySelector("#node-name").getBoundingClientRect())`)
	b.picture("phone")

	// Here the first click has its answer before the second comes.
	b.emulate(1280, 1000, stillness)
	b.shows("calm", "good")
	b.doubleClick("#pause")
	b.sees(`#pause[aria-disabled="false"]`, "^Resume$")
	b.do(chromedp.Reload())
	b.sees("#state", "^paused$")
}

func TestDashboardShowsTagsAlarmsAndKeys(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	options := rig.ModbusOptions{Addr: must.Get(rig.FreeAddr())(t), Values: []rig.ModbusValue{{Value: "914"}}}
	plc := rig.StartModbus(t, options)
	b, _ := s.watch("oven", map[string]string{"oven": fmt.Sprintf(`
		[input.plc]
		key = "device"
		max_delay = "0s"
		modbus.url = "tcp://%s"
		modbus.every = "200ms"
		modbus.timeout = "30s"
		modbus.tags = [{ name = "temp", address = 0, scale = 0.1 }, { name = "door", address = 1 }]

		[input.machines]
		simulator = { machines = 120, interval = "1s", start = "now" }
		key = "machine"

		[actor.overheat]
		from = ["plc"]
		use = "alarm"
		params = { field = "temp", high = 80 }

		[actor.power]
		from = ["machines"]
		use = "window"
		params = { size = "24h", aggregates = { readings = "count()", mean_power = "mean(mf01)" } }

		[output.out]
		from = ["overheat", "power"]
		drop = {}`, options.Addr)})
	b.sees("#tag-rows tr", `^temp91\.4good\d\d:`)
	b.sees("#tag-rows tr:first-child", `^door–bad illegal data address`)
	b.sees("#alarm-rows tr", `^plc overheathigh91\.4\d\d:`)
	b.sees("#problems li", "^overheat has 1 active alarm$")

	b.click(`.node[title="power"]`)
	b.sees("#keys", "There are more")
	b.run(`document.querySelector("#key").focus()`)
	b.do(chromedp.KeyEvent("M11"))
	b.sees("#keys", "^m11m110m111m112m113m114m115m116m117m118m119$")
	b.click("#keys button:nth-child(3)")
	b.sees("#key-found", `^\s*m111 as of[^]*open_windows.*mean_power[\d.]+readings\d+`)
	b.picture("plant")
	b.emulate(360, 740, stillness)
	b.until(`innerWidth === 360 && document.documentElement.scrollWidth <= 360`)
	b.picture("plant-phone")

	plc.Kill()
	b.sees("#tag-rows tr", `^temp91\.4stale`)
	b.seesNode("plc", "bad", "offline$")
	options.Values[0].Value = "200"
	rig.StartModbus(t, options)
	b.sees("#tag-rows tr", `^temp20good`)
	b.lacks("#alarms")
}

func TestDashboardShowsTheHostsThatShareAPipeline(t *testing.T) {
	t.Parallel()
	f, b := newFleet(t, 2, rig.KafkaOptions{Own: true}), newBrowser(t)
	f.setenv("STANDBYS", "1")
	f.must(f.produce(fleetMachines))
	first, second := f.host("a"), f.host("b")
	b.open(first.url, fleetToken)
	second.runs(1)
	b.sees("#share", "^This host runs 1 of 2 partitions")
	b.sees("#host-rows tr", ` this host(01|10)$`)
	b.sees(fmt.Sprintf(`#host-rows a[href="%s/#%s"]`, second.url, f.name), "")
	b.sees("#well", "^Nothing is wrong")
	b.lacks("#rescale")
	b.until(`(n => n > 0 && n < 60)(document.querySelectorAll("#keys button").length)`)
	b.picture("kafka")

	// The first key that this host does not offer is the other's.
	elsewhere := must.Get(chromedp.Run(b.ctx, chromedp.Evaluate[string](`(offered =>
		Array.from({length: 60}, (_, n) => "m" + n).find(key => !offered.includes(key)))(
		[...document.querySelectorAll("#keys button")].map(e => e.textContent))`)))(t)
	b.enter("#key", elsewhere)
	b.sees(fmt.Sprintf(`#lookup-note a[href^=%q]`, second.url), "Open its dashboard")

	second.stop()
	b.sees("#share", "^This host runs 2 of 2 partitions")
	f.must(f.producer.ProduceSync(t.Context(), &kgo.Record{Topic: f.topic, Value: []byte("garbled")}).FirstErr())
	b.sees("#letter-list code", "^garbled$")
	b.click("#discard-all")
	b.click("#confirm-yes")
	b.sees("#letter-outcome", `^Discarded 1\.$`)
}
