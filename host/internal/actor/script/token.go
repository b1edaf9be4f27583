package script

import (
	"slices"
	"strings"
)

// A token is a piece of a script's text. They serve only to find names and lines, so text that is not JavaScript
// gives some tokens too.
type token struct {
	kind tokenKind
	// text is as written, less a string's quotes.
	text string
	line int
}

type tokenKind int

const (
	none   tokenKind = iota
	word             // a name or a keyword
	number           // up to its first dot or sign
	quoted           // a string, or a template with nothing to fill in
	other            // a regular expression, or a part of another template
	mark             // an operator or a bracket
)

// is reports whether t is one of some words or marks.
func (t token) is(texts ...string) bool {
	return (t.kind == word || t.kind == mark) && slices.Contains(texts, t.text)
}

// endsValue reports whether a slash after t divides, and so does not begin a regular expression.
func (t token) endsValue() bool {
	if t.kind == mark || t.kind == none {
		return t.is(")", "]", "++", "--")
	}
	return !t.is("return", "typeof", "case", "in", "of", "else", "do", "throw", "void", "yield", "instanceof")
}

func tokenize(text string) (tokens []token) {
	var last token
	// braces has an element for each open brace, which is true if it is inside a template.
	var braces []bool
	for line := 1; text != ""; {
		c, t, size := text[0], token{line: line}, 1
		switch {
		case c <= ' ':
		case strings.HasPrefix(text, "//"):
			size = sizeThrough(text, "\n")
		case strings.HasPrefix(text, "/*"):
			size = 2 + sizeThrough(text[2:], "*/")
		case c == '"' || c == '\'':
			size = sizeOfLiteral(text, string(c), "\n")
			t.kind, t.text = quoted, text[1:max(size-1, 1)]
		case c == '`' || c == '}' && len(braces) > 0 && braces[len(braces)-1]:
			if c == '}' {
				braces = braces[:len(braces)-1]
			}
			size, t.kind = sizeOfLiteral(text, "`", "${"), other
			if strings.HasSuffix(text[:size], "${") {
				braces = append(braces, true)
			} else if c == '`' {
				t.kind, t.text = quoted, text[1:max(size-1, 1)]
			}
		case c == '/' && !last.endsValue():
			size, t.kind = sizeOfRegExp(text), other
		case isWordByte(c):
			for size < len(text) && isWordByte(text[size]) {
				size++
			}
			if t.kind, t.text = word, text[:size]; c-'0' <= 9 {
				t.kind = number
			}
		default:
			for _, long := range []string{
				"...", "===", "!==", "??=", "?.", "??", "==", "!=", "=>", "&&", "||", "++", "--",
			} {
				if strings.HasPrefix(text, long) {
					size = len(long)
					break
				}
			}
			if t.kind, t.text = mark, text[:size]; c == '{' {
				braces = append(braces, false)
			} else if c == '}' && len(braces) > 0 {
				braces = braces[:len(braces)-1]
			}
		}
		if t.kind != none {
			tokens, last = append(tokens, t), t
		}
		line, text = line+strings.Count(text[:size], "\n"), text[size:]
	}
	return tokens
}

func isWordByte(c byte) bool {
	return (c|0x20)-'a' < 26 || c-'0' <= 9 || c == '_' || c == '$' || c == '#' || c >= 0x80
}

func sizeThrough(text, end string) int {
	if i := strings.Index(text, end); i >= 0 {
		return i + len(end)
	}
	return len(text)
}

// sizeOfLiteral measures from an opening character through the first of ends that is not escaped.
func sizeOfLiteral(text string, ends ...string) int {
	for i := 1; i < len(text); i++ {
		for _, end := range ends {
			if strings.HasPrefix(text[i:], end) {
				return i + len(end)
			}
		}
		if text[i] == '\\' {
			i++
		}
	}
	return len(text)
}

func sizeOfRegExp(text string) int {
	size := sizeOfLiteral(text, "/", "[", "\n")
	for text[size-1] == '[' && size < len(text) {
		size += sizeOfLiteral(text[size-1:], "]", "\n") - 1
		size += sizeOfLiteral(text[size-1:], "/", "[", "\n") - 1
	}
	return size
}
