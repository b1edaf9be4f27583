// Package systemd sends the notices of sd_notify(3), for a unit with Type=notify.
package systemd

import (
	"context"
	"log/slog"
	"net"
	"os"
	"strconv"
	"sync"
	"time"
)

// sendTimeout bounds the wait for a manager whose queue is full.
const sendTimeout = 5 * time.Second

// A Manager is the service manager that started this process.
type Manager struct {
	socket string
	// watchdog is the longest that the manager waits for a ping, or 0 if it expects none.
	watchdog time.Duration
	log      *slog.Logger
	warned   sync.Once
}

// Find returns the manager that the environment names, or nil if there is none.
func Find(getenv func(string) string, log *slog.Logger) *Manager {
	m := &Manager{socket: getenv("NOTIFY_SOCKET"), log: log}
	if m.socket == "" {
		return nil
	}
	// A child inherits the variables of a watchdog that is meant for its parent.
	if pid := getenv("WATCHDOG_PID"); pid == "" || pid == strconv.Itoa(os.Getpid()) {
		m.watchdog, _ = time.ParseDuration(getenv("WATCHDOG_USEC") + "us") // Unset or wrong, it is off.
	}
	return m
}

// Serve reports that the service is ready, and when ctx ends that it is stopping.
// In between it pings the watchdog, each time after probe has returned. So a
// probe that hangs gets the service restarted.
func (m *Manager) Serve(ctx context.Context, probe func()) {
	m.send("READY=1")
	defer m.send("STOPPING=1")
	var ticks <-chan time.Time
	// A quarter leaves most of the time to a probe that waits for a slow batch.
	if every := m.watchdog / 4; every > 0 {
		ticker := time.NewTicker(every)
		defer ticker.Stop()
		ticks = ticker.C
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			probe()
			m.send("WATCHDOG=1")
		}
	}
}

// send connects each time, since the manager has a new socket after it is upgraded.
func (m *Manager) send(notice string) {
	conn, err := net.Dial("unixgram", m.socket) // Package net takes a leading @ as systemd means it.
	if err == nil {
		defer conn.Close()
		_ = conn.SetWriteDeadline(time.Now().Add(sendTimeout)) // It fails only once closed.
		_, err = conn.Write([]byte(notice))
	}
	if err != nil {
		m.warned.Do(func() {
			m.log.Warn("systemd can't be told how the service is, and may restart it; check $NOTIFY_SOCKET",
				"error", err)
		})
	}
}
