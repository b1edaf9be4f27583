package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/brume-edge/brume/host/internal/core/stream"
)

// insert is copy with a statement for each row, all in one round trip. So rows that have the same key apply in order,
// and each sets only the columns that it has.
func (r *row) insert(ctx context.Context, records []stream.Outgoing, last func(sent int) string) attempt {
	pipeline, a := r.table.db.conn.StartPipeline(ctx), attempt{row: -1}
	var prepared []*column
	var params [][]byte
	for text := []byte{}; a.sent < len(records) && r.takes(ctx, &records[a.sent]); a.sent++ {
		if a.sent == 0 || !slices.Equal(r.columns, prepared) {
			prepared = append(prepared[:0], r.columns...)
			pipeline.SendPrepare("", r.table.insertSQL(prepared), nil)
		}
		params, text = params[:0], text[:0]
		for _, c := range r.columns {
			var param []byte
			if raw, start := r.values[c.index], len(text); !isNull(raw) {
				text = c.kind.appendValue(text, raw)
				param = text[start:]
			}
			params = append(params, param)
		}
		pipeline.SendQueryPrepared("", params, nil, nil)
	}
	pipeline.SendQueryParams(last(a.sent), nil, nil, nil, nil)

	var done int
	if done, a.err = finish(pipeline); a.err != nil && done < a.sent && r.takes(ctx, &records[done]) {
		a.row = done
		for i, c := range r.columns { // Such as: unnamed portal parameter $2 = '...'
			if strings.Contains(serverError(a.err).Where+" ", fmt.Sprintf("portal parameter $%d ", i+1)) {
				a.column = c.name
			}
		}
	}
	return a
}

// finish sends a pipeline's statements as one transaction, and returns how many of them succeeded.
func finish(pipeline *pgconn.Pipeline) (done int, err error) {
	for err = pipeline.Sync(); err == nil; {
		var result any
		result, err = pipeline.GetResults()
		if reader, ok := result.(*pgconn.ResultReader); ok {
			if _, err = reader.Close(); err == nil {
				done++
			}
		} else if result == nil {
			break
		}
	}
	return done, cmp.Or(err, pipeline.Close())
}

func (t *table) insertSQL(columns []*column) string {
	var params, updates []string
	for i, c := range columns {
		params = append(params, "$"+strconv.Itoa(i+1))
		if !slices.Contains(t.keys, c) {
			updates = append(updates, fmt.Sprintf("%s = excluded.%[1]s", identifier(c.name)))
		}
	}
	values := "DEFAULT VALUES"
	if len(columns) > 0 { // Like COPY, it lets a record set an identity column.
		values = fmt.Sprintf("(%s) OVERRIDING SYSTEM VALUE VALUES (%s)",
			identifiers(names(columns)), strings.Join(params, ", "))
	}
	sql := fmt.Sprintf("%sINSERT INTO %s %s", tag, t, values)
	if len(t.keys) == 0 {
		return sql
	}
	action := "NOTHING"
	if len(updates) > 0 {
		action = "UPDATE SET " + strings.Join(updates, ", ")
	}
	return fmt.Sprintf("%s ON CONFLICT (%s) DO %s", sql, identifiers(names(t.keys)), action)
}
