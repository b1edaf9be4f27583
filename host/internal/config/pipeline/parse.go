package pipeline

import (
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/brume-edge/brume/host/internal/base/suggest"
)

// The tables that hold the nodes.
const (
	inputKind  = "input"
	actorKind  = "actor"
	outputKind = "output"
)

// MaxNodes bounds the nodes of one pipeline.
const MaxNodes = 1024

// Path returns the path of the input's table, or of a key below it.
func (in *Input) Path(keys ...string) []string { return Below([]string{inputKind, in.Name}, keys...) }

// Path returns the path of the actor's table, or of a key below it.
func (a *Actor) Path(keys ...string) []string { return Below([]string{actorKind, a.Name}, keys...) }

// Path returns the path of the output's table, or of a key below it.
func (out *Output) Path(keys ...string) []string {
	return Below([]string{outputKind, out.Name}, keys...)
}

// A Parser reads pipeline files.
type Parser struct {
	// LookupEnv finds the variables that a file names.
	LookupEnv func(string) (string, bool)
	// Timing is asked about each input. The connector registry supplies it. Without it, every input counts as a
	// live one whose records get their time of arrival, which is enough for a pipeline that will not be run.
	Timing func(input Component) Timing
	// Bare names the components that take a list or text in place of a table. The registry supplies these too.
	Bare []string
}

// A reader fills in a Pipeline and collects what is wrong with it.
type reader struct {
	*Pipeline
	parser   Parser
	problems Problems
	nodes    []*node
	byName   map[string]*node
}

// Parse checks the text of a pipeline file. The Pipeline is nil only if the text is not TOML,
// or holds test cases. Otherwise it holds every node that is usable, and only the edges
// between those, so that the caller can check them further and report all together.
func (ps Parser) Parse(file string, text []byte) (*Pipeline, Problems) {
	doc, problems := decodeTOML(file, "pipeline", text, MaxFileSize)
	if problems != nil {
		return nil, problems
	}
	if doc.Root["case"] != nil && doc.Root[inputKind] == nil {
		return nil, Problems{
			{File: file, Message: "this file holds test cases, not a pipeline; run them with `brume test`"},
		}
	}
	r := &reader{Pipeline: &Pipeline{File: file, doc: *doc}, parser: ps, byName: map[string]*node{}}
	r.files = &fileList{byName: map[string]File{}}
	var err error
	if r.Dir, err = filepath.Abs(filepath.Dir(file)); err != nil {
		r.fail(nil, "cannot find the file's folder: %v", err)
	}
	r.Name = folderName(strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)))

	top := r.expand(nil, doc.Root).(Table)
	options := append(topOptions(r.Pipeline), table("state", stateOptions(&r.State), ""))
	known := append(names(options), inputKind, actorKind, outputKind)
	meant := map[string]bool{}
	for _, key := range r.read(nil, top, options) {
		if !slices.Contains(known, key) {
			r.fail([]string{key}, "unknown key%s", suggest.Hint(key, known))
			meant[suggest.Nearest(key, known)] = true
		}
	}
	r.readNodes(top, inputKind, r.readInput)
	inputs, _ := top[inputKind].(Table)
	r.settleTime(inputs)
	r.readNodes(top, actorKind, r.readActor)
	r.readNodes(top, outputKind, r.readOutput)
	for kind, example := range map[string]string{
		inputKind: "stdin = {}", outputKind: `from = ["NODE"] and stdout = {}`,
	} {
		if table, ok := top[kind].(Table); len(table) == 0 && (ok || top[kind] == nil) && !meant[kind] {
			r.fail(nil, "the pipeline has no %s; add [%[1]s.NAME] with, say, %s", kind, example)
		}
	}
	r.link(meant[inputKind] || meant[actorKind])
	return r.Pipeline, r.problems.Sorted()
}

func (r *reader) fail(path []string, format string, args ...any) {
	r.problems = append(r.problems, r.Problem(path, format, args...))
}

// read sets options from their defaults and from the table at path. It returns the keys that are left over.
func (r *reader) read(path []string, table Table, options []Option) (rest []string) {
	known := names(options)
	rest = slices.DeleteFunc(r.doc.Keys(path, table), func(key string) bool { return slices.Contains(known, key) })
	for _, o := range options {
		at := Below(path, o.Name)
		value, given := table[o.Name]
		if o.Default != "" {
			r.set(at, o, o.Default)
		}
		switch {
		case o.Fields != nil:
			r.readTable(at, value, o.Fields)
		case given:
			r.set(at, o, value)
		case o.Required && table != nil && !misspelt(o.Name, rest, known):
			r.fail(path, "%s is missing. %s", o.Name, o.Help)
		}
	}
	return rest
}

// readTable reads a table that may be absent, all of whose keys are known.
func (r *reader) readTable(path []string, value any, options []Option) {
	table, ok := value.(Table)
	if !ok && value != nil {
		r.fail(path, "expected a table with %s, not %s", suggest.List(names(options)), Describe(value))
	}
	r.unknown(path, r.read(path, table, options), options)
}

func (r *reader) set(path []string, o Option, value any) {
	if text, ok := value.(string); ok && o.Type == TypePath && strings.TrimSpace(text) != "" && !filepath.IsAbs(text) {
		value = filepath.Join(r.Dir, text)
	}
	err := o.set(value)
	if err == nil || r.Unresolved(path) != nil {
		return
	}
	problem := r.Problem(path, "%v", err)
	if item, ok := errors.AsType[itemError](err); ok {
		problem.Line = r.doc.Line(Below(path, strconv.Itoa(item.index)))
	}
	r.problems = append(r.problems, problem)
}

func (r *reader) unknown(path, keys []string, options []Option) {
	for _, key := range keys {
		r.fail(Below(path, key), "unknown key%s", suggest.Hint(key, names(options)))
	}
}

// misspelt reports whether one of the unknown keys will be reported as a slip for name.
func misspelt(name string, unknown, known []string) bool {
	return slices.ContainsFunc(unknown, func(key string) bool { return suggest.Nearest(key, known) == name })
}

func names(options []Option) []string {
	list := make([]string, len(options))
	for i, o := range options {
		list[i] = o.Name
	}
	return list
}
