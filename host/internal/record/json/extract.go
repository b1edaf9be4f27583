package json

import (
	"bytes"
	"strconv"

	"github.com/brume-edge/brume/host/internal/record"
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
	kept   record.Keeper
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
	for n := 0; ; n++ {
		if n < len(l.layout) {
			var done int
			done, i = follow(l.layout[n:], doc, i, row)
			n += done
		}
		var wanted *slot
		if n < len(l.layout) && bytes.HasPrefix(doc[i:], l.layout[n].lead) {
			wanted, i = l.layout[n].slot, skipSpace(doc, i+len(l.layout[n].lead))
		} else {
			name, next := x.nextMember(doc, i, n == 0)
			if name == nil {
				return next
			}
			wanted = l.slots[string(unquote(&x.buf, name))]
			l.learn(n, doc[i:next], wanted)
			i = next
		}
		if i = x.member(wanted, doc, i, depth, row); i == failed {
			return failed
		}
	}
}

// follow is the hot loop. It reads members for as long as they come as predicted
// and hold short unsigned numbers, and returns how many it read and where they
// end. It calls nothing, so that its variables stay in registers.
func follow(layout []prediction, doc []byte, i int, row []record.Value) (n, end int) {
	// A lead of 16 bytes, and a number of up to 15 with the byte after it.
	const window = 32
	for n := range layout {
		p := &layout[n]
		size := uint(len(p.lead))
		if len(doc)-i < window || size > 16 {
			return n, i
		}
		w := (*[window]byte)(doc[i : i+window])
		if (load(w[:], 0)^p.words[0])&p.masks[0]|(load(w[:], 8)^p.words[1])&p.masks[1] != 0 {
			return n, i
		}
		number := uint64(w[size] - '0')
		if number > 9 {
			return n, i
		}
		size++
		if w[size] != ',' {
			if number == 0 && w[size] != '.' {
				return n, i
			}
			for ; size < window-1 && isDigit(w[size]) && size-uint(len(p.lead)) < 18; size++ {
				number = number*10 + uint64(w[size]-'0')
			}
			if size < window-2 && w[size] == '.' && p.slot == nil && isDigit(w[size+1]) {
				for size += 2; size < window-1 && isDigit(w[size]); {
					size++
				}
			}
			if w[size%window] != ',' {
				return n, i
			}
		}
		if s := p.slot; s != nil {
			if s.paths != nil {
				return n, i
			}
			v := &row[s.field]
			if v.Kind != record.Missing {
				return n, i
			}
			v.Kind, v.Bits = record.Int, number
		}
		i += int(size)
	}
	return len(layout), i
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
		row[s.field] = literal(doc[i:end:end])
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
		text = x.kept.Copy(unquote(&x.buf, doc[i:end]))
	}
	*v = record.TextValue(text)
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
