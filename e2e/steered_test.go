package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/internal/rig"
)

// tallyPipeline ends in the actor's table, so that options can be added.
const tallyPipeline = `
[input.sensors]
mqtt = { urls = ["${MQTT}"], topics = ["in"] }
key = "machine"

[output.results]
from = ["tally"]
file = { path = "results.jsonl" }

[actor.tally]
from = ["sensors"]
wasm = "tally.wasm"
`

const readAlarms = `
[output.alarms]
from = ["tally.alarm"]
stdout = {}
`

// A steered site runs tallyPipeline with its API on.
type steered struct {
	*site
	*process
	t      *testing.T
	broker mosquitto
	addr   string
	// keys is how many machines there are, and sent how many readings they have sent.
	keys, sent int
	// pace is how many they send every 10 ms under load.
	pace int
}

func newSteered(t *testing.T, more string) *steered {
	s := &steered{site: newSite(t), t: t, keys: 3, pace: 10}
	s.setenv("BRUME_TOKEN", steerToken)
	s.broker = s.mosquitto(rig.MosquittoOptions{})
	s.write("tally.wasm", s.variant())
	s.write("p.toml", tallyPipeline+more)
	return s
}

const steerToken = "a-token-that-only-this-test-uses"

var variants sync.Map

// variant returns testdata/tally.c, compiled with some macros such as "VERSION 2".
func (s *steered) variant(macros ...string) string {
	rig.Need(s.t, "clang")
	source, err := os.ReadFile("testdata/tally.c")
	s.must(err)
	for _, macro := range macros {
		source = append([]byte("#define "+macro+"\n"), source...)
	}
	if wasm, ok := variants.Load(string(source)); ok {
		return wasm.(string)
	}
	build := newSite(s.t)
	build.write("tally.c", string(source))
	s.must(os.Symlink(filepath.Join(root, "sdk/c"), build.path("brume")))
	build.run(0, "build", ".", "-o", "tally.wasm")
	variants.Store(string(source), build.read("tally.wasm"))
	return build.read("tally.wasm")
}

func digestOfModule(wasm string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(wasm))) }

// begin starts the pipeline, anew or again.
func (s *steered) begin(flags ...string) *steered {
	s.t.Helper()
	var err error
	s.addr, err = rig.FreeAddr()
	s.must(err)
	start := func() *process { return s.start(append([]string{"run", "--listen", s.addr, "p.toml"}, flags...)...) }
	if s.process == nil {
		s.process = s.broker.subscribed("in", start)
	} else {
		s.process = start()
	}
	s.until("it ready", func() bool { status, _ := s.try("GET", "/readyz", ""); return status == http.StatusOK })
	return s
}

func (s *steered) try(method, path, body string) (status int, answer string) {
	request, err := http.NewRequest(method, "http://"+s.addr+path, strings.NewReader(body))
	s.must(err)
	request.Header.Set("Authorization", "Bearer "+steerToken)
	response, err := (&http.Client{Timeout: rig.Patience}).Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	s.must(err)
	return response.StatusCode, string(text)
}

// steer calls a route below the pipeline's, which must succeed.
func steer[T any](s *steered, method, path, body string) (answer T) {
	s.t.Helper()
	status, text := s.try(method, "/v1/pipelines/p"+path, body)
	if status != http.StatusOK {
		s.fatalf("%s %s: %d %s", method, path, status, text)
	}
	s.must(json.Unmarshal([]byte(text), &answer))
	return answer
}

func (s *steered) refuses(method, path, body string, status int, why string) {
	s.t.Helper()
	if got, text := s.try(method, "/v1/pipelines/p"+path, body); got != status || !strings.Contains(text, why) {
		s.fatalf("%s %s: got %d %s, want %d and %q", method, path, got, text, status, why)
	}
}

const tallyModule, tallyParallelism = "/operators/tally/module", "/operators/tally/parallelism"

func (s *steered) swap(wasm string) client.Swap {
	s.t.Helper()
	return steer[client.Swap](s, "PUT", tallyModule, wasm)
}

func (s *steered) rescale(parallelism string) {
	s.t.Helper()
	steer[client.Rescale](s, "PUT", tallyParallelism, `{"parallelism":`+parallelism+`}`)
}

// order is for pause, resume and reload.
func (s *steered) order(verb string) client.Pipeline {
	s.t.Helper()
	return steer[client.Pipeline](s, "POST", "/"+verb, "")
}

// swapIdle swaps with no wait for records, and then sends one for each key.
func (s *steered) swapIdle(wasm string) {
	s.t.Helper()
	s.order("pause")
	s.swap(wasm)
	s.order("resume")
	s.send(s.keys)
}

// runs waits until the actor has this module, this candidate ("" for none), and so many instances.
func (s *steered) runs(wasm, candidate string, instances int) {
	s.t.Helper()
	if candidate != "" {
		candidate = digestOfModule(candidate)
	}
	s.until(fmt.Sprintf("%d instances of %s, with the candidate %q", instances, digestOfModule(wasm), candidate),
		func() bool {
			o := steer[client.Operator](s, "GET", "/operators/tally", "")
			return o.SHA256 == digestOfModule(wasm) && o.Candidate == candidate && o.Parallelism == instances
		})
}

func (s *steered) hangUp() { s.must(s.Cmd.Process.Signal(syscall.SIGHUP)) }

// logged waits until a message has come so many times.
func (s *steered) logged(text string, times int) {
	s.t.Helper()
	s.until(fmt.Sprint(text, " ", times, " times"), func() bool {
		return strings.Count(s.Stderr.String(), text) >= times
	})
}

func (s *steered) readings(n int) (all []string) {
	for range n {
		s.sent++
		all = append(all, fmt.Sprintf(`{"machine":"m%d","n":%d,"note":"note %[2]d"}`, s.sent%s.keys, s.sent))
	}
	return all
}

// send publishes readings, and returns all results once theirs have come.
func (s *steered) send(n int) []string {
	s.t.Helper()
	s.broker.pub("in", s.readings(n))
	return s.results()
}

func (s *steered) results() []string {
	s.t.Helper()
	s.until(fmt.Sprint(s.sent, " results"), func() bool {
		return strings.Count(s.read("results.jsonl"), "\n") >= s.sent
	})
	return lines(s.read("results.jsonl"))
}

// underLoad publishes readings without a break while f runs, and until they are at least so many.
func (s *steered) underLoad(least int, f func()) {
	s.t.Helper()
	from, to, err := os.Pipe()
	s.must(err)
	defer from.Close()
	cmd := s.command(rig.Need(s.t, "mosquitto_pub"), "-h", "127.0.0.1",
		"-p", s.broker.Port(), "-q", "1", "-t", "in", "-l")
	cmd.Stdin = from
	publisher := s.launch(cmd)
	done := make(chan struct{})
	var feeding sync.WaitGroup
	feeding.Go(func() {
		defer to.Close()
		feed(to, done, func() ([]string, bool) { return s.readings(s.pace), s.sent >= least })
	})
	func() {
		defer feeding.Wait()
		defer close(done)
		f()
	}()
	publisher.exits(0)
}

// feed writes more at a pace that stays far below what the broker will queue, until done and enough.
func feed(to io.Writer, done <-chan struct{}, more func() (lines []string, enough bool)) {
	tick := time.NewTicker(10 * time.Millisecond)
	defer tick.Stop()
	for range tick.C {
		lines, enough := more()
		_, err := io.WriteString(to, asLines(lines))
		select {
		case <-done:
			if enough || err != nil {
				return
			}
		default:
		}
	}
}

// undisturbed checks the results against a run of the first module over the same readings, and stops the pipeline.
func (s *steered) undisturbed() {
	s.t.Helper()
	got := s.results()
	s.stop().says(" 0 set aside")
	s.sameAsPlain(got)
}

func (s *steered) sameAsPlain(got []string) {
	s.t.Helper()
	plain := &steered{site: newSite(s.t), t: s.t, keys: s.keys}
	plain.write("tally.wasm", s.variant())
	plain.write("p.toml",
		strings.Replace(tallyPipeline, `mqtt = { urls = ["${MQTT}"], topics = ["in"] }`, "stdin = {}", 1))
	plain.stdin = asLines(plain.readings(s.sent))
	plain.run(0, "run", "p.toml")
	sameLines(s.t, got, lines(plain.read("results.jsonl")))
}
