package pipeline

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Unpackable reports what must not go into a packed file, above all secrets.
func (p *Pipeline) Unpackable() (problems Problems) {
	const chooses = "this chooses what goes into the packed file, so it can't come from a variable; " +
		"write the value here"
	for _, option := range p.variableFiles() {
		problems = append(problems, p.Problem(option, chooses))
	}
	eachValue(nil, p.doc.Root, func(path []string, text string) {
		if len(path) == 3 && slices.Contains([]string{"wasm", "use", "schema"}, path[2]) && len(Variables(text)) > 0 {
			problems = append(problems, p.Problem(path, chooses))
		}
		if what := literalSecret(path, text); what != "" {
			problems = append(problems, p.Problem(path, "%s would be packed for anyone to read; "+
				"write ${VAR} in its place, with no default, and set VAR where the pipeline runs", what))
		}
	})
	return problems
}

// Unsplittable reports secrets, and variables in the options that decide what the parts are.
func (p *Pipeline) Unsplittable() (problems Problems) {
	const decides = "this decides what goes into the parts, so it can't come from a variable; write the value here"
	for _, option := range p.variableFiles() {
		problems = append(problems, p.Problem(option, decides))
	}
	eachValue(nil, p.doc.Root, func(path []string, text string) {
		if len(path) >= 3 && slices.Contains([]string{"from", "watermark", "wasm", "use", "schema"}, path[2]) &&
			len(Variables(text)) > 0 {
			problems = append(problems, p.Problem(path, decides))
		}
		if what := literalSecret(path, text); what != "" {
			problems = append(problems, p.Problem(path, "%s would be copied into a part; "+
				"write ${VAR} in its place, with no default, and set VAR where the part runs", what))
		}
	})
	return problems
}

// Variables lists the names of the variables in a value as it is written.
func Variables(text string) []string { return scan(text).variables }

// Text returns the pipeline as it was written, less its comments, which may hold old secrets.
func (p *Pipeline) Text() []byte { return []byte(withoutComments(p.doc.text)) }

// eachValue visits what the TOML parser gave that could be a secret: texts, and whole numbers as passwords.
func eachValue(path []string, value any, visit func(path []string, text string)) {
	switch v := value.(type) {
	case string:
		visit(path, v)
	case int64:
		if strings.Contains(strings.ToLower(path[len(path)-1]), "passw") {
			visit(path, strconv.FormatInt(v, 10))
		}
	case map[string]any:
		for key, item := range v {
			eachValue(Below(path, key), item, visit)
		}
	case []any, []map[string]any:
		for i, item := range AsList(v) {
			eachValue(Below(path, strconv.Itoa(i)), item, visit)
		}
	}
}

// written is what a value holds while all of its variables are empty.
type written struct {
	text      string
	variables []string
}

func scan(text string) (w written) {
	r := &reader{Pipeline: &Pipeline{}, parser: Parser{LookupEnv: func(name string) (string, bool) {
		w.variables = append(w.variables, name)
		return "", true
	}}}
	w.text = r.expandText(nil, text, 0)
	return w
}

var (
	interpolation = regexp.MustCompile(`\$\{![^}]*\}`)
	defaulted     = regexp.MustCompile(`\$\{(\w+):-`)
	authScheme    = regexp.MustCompile(`^([A-Za-z]+ |[\w-]+=|:)?$`)
	urlLogin      = regexp.MustCompile(`://[^\s/:@]*:([^@"\n]+)@`)
	portAndPath   = regexp.MustCompile(`^\d*/`)
)

// literalSecret names the kind of secret that a value gives away, if it does.
func literalSecret(path []string, text string) string {
	hasDefault := false
	for _, at := range defaulted.FindAllStringSubmatchIndex(text, -1) {
		name := text[at[2]:at[3]]
		if fallback, _, _ := cutAtClosingBrace(text[at[1]:]); scan(fallback).text == "" {
			continue
		}
		if hasDefault = true; isSecretName(name) {
			return "the default of " + name
		}
	}
	literal := interpolation.ReplaceAllString(scan(text).text, "")
	if strings.Contains(literal, "PRIVATE KEY-----") {
		return "a private key"
	}
	for _, match := range urlLogin.FindAllStringSubmatch(literal, -1) {
		if !portAndPath.MatchString(match[1]) {
			return "the password in this URL"
		}
	}
	for _, match := range urlParam.FindAllStringSubmatch(literal, -1) {
		if isSecretParam(match[1]) {
			return "the " + match[1] + " in this URL"
		}
	}
	if _, err := strconv.Atoi(path[len(path)-1]); err == nil {
		path = path[:len(path)-1] // A list's element has the list's name.
	}
	// Beside a variable, a word such as "Bearer " gives nothing away.
	onlyScheme := literal != text && authScheme.MatchString(literal) && !hasDefault
	if isSecretKey(path) && literal != "" && !onlyScheme {
		return "this secret"
	}
	return ""
}
