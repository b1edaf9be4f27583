package site

import (
	"errors"
	"slices"

	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

// vertices returns what the pipeline itself says of its nodes.
func vertices(spec *pipeline.Pipeline) (all []*Vertex) {
	place := map[string]int{}
	add := func(v *Vertex, from []pipeline.Port) {
		for _, port := range from {
			v.From = append(v.From, Edge{place[port.Node], port.Name})
		}
		v.Ports = map[string]Yield{}
		place[v.Name], all = len(all), append(all, v)
	}
	for _, in := range spec.Inputs {
		add(&Vertex{
			Kind: Input, Name: in.Name, Keyed: len(in.Key) > 0 || in.Component.IsChannel(),
			Stateful: in.Dedupe != "" || in.PerKey(),
		}, nil)
	}
	for _, a := range spec.Actors {
		// Only a mapping is sure to remember nothing: a module need not declare its timers.
		add(&Vertex{
			Kind: Actor, Name: a.Name, Keyed: len(a.Key) > 0, Stateful: a.Mapping == "" || a.OrderByTime,
		}, a.From)
	}
	for _, out := range spec.Outputs {
		add(&Vertex{Kind: Output, Name: out.Name}, out.From)
	}
	return all
}

func (s *Site) vertexNames(kind string) (names []string) {
	for _, v := range s.Vertices {
		if v.Kind == kind {
			names = append(names, v.Name)
		}
	}
	return names
}

// PortsRead lists the ports of a vertex that another reads.
func (s *Site) PortsRead(v *Vertex) (ports []string) {
	for _, reader := range s.Vertices {
		for _, edge := range reader.From {
			if s.Vertices[edge.Vertex] == v && !slices.Contains(ports, edge.Port) {
				ports = append(ports, edge.Port)
			}
		}
	}
	slices.Sort(ports)
	return ports
}

func (r *reader) readVertices(kind string, tables pipeline.Table, copies int) {
	for name := range tables {
		if _, err := find(name, r.vertexNames(kind), kind+" of the pipeline"); err != nil {
			r.Fail([]string{kind, name}, "%v", err)
		}
	}
	for _, v := range r.Vertices {
		if v.Kind == kind {
			r.readVertex(v, tables[v.Name], copies)
		}
	}
}

func (r *reader) readVertex(v *Vertex, table any, copies int) {
	var main Yield
	var ports pipeline.Table
	var pin []string
	path := []string{v.Kind, v.Name}
	options := []pipeline.Option{
		pipeline.TextsOption("pin", &pin), pipeline.IntOption("copies", &v.Copies, 1, MaxMachines),
		cost.optional("cost", &v.Cost),
	}
	if v.Kind != Output {
		options = slices.Concat(options, main.options(), []pipeline.Option{pipeline.TableOption("ports", &ports)})
	}
	if v.Kind == Actor {
		options = append(options, flag("stateful", &v.Stateful), flag("rekeys", &v.Rekeys))
	}
	r.Read(path, table, options...)
	v.Ports[""] = main
	r.readPorts(v, ports)
	r.readPin(v, pin)
	switch {
	case v.Copies > 0:
	case v.AtOrigin:
		v.Copies = MaxMachines
	default:
		v.Copies = copies
	}
}

func (y *Yield) options() []pipeline.Option {
	return []pipeline.Option{selectivity.optional("selectivity", &y.Selectivity), size.optional("size", &y.Size)}
}

func (r *reader) readPorts(v *Vertex, tables pipeline.Table) {
	for name, table := range tables {
		var yield Yield
		path := []string{v.Kind, v.Name, "ports", name}
		read := slices.DeleteFunc(r.PortsRead(v), func(port string) bool { return port == "" })
		if !slices.Contains(read, name) {
			r.Fail(path, "nothing in the pipeline reads this port%s", suggest.Hint(name, read))
		}
		r.Read(path, table, yield.options()...)
		v.Ports[name] = yield
	}
}

func (r *reader) readPin(v *Vertex, names []string) {
	if v.AtOrigin = slices.Equal(names, []string{origin}); v.AtOrigin {
		return
	}
	if names == nil && v.Kind == Output {
		v.Pin = []int{r.Cloud}
	}
	for _, name := range names {
		machine, err := find(name, r.machineNames, "node")
		if name == origin {
			err = errors.New(`"origin" cannot be listed with nodes; give one or the other`)
		}
		if err != nil {
			r.Fail([]string{v.Kind, v.Name, "pin"}, "%v", err)
		}
		v.Pin = append(v.Pin, machine)
	}
}
