package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/format"
)

// A table is where the rows go, as the catalog last showed it.
type table struct {
	db  *session
	log *slog.Logger
	// written is the option table: a name, or a schema and a name.
	written    []string
	upsertOn   []string
	create     bool
	maxColumns int

	schema, name string
	exists       bool
	// copyable is false for a view, and for a table whose rules or row-level security COPY would not apply.
	copyable bool
	columns  []*column
	byName   map[string]*column
	// keys are the columns of upsertOn.
	keys []*column
	// loads counts how often all this has been read.
	loads int
}

type column struct {
	name  string
	index int
	kind  kind
	// hasDefault says that leaving the column out differs from giving it null.
	hasDefault, generated bool
	// used says that a record has had a field for it.
	used bool
}

func names(columns []*column) (list []string) {
	for _, c := range columns {
		list = append(list, c.name)
	}
	return list
}

// String returns the quoted name.
func (t *table) String() string { return identifier(t.schema, t.name) }

// describe finds a table by its name as written, or else in lower case, as SQL stores a name that is not quoted.
// It gives a row for each column, and at least one.
const describe = `
	SELECT coalesce(n.nspname, current_schema()), c.relname,
		c.relkind IN ('r', 'p') AND NOT c.relrowsecurity AND NOT c.relhasrules,
		a.attname, coalesce(base.typname, t.typname), t.typcategory,
		a.atthasdef OR a.attidentity <> '' OR t.typdefault IS NOT NULL, a.attgenerated <> ''
	FROM (SELECT coalesce(to_regclass($1), to_regclass($2)) AS oid) found
	LEFT JOIN pg_class c ON c.oid = found.oid
	LEFT JOIN pg_namespace n ON n.oid = c.relnamespace
	LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
	LEFT JOIN pg_type t ON t.oid = a.atttypid
	LEFT JOIN pg_type base ON base.oid = t.typbasetype
	ORDER BY a.attnum`

// load reads the catalog. A missing table is an error unless it may be created.
func (t *table) load(ctx context.Context) error {
	written := identifier(t.written...)
	rows, err := t.db.query(ctx, describe, written, strings.ToLower(written))
	if err != nil {
		return err
	}
	t.schema, t.name, t.copyable = rows[0][0], rows[0][1], rows[0][2] == "t"
	before := t.byName
	t.loads++
	t.exists, t.columns, t.byName, t.keys = t.name != "", nil, map[string]*column{}, nil
	if !t.exists {
		if t.name = t.written[len(t.written)-1]; len(t.written) > 1 {
			t.schema = t.written[0]
		}
		switch {
		case !t.create:
			return fmt.Errorf("there is no table %s; create it, or set create = true", written)
		case t.schema == "":
			return errors.New("the user has no schema to create a table in; write table as SCHEMA.NAME")
		}
		return nil
	}
	for i, row := range rows {
		if name := row[3]; name != "" {
			c := &column{
				name: name, index: i, kind: kindOf(row[4], row[5]), hasDefault: row[6] == "t", generated: row[7] == "t",
				used: before[name] != nil && before[name].used,
			}
			t.columns, t.byName[name] = append(t.columns, c), c
		}
	}
	for _, name := range t.upsertOn {
		key := cmp.Or(t.byName[name], t.byName[strings.ToLower(name)])
		if key == nil {
			return fmt.Errorf("the table %s has no column %q for upsert_on; it has %.500s",
				t, name, identifiers(names(t.columns)))
		}
		t.keys = append(t.keys, key)
	}
	return nil
}

// A newColumn is for a field that has none.
type newColumn struct{ name, sqlType string }

// systemColumns are in every table, so no other column can have their names.
var systemColumns = []string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}

// widen adds one record's new columns, all or none, and makes the table if need be.
// The error is a format.UnfitError if the record is to blame.
func (t *table) widen(ctx context.Context, wanted []newColumn) error {
	if err := t.canAdd(wanted); err != nil {
		return format.Unfit(err)
	}
	var definitions []string
	for _, c := range wanted {
		definitions = append(definitions, identifier(c.name)+" "+c.sqlType)
	}
	const add = "ADD COLUMN IF NOT EXISTS "
	sql, done := fmt.Sprintf("ALTER TABLE %s %s%s", t, add, strings.Join(definitions, ", "+add)), "added columns"
	if !t.exists {
		if len(t.upsertOn) > 0 {
			definitions = append(definitions, "PRIMARY KEY ("+identifiers(t.upsertOn)+")")
		}
		sql = fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s)", t, strings.Join(definitions, ", "))
		done = "created the table"
	}
	switch err := t.db.define(ctx, sql); {
	case serverError(err).Code == forbidden:
		return withRemedy(err, "turn create off, or have the owner run: %.2000s", sql)
	case serverError(err).Code == tooManyColumns, serverError(err).Code == notInEncoding:
		return format.Unfit(errors.New(reason(err)))
	case err != nil:
		return err
	}
	t.log.Info(done, "table", t.schema+"."+t.name, "columns", strings.Join(definitions, ", "))
	return t.load(ctx)
}

func (t *table) canAdd(wanted []newColumn) error {
	for _, c := range wanted {
		if !t.create {
			return fmt.Errorf("the table %s has no column %.100q; add it, set create = true, "+
				"or list the output's fields", t, c.name)
		}
		if slices.Contains(systemColumns, c.name) {
			return fmt.Errorf("%q is the name of a system column in PostgreSQL; rename the field", c.name)
		}
		if err := checkName(c.name); err != nil {
			return fmt.Errorf("%w; rename the field", err)
		}
	}
	if len(t.columns)+len(wanted) > t.maxColumns {
		return fmt.Errorf("with %q, the table %s would have more than %d columns; raise max_columns, "+
			"or put such fields into an object", wanted[0].name, t, t.maxColumns)
	}
	for _, key := range t.upsertOn {
		if !t.exists && !slices.ContainsFunc(wanted, func(c newColumn) bool { return c.name == key }) {
			return errNoKey(key)
		}
	}
	return nil
}

func errNoKey(name string) error {
	return fmt.Errorf("the record has no %q, which upsert_on names", name)
}
