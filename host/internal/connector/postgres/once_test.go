package postgres

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/brume-edge/brume/host/internal/connector/connectortest"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// onEachTable runs a test where a repeat would be a second row, would be refused, and would be an update.
func onEachTable(t *testing.T, test func(d *database, options string)) {
	t.Parallel()
	for name, kind := range map[string][2]string{
		"Plain": {"", ""}, "Unique": {"UNIQUE", ""}, "Upsert": {"UNIQUE", "upsert_on: [n], "},
	} {
		t.Run(name, func(t *testing.T) { test(setUp(t, "CREATE TABLE t (n int "+kind[0]+")"), kind[1]) })
	}
}

func (d *database) expectNumbers(n int) {
	d.Helper()
	d.expect("SELECT n FROM t ORDER BY n", connectortest.Numbers(n)...)
	d.expect("SELECT sum(records) FROM brume_progress", fmt.Sprint(n))
}

// clone returns a gateway that starts from a copy of g's state.
func (d *database) clone(g *gateway, options string) *gateway {
	c := d.gateway(options)
	c.Store, c.Records, c.seq = g.Store, slices.Clone(g.Records), g.seq
	return c
}

// A faultyConn gives the write that commits to strike, and is then dead: the server hears nothing more, not even its
// end.
type faultyConn struct {
	net.Conn
	strike func(commit []byte)
	dead   atomic.Bool
}

func (c *faultyConn) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte("ON CONFLICT (run)")) && !c.dead.Swap(true) {
		c.strike(bytes.Clone(p))
	}
	if c.dead.Load() {
		return 0, net.ErrClosed
	}
	return c.Conn.Write(p)
}

func (c *faultyConn) Close() error { return nil }

// atCommit makes g's next connection a faultyConn. Nor does pgconn's request to cancel get through.
func (g *gateway) atCommit(strike func(conn net.Conn, commit []byte)) {
	config := g.out.(*output).db.config
	dial, used := config.DialFunc, new(atomic.Bool)
	config.TLSConfig, config.Fallbacks = nil, nil
	config.DialFunc = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		if used.Swap(true) {
			return noCancel{conn}, nil
		}
		g.Cleanup(func() { conn.Close() })
		return &faultyConn{Conn: conn, strike: func(commit []byte) { strike(conn, commit) }}, nil
	}
}

type noCancel struct{ net.Conn }

func (c noCancel) Write(p []byte) (int, error) {
	if bytes.HasPrefix(p, []byte("\x00\x00\x00\x10\x04\xd2\x16\x2e")) {
		return 0, net.ErrClosed
	}
	return c.Conn.Write(p)
}

func TestTheAnswerToACommitIsLost(t *testing.T) {
	onEachTable(t, func(d *database, options string) {
		g := d.gateway(options)
		g.atCommit(func(conn net.Conn, commit []byte) { must.Get(conn.Write(commit))(d) })
		must.Fail(d, g.try(numbered(0, 100)...), "PostgreSQL at")
		d.Until("it is committed", func() bool { return len(d.sql("SELECT n FROM t")) == 100 })
		g.send(numbered(100, 200))
		d.expectNumbers(200)
	})
}

func TestACommitArrivesAfterTheMarkWasReadAgain(t *testing.T) {
	onEachTable(t, func(d *database, options string) {
		g := d.gateway(options)
		var arrive func()
		g.atCommit(func(conn net.Conn, commit []byte) { arrive = func() { must.Get(conn.Write(commit))(d) } })
		must.Fail(d, g.try(numbered(0, 100)...), "PostgreSQL at")
		must.OK(d, g.Open(d.Ctx, g.out))
		arrive()
		d.Until("it is committed", func() bool { return len(d.sql("SELECT n FROM t")) == 100 })
		g.add(numbered(100, 200)...)
		must.OK(d, g.Send(d.Ctx, g.out))
		must.Equal(d, len(g.Refused), 0)
		d.expectNumbers(200)
	})
}

func TestAnAbandonedTransactionDoesNotBlockItsRowsForEver(t *testing.T) {
	t.Parallel()
	// The server is its own, since so short a timeout would end other tests' transactions too.
	d := schemaIn(connectortest.New(t), rig.StartPostgres(t, rig.PostgresOptions{Config: []string{"fsync = off"}}))
	d.sql("CREATE TABLE t (n int UNIQUE)")
	g := d.gateway("")
	g.atCommit(func(net.Conn, []byte) {})
	must.Fail(t, g.try(numbered(0, 100)...), "PostgreSQL at")
	must.Equal(t, must.Get(d.Admin("SELECT count(*) FROM pg_stat_activity WHERE state = 'idle in transaction'"))(t),
		[]string{"1"})

	afterPowerCut := d.clone(g, "timeout: 1s")
	must.OK(t, afterPowerCut.Drain(d.Ctx, afterPowerCut.out))
	d.expectNumbers(100)
}

func TestAnOlderCopyRepeatsNothingAndDropsNothing(t *testing.T) {
	onEachTable(t, func(d *database, options string) {
		g := d.gateway(options)
		g.add(numbered(0, 10)...)
		g.restart()
		g.add(numbered(10, 20)...)
		older := d.clone(g, options)
		g.send(numbered(20, 50)) // The original takes that run further.
		g.restart()
		g.send(numbered(50, 60))
		older.send(numbered(60, 70)) // These have Seqs that the original has used.
		d.expectNumbers(70)
	})
}

func TestClonesSendOneBacklogAtOnce(t *testing.T) {
	onEachTable(t, func(d *database, options string) {
		image := d.gateway(options)
		image.add(numbered(0, 3000)...)
		var running sync.WaitGroup
		for i := range 3 {
			g := d.clone(image, options)
			g.out.(*output).budget = minBudget + 1000*i
			g.add(numbered(3000+100*i, 3100+100*i)...)
			running.Go(func() {
				if err := g.try(); err != nil || len(g.Refused) > 0 {
					d.Error(err, g.Refused)
				}
			})
		}
		running.Wait()
		d.expectNumbers(3300)
	})
}

func TestSeveralGatewaysMakeAndWidenOneTable(t *testing.T) {
	d := setUp(t, "")
	var running sync.WaitGroup
	for i := range 4 {
		g := d.gateway("create: true")
		for n := 100 * i; n < 100*(i+1); n++ {
			g.add(fmt.Sprintf(`{"n":%d,"f%d":1}`, n, n%7))
		}
		running.Go(func() {
			if err := g.Drain(d.Ctx, g.out); err != nil || len(g.Refused) > 0 {
				t.Error(err, g.Refused)
			}
		})
	}
	running.Wait()
	d.expectNumbers(400)
}

// Commits do not wait for the disk on this server, nor does it write its log soon, unless a transaction asks for that.
func TestAKilledServerKeepsWhatItConfirmed(t *testing.T) {
	t.Parallel()
	d := schemaIn(connectortest.New(t), rig.StartPostgres(t, rig.PostgresOptions{
		Config: []string{"synchronous_commit = off", "wal_writer_delay = 10s", "fsync = off"},
	}))
	d.sql("CREATE TABLE t (n int UNIQUE)")
	for i, options := range []string{"", "upsert_on: [n]"} {
		g := d.gateway(options)
		g.send(numbered(20*i, 20*i+10))
		d.Kill()
		must.Fail(t, g.try(numbered(20*i+10, 20*i+20)...), "PostgreSQL at "+d.Addr, "connection refused")
		must.OK(t, d.Postgres.Start())
		g.send(nil)
	}
	d.expectNumbers(40)
}

func TestRowsThatTheDatabaseHasLostAreReported(t *testing.T) {
	d := setUp(t, "CREATE TABLE t (n int)")
	g := d.gateway("")
	g.send(numbered(0, 10))
	d.sql("DELETE FROM t WHERE n >= 6; UPDATE brume_progress SET seq = 6, records = 6")
	must.Equal(t, must.Get(g.out.Open(d.Ctx, g.Store))(t).Lost, 4)
	d.Logged("has lost rows")
}

// Databases out there have this table.
func TestMarksOfTheFirstLayoutAreRead(t *testing.T) {
	d := setUp(t, string(must.Read(t, "testdata/marks-v1.sql"))+"CREATE TABLE t (n int)")
	g := d.gateway("")
	g.run = "0123456789abcdef"
	g.send(numbered(0, 5))
	d.expect("SELECT n FROM t", "3", "4")
}

func TestBatchesShrinkToWhatGetsThroughInTime(t *testing.T) {
	t.Parallel()
	d := schemaIn(connectortest.New(t), rig.StartPostgres(t, rig.PostgresOptions{Config: []string{"fsync = off"}}))
	d.sql(`CREATE TABLE t (n int, pad text);
		CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS
			'BEGIN PERFORM pg_sleep(600) FROM added HAVING count(*) > 30; RETURN NULL; END';
		CREATE TRIGGER slow AFTER INSERT ON t REFERENCING NEW TABLE AS added EXECUTE FUNCTION slow()`)
	g := d.gateway("timeout: 1s")
	for n := range 40 {
		g.add(fmt.Sprintf(`{"n":%d,"pad":%q}`, n, strings.Repeat("x", 500)))
	}
	must.Fail(t, g.try(), "no answer within 1s")
	must.OK(t, g.Drain(d.Ctx, g.out))
	d.expectNumbers(40)
}
