package cases

import (
	"cmp"
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

const (
	expectKey  = "expect"
	lettersKey = "dead_letters"
)

var (
	feedKeys    = []string{"send", "base64", "file", "count"}
	actionKeys  = slices.Concat(feedKeys, []string{"advance", "restart", "end"})
	addressKeys = []string{"input", "topic", "key", "partition", "meta", "timestamp"}
	stepKeys    = slices.Concat(actionKeys, addressKeys, []string{expectKey, lettersKey})
	caseKeys    = slices.Concat([]string{"name", "clock", "step"}, stepKeys)
)

func (t table) present(keys []string) []string {
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !t.has(key) })
}

func (r *reader) readCase(t table) {
	c := &Case{
		Name: get(r, t, "name", pipeline.AsText), Line: r.doc.Line(t.path),
		clock: cmp.Or(get(r, t, "clock", asTime), defaultClock),
	}
	if c.Name == "" {
		r.fail(t.path, `name is missing; add name = "what the case shows"`)
	} else if i := slices.IndexFunc(r.Cases, func(other *Case) bool { return other.Name == c.Name }); i >= 0 {
		r.fail(t.at("name"), "the case on line %d has the same name; give each its own", r.Cases[i].Line)
	}
	r.Cases = append(r.Cases, c)

	steps := r.tables(t, "step", stepKeys...)
	if own := t.present(actionKeys); len(steps) > 0 && len(own) > 0 {
		r.fail(t.at(own[0]), "a case with steps does nothing itself; move this into a [[case.step]]")
	}
	// A case is its own only step, or its last one if it expects something.
	if len(steps) == 0 || t.has(expectKey) || t.has(lettersKey) {
		steps = append(steps, t)
	}
	ended := map[int]bool{}
	for _, from := range steps {
		s := r.readStep(t, from)
		if s.feed != nil && ended[s.feed.input] {
			r.fail(from.path, "input %s has ended in an earlier step", r.spec.Inputs[s.feed.input].Name)
		}
		if s.restart {
			clear(ended)
		}
		for _, input := range s.end {
			ended[input] = true
		}
		c.steps = append(c.steps, s)
	}
	c.steps[len(c.steps)-1].checks = true
	if r.problems == nil && !slices.ContainsFunc(steps, func(s table) bool { return len(s.present(actionKeys)) > 0 }) {
		r.fail(t.path, "the case does nothing; add one of %s", suggest.List(actionKeys))
	}
}

func (r *reader) readStep(c, t table) *step {
	s := &step{path: t.path, checks: t.has(expectKey) || t.has(lettersKey), advance: get(r, t, "advance", asDuration)}
	if actions := t.present(actionKeys); len(actions) > 1 {
		r.fail(t.at(actions[1]), "a step does one thing, and this has %s; give each its own [[case.step]]",
			strings.Join(actions, " and "))
	}
	if len(t.present(feedKeys)) > 0 {
		s.feed = r.readFeed(c, t)
	} else if stray := t.present(addressKeys); len(stray) > 0 && len(t.path) > len(c.path) {
		r.fail(t.at(stray[0]), "goes with one of %s, and this step has none", suggest.List(feedKeys))
	}
	if _, down := t.values["restart"].(string); down {
		s.restart, s.advance = true, get(r, t, "restart", asDuration)
	} else {
		s.restart = get(r, t, "restart", pipeline.AsBool)
	}
	if _, named := t.values["end"].(string); named {
		s.end = []int{r.input(t, "end")}
	} else if get(r, t, "end", pipeline.AsBool) {
		for i := range r.spec.Inputs {
			s.end = append(s.end, i)
		}
	}
	r.readExpectations(t, s)
	return s
}

// input returns the place of the input that a key names.
func (r *reader) input(t table, key string) int {
	var names []string
	for _, in := range r.spec.Inputs {
		names = append(names, in.Name)
	}
	name := get(r, t, key, pipeline.AsText)
	i := slices.Index(names, name)
	switch {
	case i >= 0:
	case t.has(key):
		r.fail(t.at(key), "the pipeline has no input %q%s", name, suggest.Hint(name, names))
	case len(names) > 1:
		r.fail(t.path, "input is missing; choose from %s", suggest.List(names))
	}
	return max(i, 0)
}

func (r *reader) readExpectations(t table, s *step) {
	var names []string
	for _, out := range r.spec.Outputs {
		names = append(names, out.Name)
	}
	if _, ok := t.values[expectKey].(map[string]any); !ok && t.has(expectKey) {
		r.fail(t.at(expectKey), "name the output, as in expect.%s = ...", names[0])
		return
	}
	expect := r.table(t.at(expectKey), t.values[expectKey])
	s.expect = map[string][]item{}
	for name, value := range expect.values {
		if !slices.Contains(names, name) {
			r.fail(expect.at(name), "the pipeline has no such output%s", suggest.Hint(name, names))
		}
		s.expect[name] = r.items(expect.at(name), value)
	}
	s.letters = r.items(t.at(lettersKey), t.values[lettersKey])
	for _, letter := range s.letters {
		if why := checkLetter(letter); why != "" {
			r.problems = append(r.problems, pipeline.Problem{
				File: r.Path, Line: letter.line, Path: lettersKey, Message: why,
			})
		}
	}
}
