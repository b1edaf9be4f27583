package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// insert sends a statement for each row and then one more, in one transaction and one round trip. So rows that have the
// same key apply in order, and each sets only the columns that it has.
func (t *table) insert(ctx context.Context, rows []row, then string) error {
	pipeline := t.db.conn.StartPipeline(ctx)
	var params [][]byte
	for i, r := range rows {
		if i == 0 || !slices.EqualFunc(r.cells, rows[i-1].cells, func(a, b cell) bool { return a.column == b.column }) {
			pipeline.SendPrepare("", t.insertSQL(r.cells), nil)
		}
		params = params[:0]
		for _, c := range r.cells {
			params = append(params, c.text)
		}
		pipeline.SendQueryPrepared("", params, nil, nil)
	}
	pipeline.SendQueryParams(then, nil, nil, nil, nil)

	done, err := 0, pipeline.Sync()
	for err == nil && done <= len(rows) {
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
	if atCommit := pipeline.Close(); err == nil {
		err = atCommit
	}
	switch {
	case err == nil:
		return nil
	case done >= len(rows):
		return &rowError{error: err, row: -1}
	}
	// Such as: unnamed portal parameter $2 = '...'
	failure := &rowError{error: err, row: done}
	for i, c := range rows[done].cells {
		if strings.Contains(serverError(err).Where+" ", fmt.Sprintf("portal parameter $%d ", i+1)) {
			failure.column = c.name
		}
	}
	return failure
}

func (t *table) insertSQL(cells []cell) string {
	var columns, params, updates []string
	for i, c := range cells {
		columns, params = append(columns, c.name), append(params, "$"+strconv.Itoa(i+1))
		if !slices.Contains(t.keys, c.column) {
			updates = append(updates, fmt.Sprintf("%s = excluded.%[1]s", identifier(c.name)))
		}
	}
	values := "DEFAULT VALUES"
	if len(cells) > 0 { // Like COPY, it lets a record set an identity column.
		values = fmt.Sprintf("(%s) OVERRIDING SYSTEM VALUE VALUES (%s)",
			identifiers(columns), strings.Join(params, ", "))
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
