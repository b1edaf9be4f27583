package split

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/tool/split/partition"
	"github.com/brume-edge/brume/host/internal/tool/split/workflow"
)

const (
	// maxGroupsFile bounds the bytes of a groups file.
	maxGroupsFile = 64 << 20
	// maxNamed bounds the names in one message, and the problems of one kind.
	maxNamed = 50
	// noGroup is the group of a vertex that has none.
	noGroup = -1
)

// A cut is a graph with its vertices in groups.
type cut struct {
	*workflow.Graph
	groups []string
	// of has each vertex's index in groups.
	of []int
	// file is the groups file, if there is one, and copies are its [[copy]] tables.
	file   *pipeline.Document
	copies []*groupCopy
}

func newCut(g *workflow.Graph) *cut {
	return &cut{Graph: g, of: slices.Repeat([]int{noGroup}, len(g.Vertices))}
}

// autoCut chooses k groups.
func autoCut(g *workflow.Graph, k int) *cut {
	weights, edges := make([]float64, len(g.Vertices)), make([]partition.Edge, len(g.Edges))
	// What is unknown counts a little, so that with no figures at all the vertices and edges are counted.
	for v, vertex := range g.Vertices {
		weights[v] = max(vertex.Seconds, 1.0/1024)
	}
	for i, e := range g.Edges {
		edges[i] = partition.Edge{A: e.From, B: e.To, Weight: max(e.Bytes, 1)}
	}
	c := &cut{Graph: g}
	c.of, _ = partition.Divide(weights, edges, k)
	for i := range k {
		c.groups = append(c.groups, "part"+strconv.Itoa(i+1))
	}
	return c
}

// readGroups cuts a graph as a groups file says. The cut is nil if the file has no groups to go by.
func readGroups(g *workflow.Graph, file string) (*cut, pipeline.Problems) {
	doc, problems := pipeline.LoadDocumentOf(file, "groups", maxGroupsFile)
	if doc == nil {
		return nil, problems
	}
	problems = unknownKeys(doc, nil, doc.Root, "groups", "copy")
	table, _ := doc.Root["groups"].(map[string]any)
	if len(table) == 0 {
		return nil, append(problems,
			doc.Problem(nil, `there are no groups; write [groups], and below it NAME = ["vertex", ...] for each`))
	}
	c, names, faults := newCut(g), vertexNames(g), 0
	c.file, c.groups = doc, doc.Keys([]string{"groups"}, table)
	for group, name := range c.groups {
		path, members := []string{"groups", name}, pipeline.AsList(table[name])
		if err := pipeline.CheckName(name); err != nil {
			problems = append(problems, doc.Problem(path, "%v", err))
		}
		if len(members) == 0 {
			problems = append(problems, doc.Problem(path, "the group is empty; add a vertex, or remove it"))
		}
		for i, member := range members {
			text, isText := member.(string)
			v, known := g.Find(text)
			if isText && known && (c.of[v] == noGroup || c.of[v] == group) {
				c.of[v] = group
				continue
			}
			if faults++; faults > maxNamed {
				continue
			}
			problem := doc.Problem(path, "expected a vertex's name in quotes, not %s", pipeline.Describe(member))
			if known {
				problem.Message = fmt.Sprintf("%q is in group %s too; keep it in one", text, c.groups[c.of[v]])
			} else if isText {
				problem.Message = fmt.Sprintf("%q is no vertex of %s%s", text, g.Name, suggest.DidYouMean(text, names))
			}
			problem.Line = doc.Line(pipeline.Below(path, strconv.Itoa(i)))
			problems = append(problems, problem)
		}
	}
	if faults > maxNamed {
		problems = append(problems, doc.Problem(nil, "%d more names are unknown or in two groups", faults-maxNamed))
	}
	if left := c.ungrouped(); left != "" {
		problems = append(problems, doc.Problem([]string{"groups"}, "%s in no group; every vertex needs one", left))
	}
	return c, append(problems, c.readCopies()...)
}

// ungrouped begins a sentence about the vertices that have no group, if there are any.
func (c *cut) ungrouped() string {
	var left []string
	for v, group := range c.of {
		if group == noGroup {
			left = append(left, strconv.Quote(c.Vertices[v].Name))
		}
	}
	switch len(left) {
	case 0:
		return ""
	case 1:
		return left[0] + " is"
	}
	return some(left, ", ") + " are"
}

func cycleProblems(g *workflow.Graph, file string) (problems pipeline.Problems) {
	for _, cycle := range g.Cycles() {
		var names []string
		for _, v := range append(cycle, cycle[0]) {
			names = append(names, strconv.Quote(g.Vertices[v].Name))
		}
		problems = append(problems, pipeline.Problem{
			File: file, Message: "there is a cycle, " + some(names, " -> ") + "; remove one of its edges",
		})
	}
	return problems
}

func vertexNames(g *workflow.Graph) []string {
	names := make([]string, len(g.Vertices))
	for v, vertex := range g.Vertices {
		names[v] = vertex.Name
	}
	return names
}

// some joins the first names, and counts the rest.
func some(names []string, separator string) string {
	if len(names) <= maxNamed {
		return strings.Join(names, separator)
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], separator), len(names)-maxNamed)
}

func unknownKeys(
	doc *pipeline.Document, path []string, table map[string]any, known ...string,
) (problems pipeline.Problems) {
	for key := range table {
		if !slices.Contains(known, key) {
			problems = append(problems,
				doc.Problem(pipeline.Below(path, key), "unknown key%s", suggest.Hint(key, known)))
		}
	}
	return problems
}
