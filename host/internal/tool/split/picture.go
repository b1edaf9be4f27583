package split

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/tool/split/workflow"
)

// Mermaid draws at most 500 edges by default, and more vertices than this can't be read.
const maxDrawnVertices, maxDrawnEdges = 100, 300

// A notation is the formats of a drawing's lines. Shapes go by number, since a name may be a keyword.
type notation struct {
	start, end        string
	vertex, terminal  string
	open, close       string
	edge, channelEdge string
	escape            func(string) string
}

var (
	mermaid = notation{
		start: "```mermaid\nflowchart LR\n", end: "```\n", vertex: "  v%d[\"%s\"]\n", terminal: "  %s([\"%s\"])\n",
		open: "  subgraph g%d[\"%s\"]\n", close: "  end\n", edge: "  %s --> %s\n", channelEdge: "  %s ==> %s\n",
		escape: pipeline.MermaidText,
	}
	dot = notation{
		start: "digraph {\n  rankdir=LR\n  node [shape=box]\n", end: "}\n", vertex: "  v%d [label=\"%s\"]\n",
		terminal: "  %s [shape=ellipse, label=\"%s\"]\n",
		open:     "  subgraph cluster_%d { label=\"%s\"\n", close: "  }\n", edge: "  %s -> %s\n",
		channelEdge: "  %s -> %s [penwidth=3]\n", escape: pipeline.DOTText,
	}
)

func vertexID(v int) string       { return "v" + strconv.Itoa(v) }
func consumerID(group int) string { return "c" + strconv.Itoa(group) }
func producerID(group int) string { return "p" + strconv.Itoa(group) }

// A picture is a cut with what the consumers and producers are joined to, and a label for each vertex.
type picture struct {
	*cut
	labels             []string
	consumed, produced []bool
}

func (c *cut) picture() picture {
	consumed, produced := c.ends()
	return picture{c, vertexNames(c.Graph), consumed, produced}
}

func (p picture) before(n notation) []byte {
	text := []byte(n.start)
	for v, label := range p.labels {
		text = fmt.Appendf(text, n.vertex, v, n.escape(label))
	}
	for _, e := range p.Edges {
		text = fmt.Appendf(text, n.edge, vertexID(e.From), vertexID(e.To))
	}
	return append(text, n.end...)
}

func (p picture) after(n notation) []byte {
	bodies := make([][]byte, len(p.groups))
	var edges []byte
	for v, group := range p.of {
		bodies[group] = fmt.Appendf(bodies[group], n.vertex, v, n.escape(p.labels[v]))
		if p.consumed[v] {
			edges = fmt.Appendf(edges, n.edge, consumerID(group), vertexID(v))
		}
		if p.produced[v] {
			edges = fmt.Appendf(edges, n.edge, vertexID(v), producerID(group))
		}
	}
	joined := map[[2]int]bool{}
	for _, e := range p.Edges {
		if from, to := p.of[e.From], p.of[e.To]; from == to {
			edges = fmt.Appendf(edges, n.edge, vertexID(e.From), vertexID(e.To))
		} else if !joined[[2]int{from, to}] {
			joined[[2]int{from, to}], edges = true, fmt.Appendf(edges, n.channelEdge, producerID(from), consumerID(to))
		}
	}
	text := []byte(n.start)
	for group, name := range p.groups {
		text = fmt.Appendf(text, n.open, group, n.escape(name))
		text = append(fmt.Appendf(text, n.terminal, consumerID(group), "consumer"), bodies[group]...)
		text = append(fmt.Appendf(text, n.terminal, producerID(group), "producer"), n.close...)
	}
	return append(append(text, edges...), n.end...)
}

// fold draws as one the vertices of a group that have the same label.
func (p picture) fold(label func(workflow.Vertex) string) picture {
	f := picture{cut: &cut{Graph: workflow.New(p.Name), groups: p.groups}}
	into := make([]int, len(p.of))
	var counts []int
	for v, vertex := range p.Vertices {
		name := p.groups[p.of[v]] + " " + label(vertex)
		if f.Add(workflow.Vertex{Name: name}) {
			f.of, f.labels, counts = append(f.of, p.of[v]), append(f.labels, label(vertex)), append(counts, 0)
			f.consumed, f.produced = append(f.consumed, false), append(f.produced, false)
		}
		i, _ := f.Find(name)
		into[v], counts[i] = i, counts[i]+1
		f.consumed[i], f.produced[i] = f.consumed[i] || p.consumed[v], f.produced[i] || p.produced[v]
	}
	for _, e := range p.Edges {
		if into[e.From] != into[e.To] {
			f.Join(into[e.From], into[e.To])
		}
	}
	for i, count := range counts {
		f.labels[i] += " x" + strconv.Itoa(count)
	}
	return f
}

func (p picture) fits() bool { return len(p.of) <= maxDrawnVertices && len(p.Edges) <= maxDrawnEdges }

// markdown is a page with the pictures, in as much detail as can be read.
func (p picture) markdown() []byte {
	text := fmt.Appendf(nil, "# Micro-workflows\n\n%s\n\n", strings.Join(p.summary(), "  \n"))
	drawn := p
	if !drawn.fits() {
		text = append(text, "The workflow is large, so like vertices of a group are drawn as one. "+
			"before.dot and after.dot have them all.\n\n"...)
		drawn = p.fold(func(v workflow.Vertex) string { return v.Task })
	}
	if !drawn.fits() {
		drawn = p.fold(func(workflow.Vertex) string { return "vertex" })
	}
	if !drawn.fits() {
		return append(text, "Even so, there is too much to draw here.\n"...)
	}
	return fmt.Appendf(text, "## Before\n\n%s\n## After\n\n%s", drawn.before(mermaid), drawn.after(mermaid))
}

// summary has a line for each group, and one for what passes between them.
func (c *cut) summary() (lines []string) {
	sizes, seconds := make([]int, len(c.groups)), make([]float64, len(c.groups))
	for v, group := range c.of {
		sizes[group]++
		seconds[group] += c.Vertices[v].Seconds
	}
	for i, name := range c.groups {
		line := fmt.Sprintf("%s: %d of %d vertices", name, sizes[i], len(c.of))
		if seconds[i] > 0 {
			line += fmt.Sprintf(", %.1f s of run time", seconds[i])
		}
		lines = append(lines, line)
	}
	crossing, crossingBytes, allBytes := 0, 0.0, 0.0
	for _, e := range c.Edges {
		if allBytes += e.Bytes; c.of[e.From] != c.of[e.To] {
			crossing, crossingBytes = crossing+1, crossingBytes+e.Bytes
		}
	}
	line := fmt.Sprintf("between groups: %d of %d edges", crossing, len(c.Edges))
	if allBytes > 0 {
		line += fmt.Sprintf(", %.0f of %.0f bytes", crossingBytes, allBytes)
	}
	return append(lines, line)
}
