package opcua

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/connector/connectortest"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

func init() { retryEvery = 200 * time.Millisecond }

// A plant is a server and a gateway, with a link between them.
type plant struct {
	*connectortest.Harness
	server *rig.OPCUA
	link   *rig.Proxy
	store  *stream.Resume
}

func newPlant(t *testing.T, server *rig.OPCUA) *plant {
	h := connectortest.New(t)
	h.Env.StateDir = func() (string, error) { return h.Env.Dir, nil }
	return &plant{h, server, rig.StartProxy(t, server.Addr), connectortest.NewStore()}
}

func (p *plant) do(code string) string {
	p.Helper()
	return must.Get(p.server.Do(code))(p)
}

// options returns those for reading the variables, each under its own name. more is further YAML.
func options(addr, more string, variables ...string) string {
	text := fmt.Sprintf("url: opc.tcp://%s\nevery: 20ms\n%s\ntags:\n", addr, more)
	for _, name := range variables {
		text += fmt.Sprintf("- {name: %s, node: 'ns=2;s=%s'}\n", name, name)
	}
	return text
}

func (p *plant) trusting() string { return fmt.Sprintf("trust: ['%s']\n", p.server.Fingerprint()) }

func (p *plant) read(more string, variables ...string) *connectortest.Reader {
	p.Helper()
	return p.Start(Input(), options(p.link.Addr, more, variables...), p.store)
}

type row struct {
	Tag, Quality string
	Time         time.Time
	Value        json.RawMessage
	event        time.Time
}

func (p *plant) rows(r *connectortest.Reader, n int) (rows []row) {
	p.Helper()
	for _, m := range r.Take(n) {
		got := row{event: time.Unix(0, m.Time)}
		must.OK(p, json.Unmarshal(m.Payload, &got))
		rows = append(rows, got)
	}
	return rows
}

// expect requires the next records, each as "tag value quality".
func (p *plant) expect(r *connectortest.Reader, want ...string) []row {
	p.Helper()
	rows := p.rows(r, len(want))
	var got []string
	for _, row := range rows {
		got = append(got, fmt.Sprintf("%s %s %s", row.Tag, row.Value, row.Quality))
	}
	p.Expect(got, want...)
	return rows
}
