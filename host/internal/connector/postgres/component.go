// Package postgres writes records to a table of PostgreSQL, exactly once.
//
// Each batch is one transaction, which also moves the output's mark in the table brume_progress. So the database alone
// says what has been delivered, and the output stores no position.
package postgres

import (
	"slices"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/encode"
)

// Output describes the postgres output.
func Output() connector.Output {
	spec := service.NewConfigSpec().
		Summary("Writes each record as a row of a PostgreSQL or TimescaleDB table, exactly once.").
		Description("Fields go to the columns of their names. Progress is kept beside the table, in `brume_progress`.").
		Fields(
			service.NewStringField("url").
				Description("The database, as `postgres://USER:PASSWORD@HOST:5432/DATABASE`, "+
					"with parameters such as `sslmode` as for `psql`."),
			service.NewStringField("password").Default("").Secret().
				Description("The password, in place of the URL's. It needs no percent-encoding here."),
			service.NewStringField("table").Description("The table, as `NAME` or `SCHEMA.NAME`."),
			service.NewBoolField("create").Default(false).
				Description("Make the table if it is missing, and add a column for each new field. "+
					"Otherwise a record with a field that has no column is a dead letter."),
			service.NewStringListField("upsert_on").Default([]string{}).
				Description("The columns of a unique index. A record that matches a row in all of them updates it. "+
					"`create` makes them the primary key."),
			service.NewStringField("time_column").Default("").
				Description("A column that gets the record's event time, in place of any field of that name."),
			service.NewIntField("max_columns").Default(500).Advanced().
				Description("The most columns to which `create` widens the table. "+
					"A record that needs more is a dead letter."),
			service.NewDurationField("timeout").Default("30s").Advanced().
				Description("How long connecting, or one transaction, may take. Batches shrink to fit a slow link."),
			connector.TLSField(),
		)
	return connector.Output{
		Name: "postgres", Spec: spec, New: connector.WithOptions(newOutput),
		Capabilities: connector.Capabilities{
			Delivery: connector.ExactlyOnce, Migration: connector.Movable, Files: filesInURL,
		},
	}
}

func newOutput(o *connector.Options, env connector.Env) (stream.Output, error) {
	out := &output{env: env, db: &session{timeout: o.Duration("timeout")}, budget: maxBudget}
	out.table = &table{
		db: out.db, log: env.Log, create: o.Flag("create"), maxColumns: o.Count("max_columns"),
		upsertOn: o.Texts("upsert_on"),
	}
	out.row = row{table: out.table, timeColumn: o.Text("time_column"), timeFields: timeFields(env.Inputs)}

	written := o.Text("table")
	out.table.written = strings.SplitN(written, ".", 2)
	checkNames(o, "table", out.table.written...)
	if strings.Contains(written, "{") {
		o.Fail("table", "cannot depend on the record; give each table an output of its own")
	}
	checkNames(o, "upsert_on", out.table.upsertOn...)
	if out.row.timeColumn != "" {
		checkNames(o, "time_column", out.row.timeColumn)
	}
	if name := env.Format.Name; name != "" && name != record.FormatJSON {
		o.Fail("table", "takes a record's fields as columns, so it has no use for the format %s; remove format", name)
	}
	if o.Err != nil {
		return nil, o.Err
	}
	var err error
	if out.db.config, err = connectionConfig(o, env); err != nil {
		return nil, err
	}
	out.row.encoder, err = encode.New(env.Encoding(""))
	return out, err
}

func checkNames(o *connector.Options, option string, names ...string) {
	for i, name := range names {
		if err := checkName(name); err != nil {
			o.Fail(option, "%w", err)
		} else if option == "upsert_on" && slices.Contains(names[:i], name) {
			o.Fail(option, "has %q twice", name)
		}
	}
}
