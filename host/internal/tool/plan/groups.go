package plan

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/brume-edge/brume/host/internal/tool/plan/disjoint"
	"github.com/brume-edge/brume/host/internal/tool/plan/site"
)

// A Group is the vertices of one micro-workflow.
type Group struct {
	Name     string   `json:"name"`
	Vertices []string `json:"vertices"`
}

// A Copy is a group running on one machine.
type Copy struct {
	Name    string `json:"name"`
	Group   string `json:"group"`
	Machine string `json:"node"`
	// Streams are those that its inputs read.
	Streams []string `json:"streams,omitempty"`
	// Feeds names, for each group that it sends to, the copy that gets its records.
	Feeds map[string]string `json:"feeds,omitempty"`
}

// A part is one vertex on one machine, with the streams that go on from there by the same route.
type part struct {
	vertex, machine int
	// feeds has one part for each edge from the vertex.
	feeds []int
	// streams are an input's.
	streams []int
}

// parts follows the streams back from the outputs. It lists parts after those that they feed.
func (m *model) parts(at []int) (parts []part) {
	readers, of := make([][]int, len(m.Vertices)), make([][]int, len(m.Vertices))
	for v, vertex := range slices.Backward(m.Vertices) {
		known := map[string]int{}
		of[v] = make([]int, len(m.Streams))
		for s, here := range m.visits[v] {
			if here.task == absent {
				continue
			}
			p := part{vertex: v, machine: at[here.task]}
			for _, reader := range readers[v] {
				p.feeds = append(p.feeds, of[reader][s])
			}
			route := fmt.Sprint(p.machine, p.feeds)
			if _, found := known[route]; !found {
				known[route], parts = len(parts), append(parts, p)
			}
			if of[v][s] = known[route]; vertex.Kind == site.Input {
				parts[of[v][s]].streams = append(parts[of[v][s]].streams, s)
			}
		}
		for _, edge := range vertex.From {
			readers[edge.Vertex] = append(readers[edge.Vertex], v)
		}
	}
	return parts
}

// assemble joins the parts into copies of the groups. It fails unless each copy is on one machine,
// has one part of each of its group's vertices, and feeds one copy of each group that it sends to.
func assemble(parts []part, groups disjoint.Sets) (copies disjoint.Sets, ok bool) {
	copies = disjoint.New(len(parts))
	for i, p := range parts {
		for _, next := range p.feeds {
			if groups.Find(p.vertex) == groups.Find(parts[next].vertex) {
				copies.Join(i, next)
			}
		}
	}
	held, fed := map[[2]int]bool{}, map[[2]int]int{}
	for i, p := range parts {
		own := copies.Find(i)
		if held[[2]int{own, p.vertex}] || p.machine != parts[own].machine {
			return nil, false
		}
		held[[2]int{own, p.vertex}] = true
		for _, next := range p.feeds {
			link := [2]int{own, groups.Find(parts[next].vertex)}
			if earlier, found := fed[link]; found && earlier != copies.Find(next) {
				return nil, false
			}
			fed[link] = copies.Find(next)
		}
	}
	// No copy has a vertex twice, so each is whole if it has as many parts as its group has vertices.
	vertices, sizes := make([]int, len(groups)), map[int]int{}
	for v := range groups {
		vertices[groups.Find(v)]++
	}
	for i := range parts {
		sizes[copies.Find(i)]++
	}
	for own, size := range sizes {
		if size != vertices[groups.Find(parts[own].vertex)] {
			return nil, false
		}
	}
	return copies, true
}

// groups puts neighbours in one group wherever their copies pair off on the same machines.
func (m *model) groups(at []int) ([]Group, []Copy) {
	parts, groups := m.parts(at), disjoint.New(len(m.Vertices))
	for v, vertex := range m.Vertices {
		for _, edge := range vertex.From {
			if trial := slices.Clone(groups); trial.Join(edge.Vertex, v) {
				if _, ok := assemble(parts, trial); ok {
					groups = trial
				}
			}
		}
	}
	var list []Group
	groupOf := make([]int, len(m.Vertices))
	for v, vertex := range m.Vertices {
		if first := groups.Find(v); first == v {
			groupOf[v], list = len(list), append(list, Group{Name: vertex.Name})
		} else {
			groupOf[v] = groupOf[first]
		}
		list[groupOf[v]].Vertices = append(list[groupOf[v]].Vertices, vertex.Name)
	}
	copies, _ := assemble(parts, groups)
	return list, m.describe(parts, copies, list, groupOf)
}

func (m *model) describe(parts []part, copies disjoint.Sets, groups []Group, groupOf []int) (list []Copy) {
	var firsts []int
	for i := range parts {
		if copies.Find(i) == i {
			firsts = append(firsts, i)
		}
	}
	rank := func(i int) int { return groupOf[parts[i].vertex]*len(m.Machines) + parts[i].machine }
	slices.SortStableFunc(firsts, func(a, b int) int { return rank(a) - rank(b) })
	place, taken := map[int]int{}, map[string]bool{}
	for _, i := range firsts {
		c := Copy{
			Group: groups[groupOf[parts[i].vertex]].Name, Machine: m.Machines[parts[i].machine].Name,
			Feeds: map[string]string{},
		}
		// The name, with its number, must fit the 64 characters that a name may have.
		base := fmt.Sprintf("%.26s-%.30s", c.Group, c.Machine)
		c.Name = base
		for n := 2; taken[c.Name]; n++ {
			c.Name = base + "-" + strconv.Itoa(n)
		}
		taken[c.Name], place[i], list = true, len(list), append(list, c)
	}
	for i, p := range slices.Backward(parts) {
		c := &list[place[copies.Find(i)]]
		for _, s := range p.streams {
			c.Streams = append(c.Streams, m.Streams[s].Name)
		}
		for _, next := range p.feeds {
			if target := list[place[copies.Find(next)]]; target.Name != c.Name {
				c.Feeds[target.Group] = target.Name
			}
		}
	}
	return list
}

// GroupsFile returns the TOML that `brume split --groups` reads. Every name in it is a bare key.
func (p *Plan) GroupsFile() []byte {
	list := func(names []string) string { return `["` + strings.Join(names, `", "`) + `"]` }
	text := []byte("# Written by brume plan, for brume split --groups.\n[groups]\n")
	for _, g := range p.Groups {
		text = fmt.Appendf(text, "%s = %s\n", g.Name, list(g.Vertices))
	}
	for _, c := range p.Copies {
		text = fmt.Appendf(text, "\n[[copy]]\nname = %q\ngroup = %q\nnode = %q\n", c.Name, c.Group, c.Machine)
		if len(c.Streams) > 0 {
			text = fmt.Appendf(text, "streams = %s\n", list(c.Streams))
		}
		var feeds []string
		for _, group := range slices.Sorted(maps.Keys(c.Feeds)) {
			feeds = append(feeds, fmt.Sprintf("%s = %q", group, c.Feeds[group]))
		}
		if feeds != nil {
			text = fmt.Appendf(text, "feeds = { %s }\n", strings.Join(feeds, ", "))
		}
	}
	return text
}
