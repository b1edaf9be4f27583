package workflow

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

const (
	// MaxFileSize bounds the bytes of a workflow's file.
	MaxFileSize = 256 << 20
	// maxTasks bounds a workflow's tasks.
	maxTasks = 1 << 20
	// maxAmount bounds a run time or a size, so that sums of them stay finite.
	maxAmount = 1e18
)

// An importer gathers what either format says, in any order.
type importer struct {
	file, name string
	tasks      []task
	links      []link
	problems   pipeline.Problems
}

type task struct {
	Vertex
	line int
	// reads and writes hold the sizes of files, by name.
	reads, writes map[string]float64
}

type link struct {
	from, to string
	line     int
}

// IsImported reports whether a file is XML or JSON, and so no pipeline.
// Its name counts too, so that a slip on its first line is not reported as one in TOML.
func IsImported(file string, raw []byte) bool {
	start := strings.TrimSpace(pipeline.PlainText(raw[:min(len(raw), 4096)]))
	return strings.HasPrefix(start, "<") || strings.HasPrefix(start, "{") ||
		strings.EqualFold(filepath.Ext(file), ".json")
}

// Import reads DAX or WfFormat. The graph is nil only if the file is neither. It may have cycles.
func Import(file string, raw []byte) (*Graph, pipeline.Problems) {
	text := pipeline.PlainText(raw)
	if !utf8.ValidString(text) {
		text, _ = charmap.Windows1252.NewDecoder().String(text) // Every byte has a meaning there.
	}
	im := &importer{file: file}
	read := im.readWfFormat
	if strings.HasPrefix(strings.TrimSpace(text), "<") {
		read = im.readDAX
	}
	switch {
	case !read(text):
	case len(im.tasks) == 0:
		im.fail(0, "the workflow has no tasks")
	case len(im.tasks) > maxTasks:
		im.fail(0, "the workflow has more than %d tasks", maxTasks)
	default:
		g := im.graph()
		return g, im.problems
	}
	return nil, im.problems
}

func (im *importer) fail(line int, format string, args ...any) {
	im.problems = append(im.problems, pipeline.Problem{
		File: im.file, Line: line, Message: fmt.Sprintf(format, args...),
	})
}

// amount returns 0, for unknown, if x is NaN or negative, as some workflow generators write.
func amount(x float64) float64 {
	if x > 0 {
		return min(x, maxAmount)
	}
	return 0
}

func newTask(name, runs string, seconds float64, line int) task {
	return task{Vertex{name, cmp.Or(runs, name), amount(seconds)}, line, map[string]float64{}, map[string]float64{}}
}

func (t task) uses(file, direction string, size float64) {
	direction = strings.ToLower(direction)
	if direction == "input" || direction == "inout" {
		t.reads[file] = amount(size)
	}
	if direction == "output" || direction == "inout" {
		t.writes[file] = amount(size)
	}
}

func (im *importer) graph() *Graph {
	g := New(cmp.Or(im.name, strings.TrimSuffix(filepath.Base(im.file), filepath.Ext(im.file))))
	var tasks []task
	for i, t := range im.tasks {
		switch {
		case t.Name == "":
			im.fail(t.line, "task number %d has no id; give it one", i+1)
		case !g.Add(t.Vertex):
			im.fail(t.line, "two tasks have the id %q; rename one", t.Name)
		default:
			tasks = append(tasks, t)
		}
	}
	for _, l := range im.links {
		from, hasFrom := g.Find(l.from)
		to, hasTo := g.Find(l.to)
		switch {
		case !hasFrom:
			im.fail(l.line, "%q, a parent of %q, is no task of this workflow", l.from, l.to)
		case !hasTo:
			im.fail(l.line, "%q, a child of %q, is no task of this workflow", l.to, l.from)
		default:
			g.Join(from, to)
		}
	}
	for i, e := range g.Edges {
		g.Edges[i].Bytes = commonBytes(tasks[e.From].writes, tasks[e.To].reads)
	}
	return g
}

// commonBytes adds up the files that are in both lists.
// It goes through the shorter, since one task may read from all the others.
func commonBytes(writes, reads map[string]float64) float64 {
	shorter, longer := writes, reads
	if len(reads) < len(writes) {
		shorter, longer = reads, writes
	}
	var total uint64 // Whole numbers add up the same in any order.
	for file := range shorter {
		if _, both := longer[file]; both {
			total = min(total+uint64(cmp.Or(writes[file], reads[file])), maxAmount)
		}
	}
	return float64(total)
}
