package split

import (
	"context"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/tool/split/workflow"
)

// tasksKey is the table of an actors file that says what each task runs.
const tasksKey = "task"

// A converter makes a pipeline of an imported workflow and an actors file. Each task becomes
// an actor that reads its parents. The inputs feed the first tasks, and the last feed the outputs.
type converter struct {
	doc     *pipeline.Document
	written table
	// patterns has the key in the file that each actor came from.
	patterns map[string]string
	// groups has the group of each node.
	groups   map[string]int
	problems pipeline.Problems
}

func (r *Result) addActors(ctx context.Context, a *app.App, o Options, c *cut) pipeline.Problems {
	doc, problems := pipeline.LoadDocumentOf(o.Actors, "actors", pipeline.MaxFileSize)
	if doc == nil {
		return problems
	}
	cv := &converter{
		doc: doc, written: ordered(doc, nil, doc.Root).(table), patterns: map[string]string{}, groups: map[string]int{},
	}
	if cv.check(); cv.problems != nil {
		return cv.problems
	}
	whole := cv.pipeline(c)
	if cv.problems != nil {
		return cv.problems
	}
	src, problems := loadSource(ctx, a, o.Actors, appendDocument(nil, whole))
	if len(problems) == 0 {
		nodes := newCut(src.graph())
		nodes.groups, nodes.file, nodes.copies = c.groups, c.file, c.copies
		for v, vertex := range nodes.Vertices {
			nodes.of[v] = cv.groups[vertex.Name]
		}
		return r.addParts(src, nodes, o.Via)
	}
	for i, problem := range problems {
		problems[i] = cv.blame(problem)
	}
	return problems
}

func (cv *converter) fail(path []string, format string, args ...any) {
	cv.problems = append(cv.problems, cv.doc.Problem(path, format, args...))
}

// check looks at the file's shape. The pipeline's own checks do the rest.
func (cv *converter) check() {
	cv.problems = unknownKeys(cv.doc, nil, cv.doc.Root, "name", "state", inputKind, tasksKey, outputKind)
	for kind, example := range map[string]string{
		inputKind: "[input.NAME] with, say, stdin = {}", outputKind: "[output.NAME] with, say, stdout = {}",
		tasksKey: `[task."*"] with, say, mapping = "root = this"`,
	} {
		if len(cv.written.table(kind)) == 0 {
			cv.fail(nil, "there is no %s; add %s", kind, example)
		}
		for _, e := range cv.written.table(kind) {
			options, ok := e.value.(table)
			switch _, err := path.Match(e.key, ""); {
			case !ok:
				cv.fail([]string{kind, e.key}, "expected a table, as in %s", example)
			case kind != tasksKey:
			case err != nil:
				cv.fail([]string{kind, e.key}, "this is no pattern; use *, ? and [a-z]")
			case options.get("from") != nil || options.get("group") != nil:
				cv.fail([]string{kind, e.key},
					"the workflow says what a task reads, and the groups where it runs; remove from and group")
			}
		}
	}
}

// pattern returns the entry for a task: the one with its id, else with its name, else the first that matches either.
func (cv *converter) pattern(v workflow.Vertex) int {
	tasks := cv.written.table(tasksKey)
	for _, exact := range []string{v.Name, v.Task} {
		if i := tasks.index(exact); i >= 0 {
			return i
		}
	}
	// To path.Match a slash is special, but in a task's name it is not.
	plain := strings.NewReplacer("/", "\x00").Replace
	return slices.IndexFunc(tasks, func(e entry) bool {
		byID, _ := path.Match(plain(e.key), plain(v.Name))
		byName, _ := path.Match(plain(e.key), plain(v.Task))
		return byID || byName
	})
}

func (cv *converter) pipeline(c *cut) table {
	if len(c.Vertices) >= pipeline.MaxNodes {
		cv.fail(nil, "a pipeline has at most %d nodes, so this workflow of %d tasks can't be one; leave out --actors",
			pipeline.MaxNodes, len(c.Vertices))
		return nil
	}
	inputs, outputs := slices.Clone(cv.written.table(inputKind)), slices.Clone(cv.written.table(outputKind))
	tasks := cv.written.table(tasksKey)
	taken, names := namer{}, make([]string, len(c.Vertices))
	for _, e := range slices.Concat(inputs, outputs) {
		taken[strings.ToLower(e.key)] = true
	}
	for v, vertex := range c.Vertices {
		names[v] = taken.name(vertex.Name, "")
	}
	parents, children := c.Neighbours()
	var actors table
	var last []any
	var unmatched []string
	used := make([]bool, len(tasks))
	for v, vertex := range c.Vertices {
		var from []any
		for _, parent := range parents[v] {
			from = append(from, names[parent])
		}
		if from == nil {
			for _, in := range inputs {
				from = append(from, in.key)
			}
		}
		if children[v] == nil {
			last = append(last, names[v])
		}
		i := cv.pattern(vertex)
		if i < 0 {
			if name := strconv.Quote(vertex.Task); !slices.Contains(unmatched, name) {
				unmatched = append(unmatched, name)
			}
			continue
		}
		used[i], cv.patterns[names[v]], cv.groups[names[v]] = true, tasks[i].key, c.of[v]
		actors = append(actors, entry{names[v], append(table{{"from", from}}, tasks[i].value.(table)...)})
	}
	if unmatched != nil {
		cv.fail([]string{tasksKey}, `nothing here matches %s; add a table for each, or [task."*"] for all the rest`,
			some(unmatched, ", "))
	}
	for i, e := range tasks {
		if !used[i] && e.key != "*" {
			cv.fail([]string{tasksKey, e.key},
				"this is the table of no task; correct it, move it above a wider pattern, or remove it")
		}
	}
	isEmpty := func(list []int) bool { return list == nil }
	cv.place(c, inputKind, inputs, c.of[slices.IndexFunc(parents, isEmpty)])
	cv.place(c, outputKind, outputs, c.of[slices.IndexFunc(children, isEmpty)])
	for i, e := range outputs {
		if options := e.value.(table); options.get("from") == nil {
			outputs[i].value = append(table{{"from", last}}, options...)
		}
	}
	whole := table{{"name", plainName(c.Name)}}
	for _, key := range []string{"name", "state"} {
		if value := cv.written.get(key); value != nil {
			whole = whole.with(key, value)
		}
	}
	return append(whole, table{{inputKind, inputs}, {actorKind, actors}, {outputKind, outputs}}...)
}

// place puts inputs or outputs in the groups that they name, or else in the given one.
func (cv *converter) place(c *cut, kind string, nodes table, otherwise int) {
	for _, e := range nodes {
		cv.groups[e.key] = otherwise
		if name, named := e.value.(table).get("group").(string); named {
			if cv.groups[e.key] = slices.Index(c.groups, name); cv.groups[e.key] < 0 {
				cv.fail([]string{kind, e.key, "group"}, "%q names no group; choose from %s", name, some(c.groups, ", "))
			}
		}
	}
}

// blame moves a problem from the pipeline that was made to its place in the actors file.
func (cv *converter) blame(p pipeline.Problem) pipeline.Problem {
	var at []string
	if p.Path != "" {
		at = strings.Split(p.Path, ".")
	}
	if len(at) > 1 && at[0] == actorKind {
		at[0], at[1] = tasksKey, cv.patterns[at[1]]
	}
	return cv.doc.Problem(at, "%s", p.Message)
}
