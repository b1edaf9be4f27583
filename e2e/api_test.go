package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/internal/rig"
)

// serve runs brume with the API on a free port, and returns its URL.
func (s *site) serve(args ...string) (*process, string) {
	s.t.Helper()
	p := s.start(append([]string{"run", "--listen", "127.0.0.1:0"}, args...)...).says("listening on")
	return p, regexp.MustCompile(`listening on (https?://[\d.:]+)`).FindStringSubmatch(p.Stderr.String())[1]
}

// ctlShows runs brume ctl until its output matches a pattern.
func (s *site) ctlShows(pattern string, args ...string) string {
	s.t.Helper()
	var p *process
	if !rig.Until(func() bool {
		p = s.start(append([]string{"ctl"}, args...)...)
		status, err := p.Wait()
		return status == 0 && err == nil && regexp.MustCompile(pattern).MatchString(p.Stdout.String())
	}) {
		p.fatalf("printed\n%s\nwant %s", p.Stdout.String(), pattern)
	}
	return p.Stdout.String()
}

func (s *site) scrape(url string) string {
	s.t.Helper()
	answer, err := http.Get(url + "/metrics")
	s.must(err)
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	s.must(err)
	return string(text)
}

// tickingPipeline's key holds an escape sequence, and every other record is not JSON.
const tickingPipeline = `
[input.ticks]
generate.interval = "20ms"
generate.mapping = '''root = if counter() %% 2 == 0 { "\u001b[2J" } else { {"k": "a\u001b[2J"} }'''
key = "k"

[actor.guest]
from = ["ticks"]
%s

[output.away]
from = ["guest"]
drop = {}
`

func TestCtlSteersAHost(t *testing.T) {
	s := unrulySite(t)
	s.setenv("BRUME_TOKEN", "")
	s.write("p.toml", fmt.Sprintf(tickingPipeline, `wasm = "unruly.wasm"`))
	host, url := s.serve("p.toml")
	s.setenv("BRUME_URL", url)
	if token := strings.TrimSpace(s.read("state/api.token")); token == "" ||
		strings.Contains(host.says("state/api.token").Stderr.String(), token) {
		host.fatalf("the token %q is missing or in the log", token)
	}

	shown := s.ctlShows(`p: running(?s:.*)guest +module +[1-9]\d* +[1-9][\d.]*/s`, "status")
	shown += s.ctlShows(`p/guest .* 1 +\d+ ?B`, "operators")
	shown += s.ctlShows(`splitter +[1-9](?s:.*)whole +[1-9]`, "latency", "guest")
	shown += s.ctlShows(`ticks .*\\x1b\[2J`, "errors")
	shown += s.ctlShows(`"count": [1-9]`, "state", "p/guest", "a\x1b[2J")
	shown += s.ctlShows(`^(.*a\\x1b\[2J +\{"key":.*\n){2}$`, "tap", "guest", "--count", "2")
	shown += s.ctlShows(`^\{.*"record":\{"key":`, "tap", "away", "--count", "1", "--json")
	if strings.Contains(shown, "\x1b") {
		t.Error("a record has steered the terminal")
	}

	s.run(0, "ctl", "parallelism", "guest", "3").prints("3")
	s.ctlShows(`^\{"operator":"guest","parallelism":3\}`, "parallelism", "guest", "--json")
	s.run(2, "ctl", "parallelism", "guest", "999").says("from 1 to 128")
	s.run(2, "ctl", "latency", "gest").says(`did you mean "guest"`)
	s.run(2, "ctl", "stats").says(`did you mean`)
	s.run(2, "ctl", "status", "--token-file", "p.toml", "--url", "http://me:pw@127.0.0.1").says("no user")
	s.write("wrong.token", "wrong")
	s.run(2, "ctl", "status", "--token-file", "wrong.token").says("another token")

	// An empty custom section makes another module of the same code.
	s.write("next.wasm", s.read("unruly.wasm")+"\x00\x02\x01x")
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(s.read("next.wasm"))))
	s.run(2, "ctl", "swap", "guest", "p.toml").says("the module")
	s.run(0, "ctl", "swap", "guest", "next.wasm")
	s.ctlShows(digest[:8]+` \(swapped\)`, "operators", "p")

	s.run(0, "ctl", "pause").prints("p is paused")
	state := s.run(0, "ctl", "state", "guest", "a\x1b[2J", "--json").Stdout.String()
	s.run(0, "ctl", "savepoint", "-o", "p.savepoint")
	s.run(0, "state", "import", "--state", "copy", "p.toml", "p.savepoint")
	s.run(0, "state", "--state", "copy", "--json", "p.toml", "guest", "a\x1b[2J").prints(lines(state)...)
	s.run(0, "ctl", "resume", "p").prints("p is running")

	s.write("p.toml", "[input")
	s.run(2, "ctl", "reload").says("p.toml:1")
	s.write("p.toml", fmt.Sprintf(tickingPipeline, fmt.Sprintf("wasm = \"next.wasm\"\nsha256 = %q", digest)))
	s.run(0, "ctl", "reload").prints("p is running")
	s.run(2, "ctl", "swap", "guest", "unruly.wasm").says("sha256 pins")

	host.stop()
	s.run(1, "ctl", "status").says("cannot reach " + url)
}

func TestOneControllerSteersTwoHosts(t *testing.T) {
	s, certs := newSite(t), rig.TempCerts(t)
	s.write("p.toml", fmt.Sprintf(tickingPipeline, `mapping = "root = this"`))
	s.setenv("BRUME_TOKEN", "north-token")
	_, north := s.serve("--state", "north", "p.toml")
	s.setenv("BRUME_TOKEN", "south-token")
	_, south := s.serve("--state", "south", "--tls-cert", certs.ServerCertFile,
		"--tls-key", certs.ServerKeyFile, "p.toml")
	s.setenv("NORTH_TOKEN", "north-token")
	s.write("adapters.toml", fmt.Sprintf(`[operator]
north = { url = %q, name = "guest", token_env = "NORTH_TOKEN" }
south = { url = %q, name = "p/guest", token_env = "BRUME_TOKEN", ca = %q }`, north, south, certs.CAFile))

	s.run(0, "ctl", "--adapters", "adapters.toml", "operators").prints("north", "south")
	s.run(0, "ctl", "--adapters", "adapters.toml", "parallelism", "south", "2").prints("2")
	s.ctlShows(`^1\n`, "--adapters", "adapters.toml", "parallelism", "north")
	s.ctlShows(`^2\n`, "--url", south, "--ca", certs.CAFile, "parallelism", "guest")
	s.ctlShows(`"avg":[1-9]`, "--adapters", "adapters.toml", "latency", "north", "--json")
	s.run(2, "ctl", "--adapters", "adapters.toml", "pause").says("needs --url")
	s.run(1, "ctl", "--url", south, "status").says("certificate")

	s.run(1, "run", "--state", "third", "--listen", strings.TrimPrefix(north, "http://"), "p.toml").
		says("cannot listen on", "address already in use")
	s.run(2, "run", "--listen", "8080", "p.toml").says("write it as 127.0.0.1:8080")
}

func TestMetricsPassPromtoolAndLogsAreJSON(t *testing.T) {
	promtool, s := rig.Need(t, "promtool"), newSite(t)
	s.setenv("BRUME_TOKEN", "")
	for _, name := range []string{"a", "b"} {
		s.write(name+".toml", "state.store = \"memory\"\n"+fmt.Sprintf(tickingPipeline, `mapping = "root = this"`)+
			"[output.rejects]\nfrom = [\"ticks.errors\"]\ndrop = {}\n")
	}
	host, url := s.serve("--log-format", "json", "a.toml", "b.toml")
	s.ctlShows(`whole +[1-9]`, "--url", url, "latency", "b/guest")
	s.run(2, "ctl", "--url", url, "latency", "guest").says("a/guest, b/guest")
	s.run(2, "ctl", "--url", url, "pause").says("choose from a, b")
	s.run(2, "ctl", "--url", url, "mesh").says("in no mesh")
	s.run(0, "ctl", "--url", url, "savepoint", "a", "-o", "a.savepoint")
	if s.stdin = s.scrape(url); !strings.Contains(s.stdin, `brume_watermark_lag_seconds{pipeline="b",node="guest"}`) {
		t.Errorf("got\n%s", s.stdin)
	}
	s.launch(s.command(promtool, "check", "metrics")).exits(0)

	failed := s.run(2, "run", "--log-format", "json", "missing.toml").says("missing.toml")
	for _, line := range lines(host.stop().Stderr.String() + failed.Stderr.String()) {
		var entry struct{ Time, Level, Msg string }
		if err := json.Unmarshal([]byte(line), &entry); err != nil || entry.Time == "" ||
			entry.Level == "" || entry.Msg == "" {
			t.Errorf("%s: %v", line, err)
		}
	}
	if _, err := os.Stat(s.path("state/a")); !os.IsNotExist(err) {
		t.Errorf("state in memory has left a folder: %v", err)
	}
}

func TestKafkaLagAndTrouble(t *testing.T) {
	s, k := newSite(t), rig.StartKafka(t, rig.KafkaOptions{Durable: true})
	topic := k.Topic(t, 1)
	s.setenv("BRUME_TOKEN", "token")
	s.write("p.toml", fmt.Sprintf(`
[input.readings]
kafka = { seed_brokers = [%q], topics = [%q] }

[output.away]
from = ["readings"]
drop = {}
`, k.Seeds(), topic))
	host, url := s.serve("p.toml")
	api, err := client.New(client.Options{URL: url, Token: "token"})
	s.must(err)
	until := func(what string, condition func(client.Input) bool) {
		t.Helper()
		host.until(what, func() bool {
			p, err := api.Pipeline(t.Context(), "p")
			return err == nil && condition(p.Inputs[0])
		})
	}
	until("no lag", func(in client.Input) bool { return in.Connected && in.Lag != nil && *in.Lag == 0 })
	k.Stop()
	until("trouble", func(in client.Input) bool { return !in.Connected && in.Trouble != "" })
	s.must(k.Start())
	until("the trouble end with no record", func(in client.Input) bool { return in.Connected && in.Trouble == "" })

	const messages = 50_000
	_, err = api.Pause(t.Context(), "p")
	s.must(err)
	s.kcat(k, asLines(numbers(1, messages)), "-P", "-t", topic)
	until("lag", func(in client.Input) bool { return in.Lag != nil && *in.Lag > 0 && *in.Lag <= messages })
	_, err = api.Resume(t.Context(), "p")
	s.must(err)
	until("it catch up", func(in client.Input) bool { return in.In.Total == messages && in.Lag != nil && *in.Lag == 0 })
}
