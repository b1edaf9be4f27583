package split

import (
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

// A part is the pipeline of one group.
type part struct {
	name     string
	nodes    []*node
	in, out  []*channel
	copies   []*groupCopy
	dataDirs []string
}

// A channel carries the ports of one node to one other part.
type channel struct {
	from  *node
	to    *part
	ports []string
	// watermarks is true if a node downstream of the channel needs watermarks.
	watermarks bool
}

// targets lists the parts that p sends to.
func (p *part) targets() (all []*part) {
	for _, ch := range p.out {
		if !slices.Contains(all, ch.to) {
			all = append(all, ch.to)
		}
	}
	return all
}

// A splitter turns a source into the files of its parts.
type splitter struct {
	*source
	result *Result
	cut    *cut
	via    Broker
	parts  []*part
	// copied has the names of the modules and schemas in the folder, by their paths.
	copied    map[string]string
	fileNames namer
	problems  pipeline.Problems
}

func (r *Result) addParts(src *source, c *cut, via Broker) pipeline.Problems {
	s := &splitter{source: src, result: r, cut: c, via: via, copied: map[string]string{}, fileNames: namer{}}
	for _, name := range c.groups {
		if i := slices.IndexFunc(s.parts, func(p *part) bool {
			return variableWord(p.name) == variableWord(name)
		}); i >= 0 {
			return fault(src.spec.File, "groups %s and %s would share a file or a variable; rename one",
				s.parts[i].name, name)
		}
		s.parts = append(s.parts, &part{name: name})
	}
	for _, n := range s.nodes {
		v, _ := c.Find(n.name)
		n.part = s.parts[c.of[v]]
		n.part.nodes = append(n.part.nodes, n)
	}
	s.connect()
	if problems := s.wire(); problems != nil {
		return problems
	}
	var services []service
	for name := range r.Files {
		s.fileNames[name] = true
	}
	for _, p := range s.parts {
		s.fileNames[strings.ToLower(p.name)+".toml"] = true
	}
	for _, p := range s.parts {
		services = append(services, s.addPart(p)...)
	}
	r.Files["compose.yaml"] = s.compose(services)
	s.warnOfMerges()
	if s.spec.State.InKafka() {
		s.result.warn(`the parts have store = "local", as channels need; ` +
			`each runs on one host, and starts without the state that is in Kafka`)
	}
	s.warnOfIdenticalInputs()
	return s.problems
}

func (s *splitter) partNamed(name string) *part {
	if i := slices.Index(s.cut.groups, name); i >= 0 {
		return s.parts[i]
	}
	return nil
}

// connect makes a channel for each node and each other part that reads it.
func (s *splitter) connect() {
	awaited := map[*node]bool{}
	for _, n := range slices.Backward(s.nodes) {
		for _, port := range n.from {
			from := s.byName[port.Node]
			awaited[from] = awaited[from] || n.needsWatermarks || awaited[n]
		}
	}
	for _, n := range s.nodes {
		for _, port := range n.from {
			from := s.byName[port.Node]
			if from.part == n.part {
				continue
			}
			i := slices.IndexFunc(n.part.in, func(ch *channel) bool { return ch.from == from })
			if i < 0 {
				ch := &channel{from: from, to: n.part}
				i, n.part.in, from.part.out = len(n.part.in), append(n.part.in, ch), append(from.part.out, ch)
			}
			ch := n.part.in[i]
			if ch.watermarks = ch.watermarks || n.needsWatermarks ||
				awaited[n]; !slices.Contains(ch.ports, port.String()) {
				ch.ports = append(ch.ports, port.String())
			}
		}
	}
}

// A flow says how a node's records reach it.
type flow struct {
	// entry is an input of its part that they come by.
	entry *node
	// merged says that they come by several paths in no fixed order, and crossed that one path has a channel.
	merged, crossed bool
}

// warnOfMerges names the actors whose results may differ from run to run. Paths that fork and
// join again after one input don't count, since the engine keeps those in step.
func (s *splitter) warnOfMerges() {
	flows := map[*node]flow{}
	for _, n := range s.nodes {
		var own flow
		if n.kind == inputKind {
			own.entry = n
		}
		for _, port := range n.from {
			from := s.byName[port.Node]
			f := flows[from]
			if from.part != n.part {
				f.entry, f.crossed = from, true
				f.merged = f.merged || slices.ContainsFunc(n.part.copies, func(cp *groupCopy) bool {
					return len(cp.senders[from.part.name]) > 1
				})
			}
			own = flow{
				f.entry, own.merged || f.merged || own.entry != nil && own.entry != f.entry, own.crossed || f.crossed,
			}
		}
		if n.sorts {
			own.merged = false
		}
		if flows[n] = own; !n.stateful || !own.merged || !own.crossed {
			continue
		}
		remedy := `give it order = "time"`
		if n.perKey {
			remedy = `put a reorder actor before it, since order = "time" can't go with watermark = "per_key"`
		}
		s.result.warn("actor.%s keeps state, and its records come by several ways, at least one through a channel, "+
			"so its results may depend on which arrive first; %s", n.name, remedy)
	}
}

// warnOfIdenticalInputs names the inputs whose copies would all read the same data.
func (s *splitter) warnOfIdenticalInputs() {
	for _, n := range s.nodes {
		if n.kind == inputKind && len(n.part.copies) > 1 && variablesIn(n.written) == nil {
			s.result.warn("input.%s is the same in all %d copies of %s; if they can reach the same data, "+
				"tell them apart with a variable such as ${%s} or ${%s}",
				n.name, len(n.part.copies), n.part.name, streamsVariable, copyVariable)
		}
	}
}
