package postgres

import (
	"fmt"
	"testing"

	"github.com/brume-edge/brume/host/internal/connector/connectortest"
	"github.com/brume-edge/brume/internal/rig"
)

func TestPostgresOutputConforms(t *testing.T) {
	for name, options := range map[string]string{"Copy": "", "Upsert": ", upsert_on: [n]"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			connectortest.TestOutput(t, Output(), func(s *connectortest.Sink) {
				d := newDatabase(s.Harness)
				// The trigger counts what an upsert would hide.
				d.sql(`CREATE TABLE t (n int); CREATE TABLE seen (place serial, n int);
					CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
						'BEGIN INSERT INTO ` + d.schema + `.seen (n) VALUES (NEW.n); RETURN NEW; END';
					CREATE TRIGGER note BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION note()`)
				if options != "" {
					d.sql("CREATE UNIQUE INDEX ON t (n)")
				}
				s.Link, s.Unfit = rig.StartProxy(s, d.Addr), `{"n":"many"}`
				s.Options = fmt.Sprintf("{url: %q, table: %s.t%s}", d.URLAt(s.Link.Addr), d.schema, options)
				s.Received = func() []string { return d.sql(`SELECT '{"n":' || n || '}' FROM seen ORDER BY place`) }
			})
		})
	}
}
