package actor

import (
	"strconv"
	"strings"
)

// maxIdentifier bounds the bytes of the text that finds a row.
const maxIdentifier = 1024

// A Table is a CSV or JSON file of rows, which all keys share. Brume reads and indexes it, reads it again when it
// changes, and takes it along when the pipeline is packed or moved.
type Table struct{ ordinal uint32 }

type tableFile struct {
	param, column string
	options       []string
}

// Table declares the table in the file that a param names, whose rows are identified by a column. The options, if any,
// are params named encoding, delimiter or decimal, which mean what they do for an input.
func (s *Setup) Table(file *Param, column string, options ...*Param) Table {
	s.mustBeOpen(file.name)
	if file.parent != &s.params {
		panic("the file of a table must be named by a param of its own, not by " + file.path())
	}
	file.expect("text", file.Required().String() != "", "the name of a file")
	declared := tableFile{param: file.name, column: column}
	for _, option := range options {
		option.expect("text", option.String() != "", "text that is not empty")
		declared.options = append(declared.options, option.name)
	}
	s.tables = append(s.tables, declared)
	return Table{uint32(len(s.tables))}
}

// Row returns the other columns of the row that id identifies, as a JSON object: see [Context.Unfold].
// Identifiers match by their spelling, so read id from a field that [Setup.Identifier] has declared.
func (t Table) Row(ctx *Context, id Value) (row Value, ok bool) {
	switch {
	case t.ordinal == 0:
		panic("a Table was not declared; assign it from Setup.Table")
	case !id.Present():
		return Value{}, false
	case id.kind == KindInt:
		ctx.entry = strconv.AppendInt(ctx.entry[:0], int64(id.bits), 10)
		return t.find(ctx, ctx.entry)
	}
	text := id.String()
	if row, ok = t.find(ctx, bytesOf(text)); !ok && id.kind == KindJSON && strings.HasSuffix(text, ".0") {
		return t.find(ctx, bytesOf(text[:len(text)-2])) // Many senders write 7 as 7.0.
	}
	return row, ok
}

func (t Table) find(ctx *Context, id []byte) (row Value, ok bool) {
	if len(id) > maxIdentifier {
		return Value{}, false
	}
	encoded, ok := ctx.imports.Get(ctx.key, uint32(len(ctx.setup.collections))+t.ordinal-1, id)
	if ok {
		row, _ = cutValue(encoded)
	}
	return row.keep(&ctx.arena), ok
}
