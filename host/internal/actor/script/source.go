package script

import (
	"bytes"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/format"
)

// A source is a script's text, and what can be learnt from it without running it.
type source struct {
	name   string
	text   []byte
	tokens []token
	// returns says that it has a return statement.
	returns bool
}

// readSource takes a file as any editor saves it, and refuses what could never work as its author means it.
func readSource(file File) (*source, error) {
	text := file.Text
	if len(text) > MaxSize {
		return nil, fmt.Errorf("%s is larger than a script may be, %d MiB", file.Name, MaxSize>>20)
	}
	if format.HasUTF16BOM(text) {
		text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), text) // It replaces what it cannot read.
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	text = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)))
	for i, line := range bytes.Split(text, []byte("\n")) {
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, fmt.Errorf("%s:%d: this is not UTF-8; save the script in that encoding", file.Name, i+1)
		}
	}
	s := &source{name: file.Name, text: text, tokens: tokenize(string(text))}
	for i, t := range s.tokens {
		if objection := s.objectionTo(i); objection != "" {
			return nil, fmt.Errorf("%s:%d: %s", s.name, t.line, objection)
		}
		s.returns = s.returns || t.is("return")
	}
	if changed, ok := s.changedGlobal(); ok {
		return nil, fmt.Errorf("%s:%d: this changes the global %s; %s", s.name, changed.line, changed.text, useState)
	}
	return s, nil
}

// at returns token i, or the zero token beyond either end.
func (s *source) at(i int) token {
	if i < 0 || i >= len(s.tokens) {
		return token{}
	}
	return s.tokens[i]
}

// isName reports whether token i is one of some names, and is not that of a property.
func (s *source) isName(i int, names ...string) bool {
	return s.at(i).is(names...) && !s.at(i-1).is(".", "?.") && !s.at(i+1).is(":")
}

func (s *source) objectionTo(i int) string {
	switch t, next := s.at(i), s.at(i+1); {
	case s.isName(i, "import"):
		return "a script is one file, and cannot import; paste the code in, or bundle it"
	case s.isName(i, "await") || s.isName(i, "async") &&
		(next.kind == word || next.is("(", "*")) && next.line == t.line:
		return "a handler runs to its end at once, so a script has no " + t.text + "; to act later, use ctx.setTimer"
	case t.kind == number && !s.at(i-1).is(".") && !next.is(".") && isRounded(t.text):
		return fmt.Sprintf("the Number %s would be rounded; write %[1]sn, which is exact", t.text)
	}
	return ""
}

// isRounded reports whether a literal is a whole number of up to 64 bits that a Number cannot hold.
func isRounded(literal string) bool {
	if len(literal) > 100 {
		return false
	}
	n, ok := new(big.Int).SetString(literal, 0)
	if !ok || n.BitLen() > 64 {
		return false
	}
	_, accuracy := n.Float64()
	return accuracy != big.Exact
}

// receiveAt returns the indexes of the tokens that begin receive's parameters and end its body, or else zeros.
func (s *source) receiveAt() (from, to int) {
	for i := range s.tokens {
		if !s.at(i).is("receive") || !s.at(i-1).is("function", "const") {
			continue
		}
		for from = i + 1; s.at(from).is("=", "function"); {
			from++
		}
		body := s.closing(from) + 1
		if s.at(body).is("=>") {
			body++
		}
		if s.at(body).is("{") {
			return from, s.closing(body)
		}
	}
	return 0, 0
}

// changedGlobal finds a statement in receive that plainly assigns to a top-level variable. The instance catches all
// other ways, but only when they happen.
func (s *source) changedGlobal() (_ token, ok bool) {
	globals := map[string]bool{}
	for i := 0; i < len(s.tokens); i = s.closing(i) + 1 {
		if s.at(i).is("let", "var") && s.at(i+1).kind == word {
			globals[s.at(i+1).text] = true
		}
	}
	from, to := s.receiveAt()
	for i := from; i < to; i++ {
		before, t, after := s.at(i-1), s.at(i), s.at(i+1)
		switch {
		case !globals[t.text] || !s.isName(i, t.text):
		case before.is("let", "const", "var") || before.is("(", ",", "{", "[") && after.is(",", ")", "}", "]", ";") ||
			before.is("(", ",") && after.is("=") ||
			after.is("=>"):
			delete(globals, t.text) // It may be another variable of that name.
		case before.is("++", "--") && !after.is(".", "[") || after.is("++", "--", "??=") ||
			after.is("=") || after.is("+", "-", "*", "/") && s.at(i+2).is("="):
			return t, true
		}
	}
	return token{}, false
}

// closing returns the index of the bracket that closes the one at i.
func (s *source) closing(i int) int {
	for depth := 0; i < len(s.tokens); i++ {
		if s.tokens[i].is("(", "[", "{") {
			depth++
		} else if s.tokens[i].is(")", "]", "}") {
			depth--
		}
		if depth <= 0 {
			break
		}
	}
	return i
}

// fields returns those that receive reads by name, so that the engine can warn of one that no record has.
// The script may read others.
func (s *source) fields() (names []string) {
	from, to := s.receiveAt()
	var made []string
	add := func(name token) {
		if name.kind == word && len(name.text) <= abi.MaxDeclaredLen && len(names) < maxPartial &&
			!slices.Contains(names, name.text) && !slices.Contains(made, name.text) {
			names = append(names, name.text)
		}
	}
	record := s.at(from + 1).text
	for i := from + 1; i < to; i++ {
		switch {
		case s.at(i).is("{") && (i == from+1 || s.at(i-1).is("const", "let") &&
			s.at(s.closing(i)+2).is(record) && !s.at(s.closing(i)+3).is(".", "?.", "[")):
			// The record is destructured here. A field with a default need not be there.
			for j, end := i+1, s.closing(i); j < end; j = s.closing(j) + 1 {
				if s.at(j-1).is("{", ",") && !s.at(j+1).is("=") {
					add(s.at(j))
				}
			}
		case !s.isName(i, record) || !s.at(i+1).is(".", "?.") || s.at(i+3).is("("):
		case s.at(i+3).is("=", "??="):
			made = append(made, s.at(i+2).text)
		default:
			add(s.at(i + 2))
		}
	}
	return names
}

// ports returns the strings that are the second argument of a call to emit, or that a conditional there chooses from.
func (s *source) ports() (names []string) {
	for i := range s.tokens {
		if !s.at(i).is("emit") || !s.at(i+1).is("(") {
			continue
		}
		for j, end, argument := i+2, s.closing(i+1), 0; j < end; j++ {
			switch t := s.at(j); {
			case t.is("(", "[", "{"):
				j = s.closing(j)
			case t.is(","):
				argument++
			case argument == 1 && t.kind == quoted && t.text != "" &&
				s.at(j-1).is(",", "?", ":", "??", "||") && s.at(j+1).is(",", ":", ")"):
				names = append(names, t.text)
			}
		}
	}
	return names
}

// neededParams returns each name in ctx.params.name where the script does not allow for a missing value.
func (s *source) neededParams() (names []token) {
	for i := range s.tokens {
		if !s.isName(i, "ctx") || !s.at(i+1).is(".") || !s.at(i+2).is("params") || !s.at(i+3).is(".") {
			continue
		}
		names = append(names, s.at(i+4))
		before, after := s.at(i-1), s.at(i+5)
		tested := before.is("!", "typeof") || after.is("??", "?.", "(") ||
			after.is("==", "!=", "===", "!==") && s.at(i+6).is("undefined", "null") ||
			after.is("?", "&&", "||") && before.is("(", "=", "&&", "||", ",", ":", "?", "return", ";", "{") ||
			after.is(")") && (before.is("&&", "||") || before.is("(") && s.at(i-2).is("if"))
		if tested {
			names[len(names)-1].kind = none
		}
	}
	// A param that is tested anywhere may be missing everywhere.
	all := slices.Clone(names)
	return slices.DeleteFunc(names, func(name token) bool {
		return slices.ContainsFunc(all, func(t token) bool { return t.text == name.text && t.kind == none })
	})
}
