package pipeline

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxVariableNesting bounds defaults within defaults, as in ${A:-${B}}.
const maxVariableNesting = 8

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// expand turns what the TOML parser gave into the values of a Table, with the variables replaced.
func (r *reader) expand(path []string, value any) any {
	switch v := value.(type) {
	case string:
		text := r.expandText(path, v, 0)
		r.noteSecrets(path, text)
		return text
	case map[string]any:
		table := make(Table, len(v))
		for key, item := range v {
			table[key] = r.expand(Below(path, key), item)
		}
		return table
	case []any, []map[string]any:
		list := slices.Clone(AsList(v))
		for i, item := range list {
			list[i] = r.expand(Below(path, strconv.Itoa(i)), item)
		}
		return list
	}
	return value
}

// expandText replaces the variables in text. It never looks inside a variable's value.
func (r *reader) expandText(path []string, text string, depth int) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "${")
		out.WriteString(before)
		switch {
		case !found:
			return out.String()
		case strings.HasSuffix(before, "$"): // $${ is a literal ${
			out.WriteString("{")
			text = after
		case strings.HasPrefix(after, "!"), strings.HasPrefix(after, "{!"): // Bloblang's, and its escape
			out.WriteString("${")
			text = after
		default:
			body, rest, closed := cutAtClosingBrace(after)
			name, fallback, hasFallback := strings.Cut(body, ":-")
			if !closed || !variableName.MatchString(name) || depth > maxVariableNesting {
				r.leave(path,
					r.Problem(path, "a variable is written ${NAME} or ${NAME:-default}; for a literal ${ write $${"))
				return out.String() + "${" + after
			}
			out.WriteString(r.variable(path, name, fallback, hasFallback, depth))
			text = rest
		}
	}
}

func (r *reader) variable(path []string, name, fallback string, hasFallback bool, depth int) string {
	value, set := r.parser.LookupEnv(name)
	switch {
	case value == "" && hasFallback:
		return r.expandText(path, fallback, depth+1)
	case !set:
		problem := r.Problem(path, "the variable %s is not set; set it, or give it a default as in ${%[1]s:-default}",
			name)
		problem.Unset = true
		r.leave(path, problem)
		return "${" + name + "}"
	case isSecretName(name) || isSecretKey(path):
		r.addSecret(value)
	}
	return value
}

// leave notes that the value at path stays as it was written.
func (r *reader) leave(path []string, problem Problem) {
	r.problems = append(r.problems, problem)
	r.unresolved = append(r.unresolved, unresolved{path, problem})
}

// cutAtClosingBrace skips balanced braces, since a default may be a topic such as plant/{machine}.
func cutAtClosingBrace(text string) (body, rest string, found bool) {
	open := 1
	for i := range len(text) {
		switch text[i] {
		case '{':
			open++
		case '}':
			if open--; open == 0 {
				return text[:i], text[i+1:], true
			}
		}
	}
	return text, "", false
}
