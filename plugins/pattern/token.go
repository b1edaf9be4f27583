package pattern

import (
	"errors"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The limits on a condition. The limit on tokens also bounds the depth of parsing and evaluation.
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
	// quotedToken is a field's name in backticks.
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

func (t token) unexpected(want string) error {
	if t.kind == endToken {
		return t.fail("expected " + want + ", but the condition ends")
	}
	message := "expected " + want + ", not " + strconv.Quote(t.text)
	if operator, ok := foreignOperators[strings.ToLower(t.text)]; ok {
		message += "; write " + operator
	}
	return t.fail(message)
}

// scan cuts a condition into tokens, the last of which is an endToken.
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
		default:
			if t.kind = symbolToken; len(rest) >= 2 && operators[rest[:2]].rank > 0 {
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
