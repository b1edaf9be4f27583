package systemd

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/internal/must"
)

type env map[string]string

func (e env) get(name string) string { return e[name] }

// listen returns a function that waits for the next notice.
func listen(t *testing.T, socket string) func() string {
	conn, err := net.ListenPacket("unixgram", socket)
	must.OK(t, err)
	t.Cleanup(func() { conn.Close() })
	return func() string {
		buf := make([]byte, 64)
		_ = conn.SetReadDeadline(time.Now().Add(time.Minute))
		n, _, err := conn.ReadFrom(buf)
		must.OK(t, err)
		return string(buf[:n])
	}
}

func TestEachPingFollowsAProbe(t *testing.T) {
	sockets := []string{filepath.Join(t.TempDir(), "s")}
	if runtime.GOOS == "linux" {
		sockets = append(sockets, fmt.Sprintf("@brume-test-%d", os.Getpid()))
	}
	for _, socket := range sockets {
		next := listen(t, socket)
		m := Find(env{"NOTIFY_SOCKET": socket, "WATCHDOG_USEC": "4000"}.get, slog.Default())
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		probing, answer := make(chan struct{}), make(chan struct{})
		go m.Serve(ctx, func() {
			select {
			case probing <- struct{}{}:
				<-answer
			case <-ctx.Done():
			}
		})
		if got := next(); got != "READY=1" {
			t.Fatalf("began with %q", got)
		}
		for range 3 {
			// Notices keep their order, so a ping that didn't wait would come before this one.
			<-probing
			m.send("STATUS=probing")
			answer <- struct{}{}
			if got := next() + " " + next(); got != "STATUS=probing WATCHDOG=1" {
				t.Fatalf("sent %s", got)
			}
		}
		stop()
		got := next()
		for got == "WATCHDOG=1" {
			got = next()
		}
		if got != "STOPPING=1" {
			t.Fatalf("ended with %q", got)
		}
	}
}

func TestFind(t *testing.T) {
	if Find(env{}.get, slog.Default()) != nil {
		t.Error("found a manager with no socket")
	}
	for _, c := range []struct {
		usec, pid string
		want      time.Duration
	}{
		{"120000000", "", 2 * time.Minute},
		{"120000000", strconv.Itoa(os.Getpid()), 2 * time.Minute},
		{"120000000", strconv.Itoa(os.Getpid() + 1), 0},
		{"", "", 0},
		{"soon", "", 0},
		{"18446744073709551615", "", 0},
	} {
		m := Find(env{"NOTIFY_SOCKET": "unused", "WATCHDOG_USEC": c.usec, "WATCHDOG_PID": c.pid}.get, slog.Default())
		if m.watchdog != c.want {
			t.Errorf("%+v: the watchdog is %v", c, m.watchdog)
		}
	}
}

func TestMissingSocketWarnsOnce(t *testing.T) {
	var log bytes.Buffer
	ctx, stop := context.WithCancel(t.Context())
	stop()
	Find(env{"NOTIFY_SOCKET": filepath.Join(t.TempDir(), "s")}.get,
		slog.New(slog.NewTextHandler(&log, nil))).Serve(ctx, func() {})
	if strings.Count(log.String(), "NOTIFY_SOCKET") != 1 {
		t.Errorf("logged %q", &log)
	}
}
