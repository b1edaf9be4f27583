package e2e

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/rig"
)

// unrulySite has the module testdata/unruly as unruly.wasm.
func unrulySite(t *testing.T) *site {
	s := newSite(t)
	s.must(os.Symlink(module(t, "e2e/testdata/unruly"), s.path("unruly.wasm")))
	return s
}

const unrulyPipeline = `
[input.orders]
file = { paths = ["orders.jsonl"] }

[actor.guest]
from = ["orders"]
wasm = "unruly.wasm"
%s

[output.print]
from = ["guest"]
stdout = {}
`

const keepRejects = `
[output.rejects]
from = ["guest.errors"]
file = { path = "rejects.jsonl" }
`

func order(do string) string { return fmt.Sprintf(`{"do":%q,"n":0}`+"\n", do) }

func counts(first, last int) []string { return series(`{"key":"","count":%d}`, first, last) }

// A misdeed is an order that fails, and a part of its error.
type misdeed struct{ do, cause string }

// onlyTheyFail runs one batch with the misdeeds between good records. The guest counts
// and emits before it misbehaves, so the output shows that both were undone.
func onlyTheyFail(s *site, options string, misdeeds ...misdeed) *process {
	s.t.Helper()
	orders := order("count")
	for _, m := range misdeeds {
		orders += order(m.do) + order("count")
	}
	s.write("orders.jsonl", orders)
	s.write("p.toml", fmt.Sprintf(unrulyPipeline, options)+keepRejects)
	p := s.run(0, "run", "--state", "state", "p.toml").prints(counts(1, len(misdeeds)+1)...)
	rejects := s.rejects("rejects.jsonl")
	if len(rejects) != len(misdeeds) {
		s.t.Fatalf("got the rejects %+v", rejects)
	}
	for i, m := range misdeeds {
		r := rejects[i]
		if r.Payload+"\n" != order(m.do) || !strings.Contains(r.Error, m.cause) ||
			r.Origin != fmt.Sprint("orders.jsonl line ", 2*i+2) {
			s.t.Errorf("%s gave %+v, want %q", m.do, r, m.cause)
		}
	}
	return p
}

func TestEndlessCallsAreStopped(t *testing.T) {
	t.Parallel()
	const late = "timed out after 500ms"
	onlyTheyFail(unrulySite(t), `timeout = "500ms"`, misdeed{"spin", late},
		misdeed{"fill", late}, misdeed{"sleep", late}).
		says("a batch took too long")
}

func TestEndlessStartIsStopped(t *testing.T) {
	s := unrulySite(t)
	s.write("orders.jsonl", order("count"))
	s.write("p.toml", fmt.Sprintf(unrulyPipeline, `timeout = "200ms"`+"\n"+`params = { at_start = "spin" }`))
	s.run(2, "run", "p.toml").says("p.toml:", "actor.guest", "timed out after 200ms").prints()
}

func TestOtherPipelinesKeepRunning(t *testing.T) {
	s := unrulySite(t)
	// The guest spins for as long as the test lasts, while the other pipeline needs many garbage collections.
	s.write("orders.jsonl", order("spin"))
	s.write("stuck.toml", fmt.Sprintf(unrulyPipeline, `timeout = "1h"`))
	s.write("other.toml", `
[input.plant]
simulator = { count = 3000, speed = 100 }

[actor.whole]
from = ["plant"]
mapping = 'root = this.with("index")'

[output.print]
from = ["whole"]
stdout = {}
`)
	s.run(0, "check", "stuck.toml")
	p := s.start("run", "stuck.toml", "other.toml").streams(series(`{"index":%d}`, 0, 2999)...)
	select {
	case <-p.Done():
		p.fatalf("the guest did not spin")
	default:
	}
}

func TestOnlyTheGuiltyRecordFails(t *testing.T) {
	s := unrulySite(t)
	onlyTheyFail(s, `memory = "32MiB"`+"\n"+`timeout = "1m"`,
		misdeed{"panic", "the valve is stuck"}, misdeed{"exit", "exited with status 7"},
		misdeed{"hoard", "out of memory (limit 32 MiB)"}, misdeed{"recurse", "stack overflow"})
	if got, want := s.rejects("rejects.jsonl")[0].Error,
		"panic: the valve is stuck (in main.misbehave, called from main.(*unruly).Receive)"; got != want {
		t.Errorf("the panic reads\n%s\nwant\n%s", got, want)
	}
	s.write("orders.jsonl", s.read("orders.jsonl")+order("count"))
	s.run(0, "run", "--state", "state", "p.toml").prints(counts(6, 6)...)
}

func TestStrayPointersAndFloods(t *testing.T) {
	s := unrulySite(t)
	onlyTheyFail(s, `memory = "32MiB"`+"\n"+`timeout = "1m"`,
		misdeed{"stray", "out of range"}, misdeed{"flood", "out of memory"})

	s.write("orders.jsonl", order("shout")+order("count"))
	p := s.run(0, "run", "p.toml").prints(counts(2, 2)...).says("shouting")
	if n := len(lines(p.Stderr.String())); n > 200 {
		t.Errorf("100,000 messages made %d lines of log", n)
	}
}

// resident returns the memory that a process holds, in KiB.
func (p *process) resident() (kib int) {
	p.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Cmd.Process.Pid))
	if err != nil {
		rig.Missing(p.t, err.Error())
	}
	_, rest, _ := strings.Cut(string(status), "VmRSS:")
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		p.fatalf("no VmRSS: %v", err)
	}
	return kib
}

func TestTenMillionRecordsInFlatMemory(t *testing.T) {
	const minutes, keys, each = 10, 100, 10_000
	s := unrulySite(t)
	s.write("p.toml", `
[input.pipe]
stdin = {}
key = "n"
time = "ts"
max_delay = "0s"

[actor.guest]
from = ["pipe"]
wasm = "unruly.wasm"
params = { minutely = true }

[output.print]
from = ["guest"]
stdout = {}
`)
	s.run(0, "check", "p.toml") // Compiling would raise the first measurement.
	cmd := s.command(brume, "run", "--state", "state", "--final", "p.toml")
	cmd.Stdin = nil
	stdin, err := cmd.StdinPipe()
	s.must(err)
	p, pipe := s.launch(cmd), bufio.NewWriterSize(stdin, 1<<20)
	var sizes []int
	for minute := range minutes {
		round := asLines(series(fmt.Sprintf(`{"n":%%d,"do":1,"ts":%d}`, 1700000040+60*minute), 1, keys))
		for range each {
			_, _ = pipe.WriteString(round) // Flush reports an error.
		}
		s.must(pipe.Flush())
		sizes = append(sizes, p.resident())
	}
	s.must(stdin.Close())
	out := p.exits(0).says("10,000,000 records in, 1,000 out, 0 set aside").Stdout.String()
	if n := strings.Count(out, fmt.Sprintf(`"count":%d}`, each)); n != minutes*keys {
		t.Errorf("%d counts are right, of %d", n, minutes*keys)
	}
	// Keeping two bytes of each record would pass this.
	if t.Logf("KiB after each million: %v", sizes); sizes[minutes-1] > max(sizes[1], sizes[2])+12<<10 {
		t.Errorf("memory grew")
	}
}

func TestUnusableModules(t *testing.T) {
	s := unrulySite(t)
	good := s.read("unruly.wasm")
	s.must(os.Remove(s.path("unruly.wasm")))
	s.write("orders.jsonl", order("count"))
	s.write("p.toml", fmt.Sprintf(unrulyPipeline, ""))
	// One function that does nothing, exported under a name of eleven bytes.
	exporting := func(name string) string {
		return "\x00asm\x01\x00\x00\x00" + "\x01\x04\x01\x60\x00\x00" + "\x03\x02\x01\x00" + "\x07\x0f\x01\x0b" + name +
			"\x00\x00" + "\x0a\x04\x01\x02\x00\x0b"
	}
	for _, c := range []struct{ content, cause, remedy string }{
		{"", "is empty", "brume build"},
		{"package main\n", "not WebAssembly", "brume build"},
		{good[:len(good)/2], "cut short", "copy it again"},
		{"\x00asm\x0d\x00\x01\x00", "component", "wasip1"},
		{exporting("brume_abi_2"), "ABI version 2", "upgrade Brume"},
		{exporting("brume_abi_1"), "doesn't export the function brume_buffer", "SDK"},
	} {
		s.write("unruly.wasm", c.content)
		s.run(2, "run", "p.toml").says("p.toml:7: actor.guest", "unruly.wasm", c.cause, c.remedy)
	}
}

func TestAnActorThatAlwaysTrapsStopsItsPipeline(t *testing.T) {
	s := unrulySite(t)
	s.write("orders.jsonl", strings.Repeat(order("panic"), 1000))
	s.write("p.toml", fmt.Sprintf(unrulyPipeline, "")+keepRejects)
	s.run(1, "run", "--state", "state", "p.toml").says("actor.guest", "crashed 16 times in a row",
		"the valve is stuck").prints()
	if rejects := s.rejects("rejects.jsonl"); len(rejects) > 0 {
		t.Errorf("%d records were drained into errors", len(rejects))
	}

	// Beside another pipeline, only it stops.
	s.write("other.toml", "[input.plant]\nsimulator = {}\n[output.print]\nfrom = ['plant']\nstdout = {}\n")
	p := s.start("run", "--state", "state", "p.toml", "other.toml").says("crashed 16 times in a row")
	p.printed(len(p.printed(0)) + 10)
	p.Kill()

	// Once the actor is mended, it gets every record.
	s.write("p.toml", fmt.Sprintf(unrulyPipeline, `params = { minutely = true }`)+keepRejects)
	s.run(0, "run", "--state", "state", "p.toml").says("1,000 records in", " 0 set aside")
}
