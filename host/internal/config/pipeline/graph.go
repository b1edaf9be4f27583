package pipeline

import (
	"slices"
	"strconv"
	"strings"

	"github.com/brume-edge/brume/host/internal/base/suggest"
)

// link checks every from, and puts the actors in order. If a misspelt table
// has hidden some nodes, it does not report the names that it cannot find.
func (r *reader) link(nodesLost bool) {
	var sources []string
	for _, n := range r.nodes {
		if n.kind != outputKind {
			sources = append(sources, n.name)
		}
	}
	read := map[string]bool{}
	for _, n := range r.nodes {
		for i, written := range n.from {
			name, port, hasPort := strings.Cut(written, ".")
			source := r.byName[name]
			read[name] = true
			switch {
			case source == nil:
				if !nodesLost && r.byName[written] == nil && r.Unresolved(n.path("from")) == nil {
					r.failEdge(n, i, "names no node"+suggest.Hint(name,
						slices.DeleteFunc(slices.Clone(sources), func(s string) bool { return s == n.name })))
				}
			case source.kind == outputKind:
				r.failEdge(n, i, "names an output, which passes nothing on; read what that output reads")
			case hasPort && port == "":
				r.failEdge(n, i, "has no port after its dot; the main port is just "+strconv.Quote(name))
			case source.kind == inputKind && hasPort && port != ErrorsPort && !r.isChannel(name):
				r.failEdge(n, i,
					"names no port; an input has only "+strconv.Quote(name)+" and "+strconv.Quote(name+"."+ErrorsPort))
			case source.usable:
				*n.ports = append(*n.ports, Port{Node: name, Name: port})
			}
		}
	}
	r.sortActors()
	r.checkChannels()
	if len(r.problems) > 0 {
		return // Any of them may be why an input seems unread.
	}
	for _, in := range r.Inputs {
		if !read[in.Name] {
			r.fail(in.Path(), "nothing reads this input, so its records would be lost; add %q to a from, or remove it",
				in.Name)
		}
	}
}

func (r *reader) failEdge(n *node, i int, what string) {
	problem := r.Problem(n.path(), "from = %q %s", n.from[i], what)
	problem.Line = r.doc.Line(n.path("from", strconv.Itoa(i)))
	r.problems = append(r.problems, problem)
}

// sortActors lists each actor after those that it reads, and otherwise in the
// file's order. It reports and cuts each edge that closes a cycle.
func (r *reader) sortActors() {
	done := map[*node]bool{}
	var readers []string // the chain of actors that led here, each reading the next
	var visit func(n *node)
	visit = func(n *node) {
		if n.actor == nil || !n.usable || done[n] {
			return
		}
		readers = append(readers, n.name)
		n.actor.From = slices.DeleteFunc(n.actor.From, func(from Port) bool {
			start := slices.Index(readers, from.Node)
			if start < 0 {
				visit(r.byName[from.Node])
				return false
			}
			cycle := append(slices.Clone(readers[start:]), from.Node)
			slices.Reverse(cycle)
			r.failEdge(n, slices.Index(n.from, from.String()),
				"closes the cycle "+strings.Join(cycle, " -> ")+"; records flow only one way")
			return true
		})
		readers, done[n] = readers[:len(readers)-1], true
		r.Actors = append(r.Actors, n.actor)
	}
	for _, n := range r.nodes {
		visit(n)
	}
}
