package e2e

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/internal/rig"
)

// notices stands in for systemd, and returns a function that waits for the next notice, or returns "".
func (s *site) notices() func(wait time.Duration) string {
	conn, err := net.ListenPacket("unixgram", s.path("n"))
	s.must(err)
	s.t.Cleanup(func() { conn.Close() })
	s.setenv("NOTIFY_SOCKET", s.path("n"))
	s.setenv("WATCHDOG_USEC", "40000")
	s.setenv("WATCHDOG_PID", "")
	return func(wait time.Duration) string {
		buf := make([]byte, 64)
		s.must(conn.SetReadDeadline(time.Now().Add(wait)))
		n, _, _ := conn.ReadFrom(buf)
		return string(buf[:n])
	}
}

func TestSystemdNotices(t *testing.T) {
	s := newSite(t)
	next := s.notices()
	s.write("p.toml", "[input.in]\ngenerate = { mapping = 'root.a = 1', interval = '1h' }\n[output.out]\n"+
		"from = ['in']\nstdout = {}\n")
	p := s.start("run", "p.toml")
	for _, want := range []string{"READY=1", "WATCHDOG=1", "WATCHDOG=1"} {
		if got := next(rig.Patience); got != want {
			p.fatalf("sent %q, want %q", got, want)
		}
	}
	p.stop()
	got := next(rig.Patience)
	for got == "WATCHDOG=1" {
		got = next(rig.Patience)
	}
	if got != "STOPPING=1" {
		p.fatalf("sent %q at the end", got)
	}
}

func TestSystemdStuckEngine(t *testing.T) {
	s := newSite(t)
	next := s.notices()
	s.write("p.toml", `[input.in]
generate = { mapping = "root.a = 1", interval = "1h" }
[actor.stuck]
from = ["in"]
timeout = "10m"
processors = [{ log = { level = "WARN", message = "falling asleep" } }, { sleep = { duration = "5m" } }]
[output.out]
from = ["stuck"]
stdout = {}
`)
	p := s.start("run", "p.toml").says("falling asleep")
	// The pings that are queued, and one for a probe that had just been answered, are far fewer than these.
	var sent []string
	for range 1000 {
		notice := next(300 * time.Millisecond)
		if notice == "" {
			return
		}
		sent = append(sent, notice)
	}
	p.fatalf("the pings go on: %.100s", strings.Join(sent, " "))
}
