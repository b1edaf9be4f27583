// Package lookup is the standard actor that adds a row of a table to each record.
package lookup

import (
	"cmp"

	"github.com/brume-edge/brume/sdk/go/actor"
)

// New returns the actor.
func New() actor.Actor { return &lookup{} }

type lookup struct {
	table   actor.Table
	on      actor.Field
	missing actor.Port
	missed  actor.Counter
}

func (l *lookup) Setup(s *actor.Setup) error {
	s.Describe("lookup", "Adds the columns of a row in a CSV or JSON file to each record.")

	file := s.Param("table", "The CSV or JSON file. It is read again when it changes.")
	on := s.Param("on", "The record's field that identifies its row.").Required()
	l.on = on.Identifier()
	column := s.Param("column", "The table's column that holds those identifiers. Default: the same name as on.")
	l.table = s.Table(file, cmp.Or(column.String(), on.String()),
		s.Param("encoding", "How the file's text is encoded, such as windows-1252. Default: UTF-8."),
		s.Param("delimiter", "CSV: the character between cells. Default: detected."),
		s.Param("decimal", "CSV: the decimal mark. Default: detected."))
	l.missing, l.missed = s.OptionalPort("missing"), s.Counter("missing")
	return nil
}

func (l *lookup) Receive(ctx *actor.Context, rec actor.Record) error {
	if row, ok := l.table.Row(ctx, rec.Value(l.on)); ok {
		ctx.Emit().Merged().SendValue(row)
		return nil
	}
	l.missed.Add(ctx, 1)
	ctx.Emit().To(l.missing).Forward()
	return nil
}
