package postgres

import (
	"context"
	"errors"
	"fmt"
	"strconv"
)

// The table of marks has a row for each run that has delivered records. Copies of a store share only the runs of their
// backlog, and other gateways none, so the run alone is the key. A later layout gets a table of another name.
const (
	marksTable  = "brume_progress"
	marksLayout = "(run text PRIMARY KEY, seq bigint NOT NULL, records bigint NOT NULL, " +
		"output text NOT NULL, updated timestamptz NOT NULL)"
)

// A mark says how far the database has got with the records of one run.
type mark struct {
	run string
	// seq is that of the last record, and records counts them.
	seq, records uint64
}

// marks is the table of marks in one schema.
type marks struct {
	db *session
	// name is quoted. output is only for people who read the table.
	name, output string
}

// ensure makes the table if need be. It looks first, since IF NOT EXISTS too needs the right to create.
func (t marks) ensure(ctx context.Context) error {
	rows, err := t.db.query(ctx, "SELECT has_table_privilege(oid, 'SELECT') AND has_table_privilege(oid, 'INSERT') "+
		"AND has_table_privilege(oid, 'UPDATE') FROM pg_class WHERE oid = to_regclass($1)", t.name)
	grant := fmt.Sprintf("GRANT SELECT, INSERT, UPDATE ON %s TO %s", t.name, identifier(t.db.config.User))
	switch {
	case err != nil || len(rows) > 0 && rows[0][0] == "t":
		return err
	case len(rows) > 0:
		return withRemedy(errors.New("permission denied for table "+marksTable), "have its owner run: %s", grant)
	}
	create := "CREATE TABLE IF NOT EXISTS " + t.name + " " + marksLayout
	if err = t.db.define(ctx, create); serverError(err).Code == forbidden {
		return withRemedy(err, "Brume keeps its progress in a table there, so have the schema's owner run: %s; %s",
			create, grant)
	}
	return err
}

func (t marks) read(ctx context.Context, run string) (m mark, _ error) {
	m.run = run
	rows, err := t.db.query(ctx, "SELECT seq, records FROM "+t.name+" WHERE run = $1", run)
	if err != nil || len(rows) == 0 {
		return m, err
	}
	if m.seq, err = strconv.ParseUint(rows[0][0], 10, 64); err == nil {
		m.records, err = strconv.ParseUint(rows[0][1], 10, 64)
	}
	return m, err
}

// move returns the statement that ends each transaction. It fails, by way of a null seq, unless the mark is still at
// from: a copy of the store, or a transaction whose answer was lost, may have delivered the same rows meanwhile.
// It also makes the commit wait for the disk on a server where commits do not.
func (t marks) move(from, to mark) string {
	return fmt.Sprintf(`%sINSERT INTO %s AS m (run, seq, records, output, updated) VALUES (%s, %d, %d, %s, now())
		ON CONFLICT (run) DO UPDATE SET seq = CASE WHEN m.seq = %d THEN excluded.seq END,
			records = excluded.records, output = excluded.output, updated = excluded.updated
		RETURNING CASE WHEN current_setting('synchronous_commit') = 'off'
			THEN set_config('synchronous_commit', 'on', true) END`,
		tag, t.name, literal(to.run), to.seq, to.records, literal(t.output), from.seq)
}

// markMoved reports whether err is the failure of a move.
func markMoved(err error) bool {
	said := serverError(err)
	return said.Code == notNullViolation && said.TableName == marksTable
}
