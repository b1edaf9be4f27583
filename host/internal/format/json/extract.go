package json

import (
	"bytes"
	"strconv"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// ValueField names a document that is not an object.
const ValueField = "value"

// maxLevels bounds the nested levels that an extractor keeps between documents.
const maxLevels = 4096

type extractor struct {
	scanner
	fields []string
	root   *level
	levels int
	buf    []byte
	texts  record.Slab
}

// NewExtractor returns an Extractor of the named fields, which refuses documents
// nested deeper than maxDepth. Zero means the default.
//
// A name is matched literally first, then as a dotted path. Each step of the path
// may itself hold dots, and the longest step that leads to a value wins. A number
// indexes an array. Of members with the same name, the last counts. A document
// that is not an object is the field "value".
func NewExtractor(fields []string, maxDepth int) record.Extractor {
	if maxDepth <= 0 {
		maxDepth = record.DefaultMaxDepth
	}
	return &extractor{scanner: scanner{maxDepth: min(maxDepth, depthLimit)}, fields: fields, root: newLevel(fields)}
}

func (x *extractor) Extract(doc []byte, row []record.Value) error {
	if x.levels > maxLevels {
		x.root, x.levels = newLevel(x.fields), 0
	}
	x.root.begin(row)
	i := skipSpace(doc, 0)
	if peek(doc, i) == '{' {
		i = x.members(x.root, doc, i, 1, row)
	} else {
		i = x.member(x.root.slots[ValueField], doc, i, 0, row)
	}
	x.root.end(row)
	return x.finish(doc, i)
}

// members reads the object at i into row.
func (x *extractor) members(l *level, doc []byte, i, depth int, row []record.Value) int {
	l.tick()
	for n := 0; ; n++ {
		n, i = l.follow(n, doc, i, row)
		var wanted *slot
		if n < len(l.members) && bytes.HasPrefix(doc[i:], l.members[n].lead) {
			wanted, i = l.members[n].slot, skipSpace(doc, i+len(l.members[n].lead))
		} else {
			name, next := x.nextMember(doc, i, n == 0)
			if name == nil {
				return next
			}
			wanted = l.slots[string(unquote(&x.buf, name))]
			l.learn(n, doc[i:next], doc[next:], wanted)
			i = next
		}
		if i = x.member(wanted, doc, i, depth, row); i == failed {
			return failed
		}
	}
}

// elements reads the array at i into row.
func (x *extractor) elements(l *level, doc []byte, i, depth int, row []record.Value) int {
	var index [20]byte
	for n := int64(0); ; n++ {
		var more bool
		if i, more = x.nextElement(doc, i, n == 0); !more {
			return i
		}
		wanted := l.slots[string(strconv.AppendInt(index[:0], n, 10))]
		if i = x.member(wanted, doc, i, depth, row); i == failed {
			return failed
		}
	}
}

// member reads the value at i for s, which is nil if the value is not wanted.
func (x *extractor) member(s *slot, doc []byte, i, depth int, row []record.Value) int {
	if s == nil {
		return x.value(doc, i, depth)
	}
	s.filled = false
	var end int
	switch c := peek(doc, i); {
	case c == '"' && s.field >= 0:
		return x.textMember(doc, i, &row[s.field])
	case (c == '{' || c == '[') && s.paths != nil:
		end = x.descend(s, doc, i, depth+1)
	default:
		end = x.value(doc, i, depth)
	}
	if end != failed && s.field >= 0 {
		setLiteral(&row[s.field], doc[i:end:end])
	}
	return end
}

func (x *extractor) textMember(doc []byte, i int, v *record.Value) int {
	end, plain := x.text(doc, i)
	if end == failed {
		return failed
	}
	text := doc[i+1 : end-1 : end-1]
	if !plain && !isVerbatim(text) {
		text = x.texts.Copy(unquote(&x.buf, doc[i:end]))
	}
	set(v, record.Text, 0, text)
	return end
}

// descend reads the fields that lie inside the object or array at i.
func (x *extractor) descend(s *slot, doc []byte, i, depth int) int {
	if depth > x.maxDepth {
		return x.tooDeep(i)
	}
	if s.child == nil {
		s.child, s.row = newLevel(s.paths), make([]record.Value, len(s.paths))
		x.levels++
	}
	s.child.begin(s.row)
	if doc[i] == '{' {
		i = x.members(s.child, doc, i, depth, s.row)
	} else {
		i = x.elements(s.child, doc, i, depth, s.row)
	}
	s.child.end(s.row)
	s.filled = true
	return i
}
