package e2e

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/internal/rig"
)

// A mover is one of the hosts of a steered site. They share its folder, and so its results.jsonl, but no state.
type mover struct {
	*process
	site       *steered
	name, addr string
	args       []string
	api        *client.Client
	// door is the proxy through which other hosts reach it, and trap what that does to their calls.
	door string
	trap atomic.Pointer[trap]
}

// A trap gets a step's name. It may pass the call on, and may pass the answer back; if it does not, the connection is
// cut.
type trap func(r *http.Request, step string, forward, answer func())

var accepting = []string{"--accept", "--allow-var", "MQTT", "--allow-dir", "."}

// mover starts a host, whose token is its own.
func (s *steered) mover(name string, args ...string) *mover {
	s.t.Helper()
	m := &mover{site: s, name: name, args: args}
	var err error
	m.addr, err = rig.FreeAddr()
	s.must(err)
	s.write(name+".token", m.token())
	m.api, err = client.New(client.Options{URL: m.url(), Token: m.token(), Timeout: rig.Patience})
	s.must(err)

	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: m.addr})
	proxy.Transport = &http.Transport{DisableKeepAlives: true}
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	door := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // One that is cut short is passed on as such.
		r.Body = io.NopCloser(bytes.NewReader(body))
		got, answered := httptest.NewRecorder(), false
		forward := func() { proxy.ServeHTTP(got, r) }
		answer := func() {
			answered = true
			maps.Copy(w.Header(), got.Header())
			w.WriteHeader(got.Code)
			_, _ = got.Body.WriteTo(w)
		}
		if t := m.trap.Load(); t != nil {
			(*t)(r, path.Base(r.URL.Path), forward, answer)
		} else {
			forward()
			answer()
		}
		if !answered {
			panic(http.ErrAbortHandler)
		}
	}))
	s.t.Cleanup(door.Close)
	m.door = door.URL
	return m.restart()
}

func (m *mover) url() string   { return "http://" + m.addr }
func (m *mover) token() string { return "the-token-of-" + m.name }

func (m *mover) setTrap(t trap) { m.trap.Store(&t) }

// relaunch starts the host with its command line.
func (m *mover) relaunch() *process {
	cmd := m.site.command(brume, append([]string{"run", "--listen", m.addr, "--state", m.name}, m.args...)...)
	cmd.Env = append(cmd.Env, "BRUME_TOKEN="+m.token())
	m.process = m.site.launch(cmd)
	return m.process
}

func (m *mover) restart() *mover {
	m.site.t.Helper()
	m.relaunch().says("listening on")
	return m
}

// moveTo starts brume migrate.
func (m *mover) moveTo(to *mover, args ...string) *process {
	m.t.Helper()
	return m.site.start(append([]string{
		"migrate", "p", "--from", m.url(), "--from-token-file", m.name + ".token",
		"--to", to.url(), "--to-token-file", to.name + ".token", "--to-as", to.door,
		"--max-pause", rig.Patience.String(),
	}, args...)...)
}

// has reports whether the host has the pipeline, running or halted.
func (m *mover) has() bool {
	all, err := m.api.Pipelines(m.t.Context())
	if err != nil {
		m.fatalf("%v", err)
	}
	return slices.ContainsFunc(all, func(p client.Pipeline) bool { return p.Name == "p" })
}

func (m *mover) isAt(stages ...client.Stage) bool {
	all, err := m.api.Migrations(m.t.Context())
	if err != nil {
		m.fatalf("%v", err)
	}
	return slices.ContainsFunc(all, func(m client.Migration) bool { return slices.Contains(stages, m.Stage) })
}

// works waits until the host has read a record, which only a load brings.
func (m *mover) works() {
	m.t.Helper()
	read := func() int64 {
		p, err := m.api.Pipeline(m.t.Context(), "p")
		if err != nil || p.State != "running" {
			return -1
		}
		return p.Inputs[0].In.Total
	}
	m.until("it running", func() bool { return read() >= 0 })
	before := read()
	m.until("it reading", func() bool { return read() > before })
}

// settles waits until nothing of a migration is left undecided on the host.
func (m *mover) settles() {
	m.t.Helper()
	m.until("the migration settled", func() bool {
		return !m.isAt(client.Leaving, client.Released, client.Copying, client.Prepared)
	})
}

// movers starts a source that runs p.toml, and a target.
func movers(t *testing.T, more string, sourceArgs ...string) (s *steered, source, target *mover) {
	t.Parallel()
	s = newSteered(t, more)
	s.keys, s.pace = 50, 1
	s.broker.subscribed("in", func() *process {
		source = s.mover("a", append(sourceArgs, "p.toml")...)
		return source.process
	})
	return s, source, s.mover("b", accepting...)
}

// endsOn checks every result, and stops the owner.
func (s *steered) endsOn(owner *mover) {
	s.t.Helper()
	s.process = owner.process
	got := s.results()
	owner.stop()
	s.sameAsPlain(got)
}

func (s *site) has(name string) bool {
	_, err := os.Stat(s.path(name))
	return err == nil
}
