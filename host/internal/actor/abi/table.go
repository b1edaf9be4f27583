package abi

import (
	"cmp"
	"errors"
	"slices"
)

// maxTables bounds the tables of one actor.
const maxTables = 16

// A TableFile is an actor's request for a table.
type TableFile struct {
	// Param holds the file's path, and Column identifies a row.
	Param  string `json:"param"`
	Column string `json:"column"`
	// Options are the params that say how the file is written.
	Options []string `json:"options"`
}

// A Table is a file of rows that may change. Any goroutine may use it.
type Table interface {
	// Current returns the latest good version.
	Current() Rows
}

// Rows are one version of a Table.
type Rows interface {
	// Find returns a row's other columns as a JSON object.
	Find(id []byte) (row []byte, ok bool)
}

// A ParamError is a table's failure that one of its options is to blame for.
type ParamError struct {
	error
	Param string
}

// BlameParam returns err as a ParamError.
func BlameParam(param string, err error) error { return ParamError{err, param} }

// openTables adds a problem for each table that cannot be read. It also opens those of an actor that has problems,
// since a pipeline is packed with its variables unset, and its tables must go with it.
func (a *guestActor) openTables() {
	d := a.description
	a.tables = make([]Table, min(len(d.Tables), maxTables))
	if a.config.OpenTable == nil {
		return
	}
	for i := range a.tables {
		table, err := a.config.OpenTable(d.Tables[i])
		if err == nil {
			a.tables[i] = table
			continue
		}
		blamed, _ := errors.AsType[ParamError](err)
		param := oneLine([]byte(cmp.Or(blamed.Param, d.Tables[i].Param)))
		if !slices.ContainsFunc(d.Problems, func(p Problem) bool { return p.Param == param }) {
			d.Problems = append(d.Problems, Problem{Param: param, Message: oneLine([]byte(err.Error()))})
		}
	}
}

// pin chooses the version of each table for one call. Reading a new one thus takes none of the guest's time.
func (m *imports) pin(tables []Table) {
	m.rows = m.rows[:0]
	for _, table := range tables {
		var rows Rows
		if table != nil {
			rows = table.Current()
		}
		m.rows = append(m.rows, rows)
	}
}

func (m *imports) row(rows Rows, id []byte) (value []byte, ok bool) {
	if rows == nil {
		return nil, false
	}
	row, ok := rows.Find(id)
	if !ok {
		return nil, false
	}
	m.parsed = appendStr(append(recycle(m.parsed), kindJSON), row)
	return m.parsed, true
}
