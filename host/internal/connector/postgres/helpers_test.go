package postgres

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/brume-edge/brume/host/internal/connector/connectortest"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// The tests share a server, unless they stop it. Each has a schema of its own.
var (
	shared      *rig.Postgres
	startShared = sync.OnceValue(func() (err error) {
		shared, err = rig.NewPostgres(rig.PostgresOptions{Config: []string{"fsync = off"}})
		return err
	})
	schemas atomic.Int64
)

func TestMain(m *testing.M) {
	status := m.Run()
	if shared != nil {
		shared.Close()
	}
	os.Exit(status)
}

type database struct {
	*connectortest.Harness
	*rig.Postgres
	schema string
	// url is what outputs connect to.
	url string
}

func newDatabase(h *connectortest.Harness) *database {
	rig.NeedPostgres(h)
	must.OK(h, startShared())
	return schemaIn(h, shared)
}

func schemaIn(h *connectortest.Harness, server *rig.Postgres) *database {
	d := &database{h, server, fmt.Sprint("s", schemas.Add(1)), server.URL()}
	d.sql("CREATE SCHEMA " + d.schema)
	return d
}

// setUp starts a parallel test with some statements.
func setUp(t *testing.T, sql string) *database {
	t.Parallel()
	d := newDatabase(connectortest.New(t))
	d.sql(sql)
	return d
}

func (d *database) sql(sql string) []string {
	d.Helper()
	return must.Get(d.Query("SET search_path = " + d.schema + "; " + sql))(d)
}

func (d *database) expect(sql string, want ...string) {
	d.Helper()
	d.Expect(d.sql(sql), want...)
}

func (d *database) expectColumns(want ...string) {
	d.Helper()
	d.expect("SELECT attname || ' ' || format_type(atttypid, NULL) FROM pg_attribute "+
		"WHERE attrelid = 't'::regclass AND attnum > 0 ORDER BY attnum", want...)
}

// A gateway is an output to the table t, and its outbox.
type gateway struct {
	*connectortest.Harness
	connectortest.Outbox
	out stream.Output
	// run, seq and time are those of the last record.
	run  string
	seq  uint64
	time int64
}

// gateway takes further options in YAML.
func (d *database) gateway(options string) *gateway {
	d.Helper()
	g := &gateway{Harness: d.Harness, Outbox: connectortest.Outbox{Store: *connectortest.NewStore()}}
	g.out = d.Unopened(Output(), fmt.Sprintf("{url: %q, table: %s.t, %s}", d.url, d.schema, options))
	g.restart()
	return g
}

func (g *gateway) restart() { g.run = connectortest.NewStore().StoreID }

func (g *gateway) add(payloads ...string) {
	for _, payload := range payloads {
		g.seq++
		g.Records = append(g.Records, stream.Outgoing{Seq: g.seq, Payload: []byte(payload), Run: g.run, Time: g.time})
	}
}

// try connects, and makes one attempt at all that waits.
func (g *gateway) try(payloads ...string) error {
	g.add(payloads...)
	if err := g.Open(g.Ctx, g.out); err != nil {
		return err
	}
	return g.Send(g.Ctx, g.out)
}

// send is a try that must succeed, with a refusal for each of the reasons.
func (g *gateway) send(payloads []string, reasons ...string) {
	g.Helper()
	must.OK(g, g.try(payloads...))
	if len(g.Refused) != len(reasons) {
		g.Fatalf("refused: %v\nwant: %q", g.Refused, reasons)
	}
	for i, reason := range reasons {
		must.Fail(g, g.Refused[i], reason)
	}
	g.Refused = nil
}

func list(payloads ...string) []string { return payloads }

func numbered(from, to int) (payloads []string) {
	for n := from; n < to; n++ {
		payloads = append(payloads, fmt.Sprintf(`{"n":%d}`, n))
	}
	return payloads
}
