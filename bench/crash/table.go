package crash

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/brume-edge/brume/internal/rig"
)

// A table takes the results in PostgreSQL, behind a link that can be cut. It has no key that would stop a repeat.
type table struct {
	*rig.Postgres
	link *rig.Proxy

	count   int
	counted time.Time
}

func newTable() (_ *table, err error) {
	t := &table{}
	if t.Postgres, err = rig.NewPostgres(rig.PostgresOptions{}); err != nil {
		return nil, err
	}
	_, err = t.Query("CREATE TABLE results " +
		"(place bigserial, key text, index bigint, count bigint, chain bigint, lagged bigint)")
	if err == nil {
		t.link, err = rig.NewProxy(t.Addr)
	}
	if err != nil {
		t.Postgres.Close()
		return nil, err
	}
	return t, nil
}

func (t *table) output() string {
	return fmt.Sprintf(`postgres = { url = %q, table = "results" }`, t.URLAt(t.link.Addr))
}

// Count is how many rows Brume claims, which is quick to learn and serves only to pace the trial.
func (t *table) Count() int {
	if time.Since(t.counted) > 50*time.Millisecond {
		if rows, err := t.Query("SELECT coalesce(sum(records), 0) FROM brume_progress"); err == nil {
			t.count, _ = strconv.Atoi(rows[0])
		}
		t.counted = time.Now()
	}
	return t.count
}

// text returns the rows in order, as the file output writes them.
func (t *table) text() (string, error) {
	rows, err := t.Query("SELECT row_to_json(r) " +
		"FROM results, LATERAL (SELECT key, index, count, chain, lagged) r ORDER BY place")
	return strings.Join(rows, "\n") + "\n", err
}

// killAndRestart has the server recover from SIGKILL.
func (t *table) killAndRestart() error {
	t.Kill()
	return t.Start()
}

func (t *table) Close() {
	t.link.Close()
	t.Postgres.Close()
}
