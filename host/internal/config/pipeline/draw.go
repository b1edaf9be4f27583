package pipeline

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// A shape is a node as it is drawn.
type shape struct {
	kind, name, detail, group string
	from                      []Port
}

func (p *Pipeline) shapes() []shape {
	var all []shape
	for _, in := range p.Inputs {
		all = append(all, shape{inputKind, in.Name, in.Component.Name, in.Group, nil})
	}
	for _, a := range p.Actors {
		detail := a.Use
		switch {
		case a.Wasm != "":
			detail = filepath.Base(a.Wasm)
		case a.Script != "":
			detail = filepath.Base(a.Script)
		case a.Mapping != "":
			detail = "mapping"
		case a.Processors != nil:
			detail = "processors"
		}
		if a.Auto {
			detail += " auto"
		} else if a.Parallelism > 1 {
			detail += fmt.Sprintf(" x%d", a.Parallelism)
		}
		all = append(all, shape{actorKind, a.Name, detail, a.Group, a.From})
	}
	for _, out := range p.Outputs {
		all = append(all, shape{outputKind, out.Name, out.Component.Name, out.Group, out.From})
	}
	return all
}

// A notation writes the lines of a drawing. Nodes and groups go by number, since a name may be a keyword.
type notation struct {
	node               func(id int, s shape) string
	openGroup          func(id int, name string) string
	closeGroup, footer string
	edge               func(from, to int, port string) string
}

func (p *Pipeline) draw(header string, n notation) string {
	lines := []string{header}
	shapes, ids := p.shapes(), map[string]int{}
	var groups []string
	for id, s := range shapes {
		ids[s.name] = id
		if s.group == "" {
			lines = append(lines, "  "+n.node(id, s))
		} else if !slices.Contains(groups, s.group) {
			groups = append(groups, s.group)
		}
	}
	for i, group := range groups {
		lines = append(lines, "  "+n.openGroup(i, group))
		for id, s := range shapes {
			if s.group == group {
				lines = append(lines, "    "+n.node(id, s))
			}
		}
		lines = append(lines, "  "+n.closeGroup)
	}
	for id, s := range shapes {
		for _, from := range s.from {
			lines = append(lines, "  "+n.edge(ids[from.Node], id, from.Name))
		}
	}
	return strings.Join(lines, "\n") + "\n" + n.footer
}

// Mermaid draws the pipeline as a Mermaid flowchart.
func (p *Pipeline) Mermaid() string {
	outlines := map[string]string{inputKind: `n%d(["%s"])`, actorKind: `n%d["%s"]`, outputKind: `n%d[/"%s"/]`}
	return p.draw("flowchart LR", notation{
		node: func(id int, s shape) string {
			return fmt.Sprintf(outlines[s.kind], id, MermaidText(s.name)+"<br>"+MermaidText(s.detail))
		},
		openGroup: func(id int, name string) string {
			return fmt.Sprintf(`subgraph g%d["%s"]`, id, MermaidText(name))
		},
		closeGroup: "end",
		edge: func(from, to int, port string) string {
			if port == "" {
				return fmt.Sprintf("n%d --> n%d", from, to)
			}
			return fmt.Sprintf(`n%d -->|"%s"| n%d`, from, MermaidText(port), to)
		},
	})
}

// MermaidText writes all but plain characters as entities, since a label may hold HTML or Markdown.
func MermaidText(text string) string {
	var out strings.Builder
	for i, r := range text {
		inWord := r == '_' && i > 0 && i < len(text)-1
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" -.", r) || inWord {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, "#%d;", r)
		}
	}
	return out.String()
}

var dotEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "&", "&amp;")

// DOTText escapes what goes between quotes in DOT.
func DOTText(text string) string { return dotEscapes.Replace(text) }

// DOT draws the pipeline for Graphviz.
func (p *Pipeline) DOT() string {
	outlines := map[string]string{inputKind: "ellipse", actorKind: "box", outputKind: "parallelogram"}
	return p.draw(fmt.Sprintf("digraph \"%s\" {\n  rankdir=LR", DOTText(p.Name)), notation{
		node: func(id int, s shape) string {
			return fmt.Sprintf(`n%d [shape=%s, label="%s"]`, id, outlines[s.kind], DOTText(s.name+"\n"+s.detail))
		},
		openGroup: func(id int, name string) string {
			return fmt.Sprintf(`subgraph cluster_%d { label="%s"`, id, DOTText(name))
		},
		closeGroup: "}",
		footer:     "}\n",
		edge: func(from, to int, port string) string {
			if port == "" {
				return fmt.Sprintf("n%d -> n%d", from, to)
			}
			return fmt.Sprintf(`n%d -> n%d [label="%s"]`, from, to, DOTText(port))
		},
	})
}
