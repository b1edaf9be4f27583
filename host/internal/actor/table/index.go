package table

import (
	"bytes"
	"fmt"
	"hash/maphash"

	"github.com/brume-edge/brume/host/internal/actor/abi"
)

// The bounds on a table: its file, its rows, and those written out as JSON.
const (
	maxFile = 64 << 20
	maxRows = 1_000_000
	maxText = 128 << 20
)

// An index is one version of a table. It holds no pointer for each row, so the garbage collector has nothing to scan.
type index struct {
	// text has the identifiers and the rows that the entries point to.
	text []byte
	// entries is keyed by the hash of an identifier, or by the next free number if another has that hash.
	entries map[uint64]entry
	seed    maphash.Seed
	count   int
	// openEnded says that the file is CSV with no line break after its last row.
	openEnded bool
}

type span struct{ from, to uint32 }

type entry struct {
	id, row span
	line    uint32
	// alias marks another spelling of a row's identifier. If several rows share that spelling, it has no row.
	alias bool
}

// newIndex makes room for about that many rows.
func newIndex(rows int) *index {
	return &index{entries: make(map[uint64]entry, min(rows, maxRows)), seed: maphash.MakeSeed()}
}

func (x *index) at(s span) []byte { return x.text[s.from:s.to:s.to] }

func (x *index) keep(text []byte) span {
	x.text = append(x.text, text...)
	return span{uint32(len(x.text) - len(text)), uint32(len(x.text))}
}

// locate returns the entry of an identifier, or else the slot that is free for it.
func (x *index) locate(id []byte) (e entry, slot uint64, found bool) {
	for slot = maphash.Bytes(x.seed, id); ; slot++ {
		if e, found = x.entries[slot]; !found || bytes.Equal(x.at(e.id), id) {
			return e, slot, found
		}
	}
}

// Find implements abi.Rows.
func (x *index) Find(id []byte) (row []byte, ok bool) {
	e, _, _ := x.locate(id)
	return x.at(e.row), e.row != span{}
}

// add takes a row's identifier as it is written, and as a record would have it, such as 7.0 and 7.
func (x *index) add(id, alias, row []byte, line int64) error {
	old, slot, found := x.locate(id)
	switch {
	case found && !old.alias && bytes.Equal(x.at(old.row), row):
		return nil
	case found && !old.alias:
		return fmt.Errorf("%.60q is also on line %d, with other values; remove one of the rows", id, old.line)
	case len(id) > abi.MaxEntryKey:
		return fmt.Errorf("the row's identifier is longer than %d bytes", abi.MaxEntryKey)
	case x.count == maxRows:
		return fmt.Errorf("a table has at most %d rows", maxRows)
	case len(x.text)+len(id)+len(alias)+len(row) > maxText:
		return fmt.Errorf("the rows take more than %d MiB as JSON; remove the columns that are not needed", maxText>>20)
	}
	e := entry{id: x.keep(id), row: x.keep(row), line: uint32(line)}
	x.entries[slot] = e
	if x.count++; bytes.Equal(alias, id) {
		return nil
	}
	switch other, slot, found := x.locate(alias); {
	case !found:
		x.entries[slot] = entry{id: x.keep(alias), row: e.row, alias: true}
	case other.alias:
		x.entries[slot] = entry{id: other.id, alias: true}
	}
	return nil
}
