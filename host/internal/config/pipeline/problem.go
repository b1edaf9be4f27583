package pipeline

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Problem is one thing that is wrong with a pipeline file.
type Problem struct {
	File string
	// Line is 0 if the problem has no place in the file.
	Line int
	// Path is the dotted key that is to blame, such as "actor.delays.timeout", or empty.
	Path    string
	Message string
	// Unset marks a variable that is not set, which matters only to a command that runs the pipeline.
	Unset bool
}

func (p Problem) Error() string {
	text := p.File
	if p.Line > 0 {
		text += ":" + strconv.Itoa(p.Line)
	}
	if p.Path != "" {
		text += ": " + p.Path
	}
	return text + ": " + p.Message
}

// Problems are reported together. Test their length, or use Err: an empty list in an error is not nil.
type Problems []Problem

// Sorted returns the problems by file and line, without repeats.
func (ps Problems) Sorted() Problems {
	sorted := slices.Clone(ps)
	slices.SortFunc(sorted, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line),
			cmp.Compare(a.Path, b.Path), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(sorted)
}

// Error lists the problems in order, one a line.
func (ps Problems) Error() string {
	var lines []string
	for _, p := range ps.Sorted() {
		lines = append(lines, p.Error())
	}
	return strings.Join(lines, "\n")
}

// Err returns the problems as an error, or nil if there are none.
func (ps Problems) Err() error {
	if len(ps) == 0 {
		return nil
	}
	return ps
}

// Problem is Document.Problem with the pipeline's secrets hidden.
func (p *Pipeline) Problem(path []string, format string, args ...any) Problem {
	problem := p.doc.Problem(path, "%s", p.Redact(fmt.Sprintf(format, args...)))
	problem.File = p.File
	return problem
}

// TextLine is Document.TextLine.
func (p *Pipeline) TextLine(path []string, n int) int { return p.doc.TextLine(path, n) }

// An unresolved value holds a variable that could not be replaced.
type unresolved struct {
	path    []string
	problem Problem
}

// Unresolved repeats the problems with variables at or below path. Such a value
// keeps its ${NAME}, and any other complaint about it would be noise.
func (p *Pipeline) Unresolved(path []string) Problems {
	var problems Problems
	for _, u := range p.unresolved {
		if len(u.path) >= len(path) && slices.Equal(u.path[:len(path)], path) {
			problems = append(problems, u.problem)
		}
	}
	return problems
}

// dotted writes a path as a TOML key.
func dotted(path []string) string {
	parts := slices.Clone(path)
	for i, part := range parts {
		if part == "" || strings.ContainsFunc(part, func(r rune) bool { return !isBare(r) }) {
			parts[i] = strconv.Quote(part)
		}
	}
	return strings.Join(parts, ".")
}

// Below returns a new path that goes on from path.
func Below(path []string, keys ...string) []string { return slices.Concat(path, keys) }
