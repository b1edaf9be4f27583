package pipeline

import (
	"strconv"
	"strings"
)

// maxNesting bounds the length of a path. The TOML parser's memory grows with the square of it.
const maxNesting = 64

// A place is where a key or a list's element is first written.
type place struct {
	line, offset int
	// firstText and lastText are the lines that a multi-line string's text covers.
	firstText, lastText int
	// tables counts the [[headers]] with this path so far.
	tables int
	below  places
	// start and end are the offsets around a value that follows an = or is in a list.
	start, end int
	// tail is where a key can be added to a table that has a header or braces.
	tail   int
	inline bool
}

type places map[string]*place

// find returns the place of the deepest known part of path.
func (ps places) find(path []string) *place {
	at := &place{below: ps}
	for _, key := range path {
		next := at.below[key]
		if next == nil {
			break
		}
		at = next
	}
	return at
}

// A locator finds the places in TOML text, which the TOML parser does not report.
// It validates nothing: on malformed text it only has to terminate.
type locator struct {
	text     string
	at, line int
	tooDeep  int      // the first line with a path longer than maxNesting
	comments [][2]int // where each starts and ends
}

func locate(text string) (found places, tooDeep int) {
	return (&locator{text: text, line: 1}).document()
}

// withoutComments keeps every line where it is.
func withoutComments(text string) string {
	l := &locator{text: text, line: 1}
	l.document()
	var out strings.Builder
	from := 0
	for _, comment := range l.comments {
		out.WriteString(text[from:comment[0]])
		from = comment[1]
	}
	return out.String() + text[from:]
}

func (l *locator) document() (found places, tooDeep int) {
	root := &place{below: places{}}
	table, depth := root, 0
	for l.skipBlank(); l.more(); l.skipBlank() {
		switch {
		case l.take("[["):
			list, n := l.key(root, 0)
			table, depth = l.child(list, strconv.Itoa(list.tables)), n+1
			list.tables++
			l.take("]]")
			table.tail = l.at
		case l.take("["):
			table, depth = l.key(root, 0)
			l.take("]")
			table.tail = l.at
		default:
			l.pair(table, depth)
		}
	}
	return root.below, l.tooDeep
}

func (l *locator) more() bool { return l.at < len(l.text) && l.tooDeep == 0 }

func (l *locator) sees(prefix string) bool { return strings.HasPrefix(l.text[l.at:], prefix) }

func (l *locator) take(prefix string) bool {
	if !l.sees(prefix) {
		return false
	}
	l.advance(len(prefix))
	return true
}

func (l *locator) advance(n int) {
	end := min(l.at+n, len(l.text))
	l.line += strings.Count(l.text[l.at:end], "\n")
	l.at = end
}

// until moves up to the next of the given bytes, and returns what it passed.
func (l *locator) until(stops string) string {
	rest := l.text[l.at:]
	if n := strings.IndexAny(rest, stops); n >= 0 {
		rest = rest[:n]
	}
	l.advance(len(rest))
	return rest
}

func (l *locator) skipBlank() {
	for l.more() {
		switch l.text[l.at] {
		case ' ', '\t', '\r', '\n':
			l.advance(1)
		case '#':
			start := l.at
			l.until("\n")
			l.comments = append(l.comments, [2]int{start, l.at})
		default:
			return
		}
	}
}

func (l *locator) child(parent *place, key string) *place {
	if parent.below == nil {
		parent.below = places{}
	}
	if parent.below[key] == nil {
		parent.below[key] = &place{line: l.line, offset: l.at}
	}
	return parent.below[key]
}

// key reads a dotted key, and returns its place and depth.
func (l *locator) key(at *place, depth int) (*place, int) {
	for {
		l.skipBlank()
		if l.sees(`"`) || l.sees("'") {
			at = l.child(at, l.quoted())
		} else {
			at = l.child(at, l.until(" \t\r\n.=]"))
		}
		if depth++; depth > maxNesting {
			l.tooDeep = l.line
		}
		if l.skipBlank(); !l.more() || !l.take(".") {
			return at, depth
		}
		if at.tables > 0 {
			at = l.child(at, strconv.Itoa(at.tables-1))
		}
	}
}

// pair reads key = value. It always moves on.
func (l *locator) pair(table *place, depth int) {
	at, depth := l.key(table, depth)
	l.advance(len("="))
	l.skipBlank()
	l.value(at, depth)
	table.tail = at.end
}

func (l *locator) value(at *place, depth int) {
	at.start = l.at
	switch {
	case depth > maxNesting:
		l.tooDeep = l.line
	case l.take("["):
		l.items("]", func(i int) { l.value(l.child(at, strconv.Itoa(i)), depth+1) })
	case l.take("{"):
		at.tail, at.inline = l.at, true
		l.items("}", func(int) { l.pair(at, depth) })
	case l.sees(`"""`) || l.sees("'''"):
		l.multiline(at)
	case l.sees(`"`) || l.sees("'"):
		l.quoted()
	default:
		l.advance(1)
		l.until(",]}#\n")
	}
	at.end = at.start + len(strings.TrimRight(l.text[at.start:l.at], " \t"))
}

func (l *locator) items(end string, item func(i int)) {
	for i := 0; ; i++ {
		if l.skipBlank(); !l.more() || l.take(end) {
			return
		}
		item(i)
		l.skipBlank()
		l.take(",")
	}
}

// through moves past the closing quotes of a string.
func (l *locator) through(quotes string) {
	for l.more() && !l.take(quotes) {
		if quotes[0] == '"' {
			l.take(`\`)
		}
		l.advance(1)
	}
}

func (l *locator) quoted() string {
	start, quote := l.at, l.text[l.at:l.at+1]
	l.advance(1)
	l.through(quote)
	written := l.text[start:l.at]
	if text, err := strconv.Unquote(written); quote == `"` && err == nil {
		return text
	}
	return strings.TrimSuffix(written[1:], quote)
}

func (l *locator) multiline(at *place) {
	quotes := l.text[l.at : l.at+3]
	l.advance(3)
	l.take("\n") // TOML drops a newline that follows the opening quotes.
	at.firstText = l.line
	l.through(quotes)
	at.lastText = l.line
	for l.take(quotes[:1]) { // The text may itself end in quotes.
	}
}
