package json

import (
	"cmp"
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// A level is what is wanted from one object or array, and how that looked last time.
type level struct {
	// slots holds the members that a field names or passes through.
	slots map[string]*slot
	// parents holds the slots that fields pass through, longest name first.
	parents []*slot
	// repeats pairs each field that is asked for again with its first place in the row.
	repeats [][2]int
	layout
}

// A slot is a member of interest.
type slot struct {
	name string
	// field is the place in the row of the field with this very name, or -1.
	field int

	// paths are the fields that may lie inside the member, without its name, and
	// targets their places in the row. What child finds of them is in row.
	paths   []string
	targets []int
	row     []record.Value
	// child is made when first needed: a name with n dots can be cut in 2^n ways.
	child *level
	// filled says that row is of the object being read.
	filled bool
}

func newLevel(fields []string) *level {
	l := &level{slots: make(map[string]*slot, len(fields))}
	slotFor := func(name string) *slot {
		if l.slots[name] == nil {
			l.slots[name] = &slot{name: name, field: -1}
		}
		return l.slots[name]
	}
	for i, field := range fields {
		whole := slotFor(field)
		if whole.field >= 0 {
			l.repeats = append(l.repeats, [2]int{i, whole.field})
			continue
		}
		whole.field = i
		for dot := len(field); ; {
			if dot = strings.LastIndexByte(field[:dot], '.'); dot < 0 {
				break
			}
			parent := slotFor(field[:dot])
			if parent.paths == nil {
				l.parents = append(l.parents, parent)
			}
			parent.paths, parent.targets = append(parent.paths, field[dot+1:]), append(parent.targets, i)
		}
	}
	slices.SortFunc(l.parents, func(a, b *slot) int { return cmp.Compare(len(b.name), len(a.name)) })
	return l
}

// begin readies row for a new object or array.
func (l *level) begin(row []record.Value) {
	clear(row)
	for _, parent := range l.parents {
		parent.filled = false
	}
}

// end fills the fields that no member matched literally from the members that they pass through.
func (l *level) end(row []record.Value) {
	for _, parent := range l.parents {
		if !parent.filled {
			continue
		}
		for i, target := range parent.targets {
			if row[target].Kind == record.Missing {
				row[target] = parent.row[i]
			}
		}
	}
	for _, repeat := range l.repeats {
		row[repeat[0]] = row[repeat[1]]
	}
}
