package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// A database is a PostgreSQL that a site's pipelines reach as ${DATABASE_URL}, over a link.
type database struct {
	*rig.Postgres
	t    *testing.T
	link *rig.Proxy
}

func (s *site) postgres() database {
	// A process that is killed loses nothing that it has written, with or without fsync.
	server := rig.StartPostgres(s.t, rig.PostgresOptions{Config: []string{"fsync = off"}})
	d := database{server, s.t, rig.StartProxy(s.t, server.Addr)}
	s.setenv("DATABASE_URL", d.URLAt(d.link.Addr))
	return d
}

func toPostgres(from string) string {
	return fmt.Sprintf("\n[output.history]\nfrom = [%q]\n", from) +
		`postgres = { url = "${DATABASE_URL}", table = "history", create = true }` + "\n"
}

// count is 0 while there is no table.
func (d database) count(from string) (n int) {
	if rows, err := d.Query("SELECT count(*) FROM " + from); err == nil {
		n, _ = strconv.Atoi(rows[0])
	}
	return n
}

func (d database) await(p *process, from string, n int) {
	d.t.Helper()
	p.until(fmt.Sprint(n, " rows in ", from), func() bool { return d.count(from) >= n })
}

func (d database) has(sql string, want []string) {
	d.t.Helper()
	sameLines(d.t, must.Get(d.Query(sql))(d.t), want)
}

func TestTheHistorianFillsItsPanel(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.must(os.CopyFS(s.dir, os.DirFS(filepath.Join(root, "examples", "historian"))))
	broker, db := s.mosquitto(rig.MosquittoOptions{}), s.postgres()
	p := broker.subscribed("plant/readings", func() *process { return s.start("run", "historian.toml") })
	broker.pub("plant/readings", lines(s.read("readings.jsonl")))
	db.await(p, "means", 4)
	p.stop().neverSaid("WARN")

	shown := blocks(s.read("README.md"))
	db.has(strings.Replace(shown[1].text, "$__timeFilter(start)",
		"start BETWEEN '2025-05-01T08:00:00Z' AND '2025-05-01T08:01:59Z'", 1), lines(shown[2].text))
}

// gatedTable holds up the COMMIT of every 5000th row until the gate has been moved past it.
const gatedTable = `
CREATE TABLE history (n float8);
CREATE TABLE gate AS SELECT 0 AS passed;
CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS
	'BEGIN WHILE NEW.n > (SELECT passed FROM gate) LOOP PERFORM pg_sleep(0.02); END LOOP; RETURN NULL; END';
CREATE CONSTRAINT TRIGGER hold AFTER INSERT ON history INITIALLY DEFERRED
	FOR EACH ROW WHEN (NEW.n::int % 5000 = 0) EXECUTE FUNCTION hold()`

func TestEachRowArrivesOnceThoughEitherSideIsKilledInACommit(t *testing.T) {
	t.Parallel()
	const rows = 20_000
	s := newSite(t)
	db := s.postgres()
	must.Get(db.Query(gatedTable))(t)
	records := numbers(1, rows)
	for i := 2500; i < rows; i += 5000 {
		records[i] += "\n" + `{"n":"none"}`
	}
	s.write("in.jsonl", asLines(records))
	s.write("p.toml", `input.in.file.paths = ["in.jsonl"]`+toPostgres("in"))
	start := func() *process { return s.start("run", "--state", "kept", "p.toml") }
	p := start()
	for gate := 5000; gate <= rows; gate += 5000 {
		db.await(p, "pg_stat_activity WHERE wait_event = 'PgSleep'", 1)
		if gate%10_000 == 0 {
			db.Kill() // The commit is undone.
			s.must(db.Start())
		} else {
			p.Kill() // The commit goes on, and the next run sends the same rows meanwhile.
			p = start()
			db.await(p, "pg_stat_activity WHERE wait_event_type = 'Lock'", 1)
		}
		must.Get(db.Query(fmt.Sprint("UPDATE gate SET passed = ", gate)))(t)
		db.await(p, "history", gate)
	}
	p.exits(3)
	db.has("SELECT n FROM history ORDER BY n", series("%d", 1, rows))
	letters := s.run(0, "state", "dead", "--state", "kept", "p.toml").Stdout.String()
	must.Equal(t, strings.Count(letters, "invalid input syntax for type double precision"), rows/5000)
}

func TestAWrongPasswordHoldsTheRowsAndAnOlderCopyDoublesNone(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	db := s.postgres()
	s.setenv("BRUME_TOKEN", steerToken)
	s.write("p.toml", "input.in.stdin = {}\noutput.print = { from = [\"in\"], stdout = {} }"+toPostgres("in"))
	wrong := *s
	wrong.env = append(slices.Clone(s.env), "DATABASE_URL="+strings.Replace(db.URL(), "plant-", "wrong-", 1))
	wrong.stdin = asLines(numbers(1, 20))
	p, url := wrong.serve("--state", "kept", "p.toml")
	p.printed(20)
	const cause = "password authentication failed"
	api := must.Get(client.New(client.Options{URL: url, Token: steerToken}))(t)
	var status string
	p.says(cause).until("the cause in the API", func() bool {
		status = fmt.Sprintf("%+v", must.Get(api.Pipeline(t.Context(), "p"))(t))
		return strings.Contains(status, cause)
	})
	if p.stop().neverSaid("s3cret"); strings.Contains(status, "s3cret") {
		t.Error(status)
	}

	s.copyFolder("kept", "copy")
	s.run(0, "state", "export", "--state", "kept", "p.toml", "p.savepoint")
	s.run(0, "state", "import", "--as", "copy", "--state", "imported", "p.toml", "p.savepoint")
	for i, state := range []string{"kept", "copy", "imported"} {
		s.stdin = asLines(numbers(21+10*i, 30+10*i))
		s.run(0, "run", "--state", state, "p.toml").neverSaid("WARN")
	}
	db.has("SELECT n FROM history ORDER BY n", series("%d", 1, 50))
}

func TestPostgresOutputsWithinOneKeepTheirOwnProgress(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	db := s.postgres()
	s.stdin = asLines(numbers(1, 100))
	s.write("p.toml", `
input.in.stdin = {}
output.both.from = ["in"]
output.both.switch.cases = [
  { check = "this.n > 50", output.postgres = { url = "${DATABASE_URL}", table = "t", create = true } },
  { output.postgres = { url = "${DATABASE_URL}", table = "t", create = true } },
]`)
	s.run(0, "run", "p.toml")
	db.has("SELECT n FROM t ORDER BY n", series("%d", 1, 100))
}

func TestAMeshWritesEachRowOnce(t *testing.T) {
	g := newGateways(t, "gw1", "gw2", "gw3")
	db := g.postgres()
	g.write("files/p.toml", g.read("files/p.toml")+toPostgres("tally"))
	g.boot()
	db.await(g.results, "history", 1)
	old := g.owner()
	g.publish(200)
	g.members[old].Kill()
	g.flows()
	db.await(g.results, fmt.Sprint("history WHERE index = ", g.published), 1)
	db.has("SELECT index FROM history WHERE index > 0 ORDER BY count", series("%d", 1, g.published))
	db.has("SELECT count(*) = max(count) AND count(*) = count(DISTINCT count) FROM history", []string{"t"})
}

func TestHostsWithStateInKafkaWriteEachRowOnce(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 4, rig.KafkaOptions{Own: true})
	db := f.postgres()
	f.write("fleet.toml", fleetPipeline+toPostgres("readings"))
	var last *fleetHost
	f.underLoad(func() {
		first := f.host("a").runs(4)
		db.await(first.process, "history", 100)
		last = f.host("b").runs(2)
		first.Kill()
		last.runs(4)
	})
	db.await(last.process, "(SELECT DISTINCT n FROM history) d", f.sent)
	last.stop()
	db.has("SELECT n FROM history ORDER BY n", series("%d", 0, f.sent-1))
}

func TestAMigrationWritesEachRowOnce(t *testing.T) {
	t.Parallel()
	s := newSteered(t, toPostgres("tally"))
	db, args := s.postgres(), append(slices.Clone(accepting), "--allow-var", "DATABASE_URL")
	var source *mover
	s.broker.subscribed("in", func() *process {
		source = s.mover("a", append(args, "p.toml")...)
		return source.process
	})
	target := s.mover("b", args...)
	s.underLoad(100, func() {
		db.await(source.process, "history", 1)
		source.moveTo(target).exits(0)
		target.works()
		db.link.Stall() // It leaves with a transaction under way, which may yet commit.
		target.works()
		target.moveTo(source).exits(0)
		db.link.Resume()
	})
	db.await(source.process, "(SELECT DISTINCT n FROM history) d", s.sent)
	source.stop()
	must.Equal(t, db.count("history"), s.sent)
}
