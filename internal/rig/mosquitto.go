package rig

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/brume-edge/brume/internal/must"
)

// MosquittoOptions configure a broker. The zero value is an open broker that keeps nothing on disk.
type MosquittoOptions struct {
	// Config holds further lines of mosquitto.conf. They follow the listener, so
	// that settings such as "protocol websockets" apply to it.
	Config []string
	// Persistent keeps MQTT sessions and retained messages from Stop to Start.
	Persistent bool
	// Users maps names to passwords. If there are any, anonymous clients are refused.
	Users map[string]string
}

// Mosquitto is a real broker on a loopback port. One goroutine controls it.
type Mosquitto struct {
	// Addr is host:port. It stays the same over restarts.
	Addr string

	dir    string
	cmd    *exec.Cmd
	exited chan struct{}
}

const patience = 30 * time.Second

// StartMosquitto starts a broker that ends with the test.
func StartMosquitto(t testing.TB, options MosquittoOptions) *Mosquitto {
	t.Helper()
	if _, err := findMosquitto(); err != nil {
		Missing(t, err.Error())
	}
	m := must.Get(NewMosquitto(options))(t)
	t.Cleanup(m.Close)
	return m
}

// NewMosquitto starts a broker and waits until it listens. The caller closes it.
func NewMosquitto(options MosquittoOptions) (*Mosquitto, error) {
	dir, err := os.MkdirTemp("", "mosquitto")
	if err != nil {
		return nil, err
	}
	m := &Mosquitto{dir: dir}
	// Another process may take the port before the broker does.
	for range 3 {
		if err = m.configure(options); err != nil {
			break
		}
		if err = m.Start(); err == nil {
			return m, nil
		}
	}
	m.Close()
	return nil, err
}

func findMosquitto() (string, error) {
	for _, name := range []string{
		"mosquitto", "/usr/sbin/mosquitto", "/usr/local/sbin/mosquitto", "/opt/homebrew/sbin/mosquitto",
	} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("mosquitto is not installed")
}

func (m *Mosquitto) configure(options MosquittoOptions) (err error) {
	if m.Addr, err = FreeAddr(); err != nil {
		return err
	}
	lines := []string{
		// Started by root, it would become a user who cannot read the test's files. Others it leaves as they are.
		"user root",
		"set_tcp_nodelay true",
		fmt.Sprint("allow_anonymous ", len(options.Users) == 0),
		fmt.Sprint("persistence ", options.Persistent),
		"persistence_location " + m.dir + string(filepath.Separator),
	}
	if len(options.Users) > 0 {
		path := filepath.Join(m.dir, "passwords")
		if err := writePasswords(path, options.Users); err != nil {
			return err
		}
		lines = append(lines, "password_file "+path)
	}
	lines = append(append(lines, "listener "+m.Port()+" 127.0.0.1"), options.Config...)
	return os.WriteFile(filepath.Join(m.dir, "mosquitto.conf"), []byte(strings.Join(lines, "\n")+"\n"), 0o600)
}

func writePasswords(path string, users map[string]string) error {
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return err
	}
	for name, password := range users {
		if out, err := exec.Command("mosquitto_passwd", "-b", path, name, password).CombinedOutput(); err != nil {
			return fmt.Errorf("mosquitto_passwd: %w: %s", err, out)
		}
	}
	return nil
}

// URL returns the address as tcp://host:port.
func (m *Mosquitto) URL() string { return "tcp://" + m.Addr }

// Port returns the port, for the -p of mosquitto_pub and mosquitto_sub.
func (m *Mosquitto) Port() string { return m.Addr[strings.LastIndexByte(m.Addr, ':')+1:] }

// Log returns what the broker has logged since its last start.
func (m *Mosquitto) Log() string {
	text, _ := os.ReadFile(filepath.Join(m.dir, "log"))
	return string(text)
}

// Start starts a stopped broker again, on the same port.
func (m *Mosquitto) Start() error {
	if m.cmd != nil {
		return errors.New("mosquitto is already running")
	}
	program, err := findMosquitto()
	if err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(m.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd, exited := exec.Command(program, "-c", filepath.Join(m.dir, "mosquitto.conf")), make(chan struct{})
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	m.cmd, m.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // Its log says more than its status.
		close(exited)
	}()
	if err := m.awaitListening(); err != nil {
		m.Kill()
		return fmt.Errorf("%w:\n%s", err, m.Log())
	}
	return nil
}

func (m *Mosquitto) awaitListening() error {
	deadline := time.After(patience)
	for !strings.Contains(m.Log(), " running\n") {
		select {
		case <-m.exited:
			return errors.New("mosquitto exited")
		case <-deadline:
			return errors.New("mosquitto did not log that it is running")
		case <-time.After(2 * time.Millisecond):
		}
	}
	return nil
}

// Stop ends the broker in good order, so a persistent one saves its data.
func (m *Mosquitto) Stop() { m.end(syscall.SIGTERM) }

// Kill ends the broker at once, as a power cut would.
func (m *Mosquitto) Kill() { m.end(os.Kill) }

// Restart is Stop and then Start.
func (m *Mosquitto) Restart() error {
	m.Stop()
	return m.Start()
}

// Close ends the broker and removes its files.
func (m *Mosquitto) Close() {
	m.Kill()
	_ = os.RemoveAll(m.dir)
}

func (m *Mosquitto) end(signal os.Signal) {
	if m.cmd == nil {
		return
	}
	_ = m.cmd.Process.Signal(signal) // It may have exited already.
	select {
	case <-m.exited:
	case <-time.After(patience):
		_ = m.cmd.Process.Kill()
		<-m.exited
	}
	m.cmd = nil
}
