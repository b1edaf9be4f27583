package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/brume-edge/brume/internal/rig"
)

// limitFiles sets how large the files of a running process may be: "0" fails every write.
func (s *site) limitFiles(p *process, size string) {
	s.t.Helper()
	s.launch(s.command(rig.Need(s.t, "prlimit"), "--pid", strconv.Itoa(p.Cmd.Process.Pid), "--fsize="+size+":")).
		exits(0)
}

// startOnASmallDisk runs p.toml with its state on a disk that the test can fill and empty. That is
// a tmpfs in the process's own mount namespace, or where that is forbidden a limit on file sizes.
func (s *site) startOnASmallDisk() (p *process, setFull func(bool)) {
	s.must(os.Mkdir(s.path("state"), 0o700))
	const mount = "mount -t tmpfs -o size=16m tmpfs state"
	if s.command("unshare", "-rm", "sh", "-c", mount).Run() != nil {
		s.t.Log("cannot mount a tmpfs; limiting file sizes instead")
		p = s.start("run", "p.toml")
		return p, func(full bool) { s.limitFiles(p, map[bool]string{true: "0", false: "unlimited"}[full]) }
	}
	p = s.launch(s.command("unshare", "-rm", "sh", "-c", mount+` && exec "$0" run p.toml`, brume))
	ballast := fmt.Sprintf("/proc/%d/cwd/state/ballast", p.Cmd.Process.Pid)
	return p, func(full bool) {
		if !full {
			s.must(os.Remove(ballast))
		} else if err := os.WriteFile(ballast, make([]byte, 16<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
			s.t.Fatalf("the disk did not fill: %v", err)
		}
	}
}

func TestTheDiskFills(t *testing.T) {
	s := newSite(t)
	m := s.mosquitto(rig.MosquittoOptions{Config: []string{"log_type debug"}})
	acks := func() int { return strings.Count(m.Log(), "Received PUBACK from press ") }
	s.write("p.toml", printTopic("in", "client_id = 'press'"))
	var setFull func(bool)
	p := m.subscribed("in", func() (p *process) { p, setFull = s.startOnASmallDisk(); return p })
	// Each needs more room than the store has taken so far.
	messages := append(numbers(1, 1), series(`{"n":%d,"blob":"`+strings.Repeat("x", 200<<10)+`"}`, 2, 6)...)
	m.pub("in", messages[:1])
	p.streams(messages[0]).until("an acknowledgement", func() bool { return acks() == 1 })

	setFull(true)
	m.pub("in", messages[1:])
	p.says("cannot commit", "state.db: ").prints(messages[0])
	if n := acks(); n != 1 {
		p.fatalf("%d messages were acknowledged on a full disk", n-1)
	}

	setFull(false)
	p.streams(messages...).says("working again").until("every acknowledgement", func() bool {
		return acks() == len(messages)
	})
	p.stop()
}

// With its folder gone, the store can still write to its log but cannot make a table.
func TestADiskThatFailsEndsTheProcess(t *testing.T) {
	s := newSite(t)
	s.write("p.toml", "[input.lines]\nstdin = {}\n[output.copy]\nfrom = ['lines']\nfile = { path = 'uplink/out' }\n")
	s.write("uplink", "")
	pipe, feed, err := os.Pipe()
	s.must(err)
	defer feed.Close()
	cmd := s.command(brume, "run", "--state", "state", "p.toml")
	cmd.Stdin = pipe
	p := s.launch(cmd).says("cannot deliver")
	s.must(pipe.Close())
	s.must(os.Rename(s.path("state"), s.path("unplugged")))
	line := `{"blob":"` + strings.Repeat("x", 100<<10) + `"}` + "\n"
	for range 400 {
		if _, err := feed.WriteString(line); err != nil {
			break // It has ended.
		}
	}
	p.exits(1).says("no such file", "can take no more commits", "check the disk")

	s.must(os.Rename(s.path("unplugged"), s.path("state")))
	s.run(0, "state", "verify", "--state", "state", "p.toml")
}

const mqttToKafka = `
[input.sensors]
mqtt = { urls = ["${MQTT}"], topics = ["in"], keepalive = 1 }
idle_after = "1s"

[actor.edges]
from = ["sensors"]
use = "detect"
params = { fields = ["n"] }

[output.cloud]
from = ["edges"]
kafka = { seed_brokers = ["${KAFKA}"], topic = "${TOPIC}" }
fields = ["changes"]

[output.panel]
from = ["edges"]
stdout = {}
fields = ["changes"]
`

func changesOfN(first, last int) []string { return series(`{"changes":{"n":%d}}`, first, last) }

func TestStartingWhileTheUplinkIsDown(t *testing.T) {
	s := newSite(t)
	m := s.mosquitto(rig.MosquittoOptions{})
	k, topic := s.kafka(rig.KafkaOptions{Proxied: true}, 1)
	k.Proxy.Refuse()
	s.write("p.toml", mqttToKafka)
	p := m.start("in", "run", "p.toml")
	m.pub("in", numbers(0, 100))
	p.streams(changesOfN(1, 100)...).says("cannot deliver, so records are held").stop().
		says("100 records not delivered yet")

	p = m.start("in", "run", "p.toml")
	m.pub("in", numbers(101, 200))
	p.streams(changesOfN(101, 200)...).says("cannot deliver")
	k.Proxy.Resume()
	p.says("working again").stop().neverSaid("not delivered")
	sameLines(t, s.kcat(k, "", "-C", "-e", "-t", topic), changesOfN(1, 200))
}

func TestAFileChangesBetweenRuns(t *testing.T) {
	s := newSite(t)
	s.write("p.toml",
		"[input.log]\nfile = { paths = ['r.jsonl'] }\n[output.copy]\nfrom = ['log']\nfile = { path = 'copy.jsonl' }\n")
	run := func(content []string) *process {
		s.write("r.jsonl", asLines(content))
		return s.run(0, "run", "--state", "state", "p.toml")
	}
	run(numbers(1, 3))
	run(numbers(1, 3)).says("0 records in")
	run(numbers(1, 5)).says("2 records in").neverSaid("WARN")
	run(numbers(6, 12)).says("WARN", "replaced", "r.jsonl")
	run(numbers(13, 13)).says("WARN", "truncated", "r.jsonl")
	sameLines(t, lines(s.read("copy.jsonl")), numbers(1, 13))
}

func TestHTTPIsAnsweredOnlyAfterTheCommit(t *testing.T) {
	s := newSite(t)
	addr, err := rig.FreeAddr()
	s.must(err)
	// The output can take nothing in the first run, as its folder is a file.
	s.write("out", "")
	s.write("p.toml", fmt.Sprintf(`
[input.web]
http_server = { address = %q, path = "/readings", timeout = "2m" }

[output.copy]
from = ["web"]
file = { path = "out/copy.jsonl" }
`, addr))
	post := func(body string) int {
		response, err := http.Post("http://"+addr+"/readings", "application/json", strings.NewReader(body))
		if err != nil {
			return 0
		}
		response.Body.Close()
		return response.StatusCode
	}
	p := s.start("run", "p.toml")
	answered := false
	p.until("an answer", func() bool { answered = answered || post(`{"n":1}`) == http.StatusOK; return answered })

	s.limitFiles(p, "0")
	status := make(chan int, 1)
	go func() { status <- post(`{"n":2}`) }()
	if p.says("cannot commit"); len(status) > 0 {
		p.fatalf("it answered %d with no commit", <-status)
	}
	s.limitFiles(p, "unlimited")
	if got := <-status; got != http.StatusOK {
		p.fatalf("it answered %d", got)
	}
	p.Kill()

	s.must(os.Remove(s.path("out")))
	p = s.start("run", "p.toml")
	p.until("both records", func() bool { return s.read("out/copy.jsonl") == asLines(numbers(1, 2)) })
	p.stop()
}

// lastWrite returns when anything in the site was last changed.
func (s *site) lastWrite() (last time.Time) {
	s.must(filepath.Walk(s.dir, func(_ string, info fs.FileInfo, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			last, err = time.Now(), nil // It has just been removed.
		} else if err == nil && info.ModTime().After(last) {
			last = info.ModTime()
		}
		return err
	}))
	return last
}

// killWhenIdle sends SIGKILL once all is committed, and the empty commit that follows the last has been written too.
func (s *site) killWhenIdle(p *process) {
	s.t.Helper()
	p.until("three seconds with no write", func() bool { return time.Since(s.lastWrite()) > 3*time.Second })
	p.Kill()
}

func TestAnIdlePipelineWritesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	m := s.mosquitto(rig.MosquittoOptions{})
	k, topic := s.kafka(rig.KafkaOptions{}, 1)
	s.write("p.toml", mqttToKafka)
	p := m.start("in", "run", "p.toml")
	before := s.lastWrite()
	m.pub("in", numbers(0, 10))
	_, err := k.Await(topic, 10)
	if s.must(err); !s.lastWrite().After(before) {
		t.Fatal("writes go unnoticed")
	}
	// Nothing in a pipeline recurs more slowly than every five seconds.
	p.until("seven seconds with no write", func() bool { return time.Since(s.lastWrite()) > 7*time.Second })
	p.stop().neverSaid("WARN")
}
