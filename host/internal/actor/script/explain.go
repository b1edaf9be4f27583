package script

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/brume-edge/brume/host/internal/actor/script/quickjs"
)

// moduleName stands for the script in stacks, where a file's name could be mistaken for something else.
const moduleName = "brume:script"

const (
	useState  = "all keys share a script's globals, which may be reset at any time, so keep what changes in ctx.state"
	isFrozen  = "; a const, a param or a global cannot change, so keep a copy that does in ctx.state"
	useBigInt = "; a whole number past 2^53 is a BigInt, and BigInt(x) or Number(x) makes two numbers alike"
)

// advice has what to do about the interpreter's messages that don't say.
var advice = []struct{ kind, part, remedy string }{
	{"TypeError", "read-only", isFrozen},
	{"TypeError", "not extensible", isFrozen},
	{"TypeError", "could not delete", isFrozen},
	{"TypeError", "bigint", useBigInt},
	{"TypeError", "BigInt", useBigInt},
	{"ReferenceError", "require is", "; a script is one file, so paste the code in, or bundle it"},
	{"ReferenceError", "module is", "; write export function receive(record, ctx) { ... }"},
	{"ReferenceError", "setTimeout is", "; to act later, use ctx.setTimer"},
	{"ReferenceError", "setInterval is", "; to act later, use ctx.setTimer"},
	{"ReferenceError", "is not defined", "; declare it with const or let, or to remember it use ctx.state"},
}

// explain puts an error after its place in the script.
func (s *source) explain(err error) string {
	thrown, ok := errors.AsType[*quickjs.Thrown](err)
	if !ok {
		return fmt.Sprintf("%s: %v", s.name, err)
	}
	text := thrown.Text
	for _, a := range advice {
		if strings.HasPrefix(text, a.kind) && strings.Contains(text, a.part) {
			text += a.remedy
			break
		}
	}
	place := s.name
	if _, rest, ok := strings.Cut(thrown.Stack, moduleName+":"); ok {
		place += ":" + rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))]
	} else if lines := s.throwsOf(thrown.Text); len(lines) > 0 {
		place += ":" + strings.Join(lines, " or ")
	}
	return place + ": " + strings.TrimPrefix(text, "Error: ")
}

// throwsOf returns the lines that may have thrown a value that is not an Error, and so has no stack.
func (s *source) throwsOf(text string) (lines []string) {
	for i, t := range s.tokens {
		switch next := s.at(i + 1); {
		case !s.isName(i, "throw") || next.is("new"):
		case next.kind == quoted && next.text == text:
			return []string{strconv.Itoa(t.line)}
		case next.kind != quoted || s.at(i+2).is("+") && strings.HasPrefix(text, next.text):
			lines = append(lines, strconv.Itoa(t.line))
		}
	}
	return slices.Compact(lines)
}

// placeOf returns the script's name, with the line that declares a name or else first has it.
func (s *source) placeOf(name string) string {
	line := 0
	for i, t := range s.tokens {
		if t.text == name && s.at(i-1).is("let", "var") {
			return fmt.Sprintf("%s:%d", s.name, t.line)
		} else if t.text == name && line == 0 {
			line = t.line
		}
	}
	if line == 0 {
		return s.name
	}
	return fmt.Sprintf("%s:%d", s.name, line)
}
