package expr

import (
	"errors"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The limits on an expression. The limit on tokens also bounds the depth of parsing and evaluation.
const (
	maxLength = 4096
	maxTokens = 256
)

type tokenKind uint8

const (
	endToken tokenKind = iota
	symbolToken
	numberToken
	textToken
	wordToken
	// quotedToken is a field's name in backticks, or that of metadata.
	quotedToken
)

type token struct {
	kind   tokenKind
	text   string
	column int
}

func (t token) is(symbol string) bool { return t.kind == symbolToken && t.text == symbol }

func (t token) fail(message string) error {
	return errors.New("at character " + strconv.Itoa(t.column) + ": " + message)
}

// foreignOperators maps the operators of other languages to ours, for error messages.
var foreignOperators = map[string]string{"=": "==", "&": "&&", "|": "||", "and": "&&", "or": "||", "not": "!"}

// foreignForms has more of those, which are free to be the names of fields and steps.
var foreignForms = map[string]string{
	"?": "if(condition, a, b)", "^": "pow(x, y)", "**": "pow(x, y)", "<>": "!=", "mod": "%", "is": "== null or != null",
	"like": "contains(x, 'text')", "between": "x >= low && x <= high",
}

// IsName reports whether text can stand before a dot, as the name of a step does.
func IsName(text string) bool {
	tokens, _ := scan(text)
	return len(tokens) == 2 && tokens[0].kind == wordToken && tokens[0].text == text && foreignOperators[text] == ""
}

func (t token) unexpected(want string) error {
	if t.kind == endToken {
		return t.fail("expected " + want + ", but the expression ends")
	}
	message := "expected " + want + ", not " + strconv.Quote(t.text)
	word := strings.ToLower(t.text)
	if ours := foreignOperators[word] + foreignForms[word]; ours != "" {
		message += "; write " + ours
	}
	return t.fail(message)
}

// scan cuts an expression into tokens, the last of which is an endToken.
func scan(source string) ([]token, error) {
	if len(source) > maxLength {
		return nil, errors.New("is longer than " + strconv.Itoa(maxLength) + " bytes")
	}
	var tokens []token
	for rest := source; len(tokens) <= maxTokens; {
		rest = strings.TrimLeftFunc(rest, unicode.IsSpace)
		t := token{column: utf8.RuneCountInString(source[:len(source)-len(rest)]) + 1}
		if rest == "" {
			return append(tokens, t), nil
		}
		first, size := utf8.DecodeRuneInString(rest)
		switch {
		case first == '"' || first == '\'' || first == '`':
			var closed bool
			if t.text, rest, closed = strings.Cut(rest[1:], rest[:1]); !closed {
				return nil, t.fail("this " + string(first) + " is never closed")
			}
			if t.kind = textToken; first == '`' {
				t.kind = quotedToken
			}
			tokens = append(tokens, t)
			continue
		case '0' <= first && first <= '9':
			t.kind, size = numberToken, numberLength(rest)
		case inWord(first):
			t.kind, size = wordToken, len(rest)-len(strings.TrimLeftFunc(rest, inWord))
		case first == '@' && strings.IndexFunc(rest, inWord) == 1:
			t.kind, size = quotedToken, len(rest)-len(strings.TrimLeftFunc(rest[1:], inWord))
		default:
			t.kind = symbolToken
			if len(rest) >= 2 && (operators[rest[:2]].rank > 0 || foreignForms[rest[:2]] != "") {
				size = 2
			}
		}
		t.text, rest = rest[:size], rest[size:]
		tokens = append(tokens, t)
	}
	return nil, errors.New("has more than " + strconv.Itoa(maxTokens) + " names, values and operators")
}

func inWord(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

// numberLength takes in letters too, so that "10s" is refused as a whole.
func numberLength(s string) int {
	for i, r := range s {
		signed := (r == '+' || r == '-') && (s[i-1] == 'e' || s[i-1] == 'E')
		if !inWord(r) && r != '.' && !signed {
			return i
		}
	}
	return len(s)
}
