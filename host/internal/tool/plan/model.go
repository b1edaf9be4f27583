package plan

import (
	"fmt"
	"math"
	"slices"

	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/tool/plan/disjoint"
	"github.com/brume-edge/brume/host/internal/tool/plan/site"
	"github.com/brume-edge/brume/host/internal/tool/plan/solve"
)

const (
	// maxChoices bounds streams times vertices times machines, which the solver's memory follows.
	maxChoices = 1 << 21
	// maxShare bounds the records that one record may become.
	maxShare = 1e12
	absent   = -1
)

// A model is a site as the solver sees it. Each stream has a fixed task at its origin, and a
// task at each vertex that it reaches, which it shares with the streams that must stay with it.
type model struct {
	*site.Site
	profiles []Profile
	problem  solve.Problem
	// visits is indexed by vertex, then by stream.
	visits [][]visit
	flows  map[[2]int]int // the index in problem.Flows of the flow between two tasks
}

// A visit is one stream at one vertex.
type visit struct {
	task int
	// records and bytes arrive for each record at the stream's origin.
	records, bytes float64
	// anyKey says that the records may have any key, and so share keys with every other stream.
	anyKey bool
	// with is the first of the streams that must be at the same copy.
	with int
}

func newModel(s *site.Site, profiles []Profile) (*model, error) {
	if n := int64(len(s.Streams)) * int64(len(s.Vertices)) * int64(len(s.Machines)); n > maxChoices {
		return nil, pipeline.Problems{s.Problem([]string{"stream"},
			"streams × nodes × the pipeline's nodes is %d, and the most is %d; "+
				"declare streams that share an origin as one", n, maxChoices)}
	}
	m := &model{Site: s, profiles: profiles, flows: map[[2]int]int{}}
	p := &m.problem
	p.Delay = s.Delay
	for _, machine := range s.Machines {
		p.Limits = append(p.Limits, solve.Load{
			solve.Traffic: quantize(machine.Bandwidth), solve.CPU: quantize(machine.Capacity * 1e9),
		})
	}
	// A task's kind is its vertex. The origins are one more kind, and a stream's place is that of its origin's task.
	for _, v := range s.Vertices {
		p.Copies = append(p.Copies, v.Copies)
	}
	p.Copies = append(p.Copies, len(s.Machines))
	for _, stream := range s.Streams {
		p.Tasks = append(p.Tasks, solve.Task{Kind: len(s.Vertices), Allowed: []int{stream.Origin}})
	}
	for v := range s.Vertices {
		m.visits = append(m.visits, m.arrive(v))
		m.tie(v)
		if err := m.addTasks(v); err != nil {
			return nil, err
		}
		m.addFlows(v)
	}
	return m, nil
}

// quantize rounds a load so that sums of loads are exact.
func quantize(amount float64) float64 { return math.Round(amount*1024) / 1024 }

// along returns what an edge carries of a stream, for each record at its origin.
func (m *model) along(edge site.Edge, stream int) (records, bytes float64) {
	from, ports := m.visits[edge.Vertex][stream], m.profiles[edge.Vertex].Ports
	y := ports[slices.IndexFunc(ports, func(y Yield) bool { return y.Port == edge.Port })]
	return from.records * y.Selectivity, y.Selectivity * (from.records*y.Size + from.bytes*y.Growth)
}

// arrive works out what reaches a vertex. The visit of a stream that never gets there has the task absent.
func (m *model) arrive(v int) []visit {
	vertex, visits := m.Vertices[v], make([]visit, len(m.Streams))
	for s, stream := range m.Streams {
		here := visit{task: absent}
		if stream.Input == v {
			here = visit{records: 1, bytes: stream.Size, anyKey: stream.Keys == nil}
		}
		for _, edge := range vertex.From {
			from := m.visits[edge.Vertex][s]
			if from.task == absent {
				continue
			}
			records, bytes := m.along(edge, s)
			// What an input could not decode has no key of its own.
			keyless := m.Vertices[edge.Vertex].Kind == site.Input && edge.Port == pipeline.ErrorsPort
			here = visit{
				records: here.records + records, bytes: here.bytes + bytes,
				anyKey: here.anyKey || from.anyKey || vertex.Keyed || keyless || m.profiles[edge.Vertex].Rekeys,
			}
		}
		visits[s] = here
	}
	return visits
}

// tie finds the streams that must be at one copy of a vertex: those that share a key where
// it has state, and those that were tied before it, since a copy feeds only one copy.
func (m *model) tie(v int) {
	vertex, visits, sets := m.Vertices[v], m.visits[v], disjoint.New(len(m.Streams))
	anyKey := slices.ContainsFunc(visits, func(at visit) bool { return at.anyKey })
	all := vertex.Copies == 1 || vertex.Stateful && anyKey
	first, streamOf := slices.IndexFunc(visits, func(at visit) bool { return at.task != absent }), map[string]int{}
	for s, stream := range m.Streams {
		switch {
		case visits[s].task == absent:
		case all:
			sets.Join(first, s)
		case vertex.Stateful:
			for _, key := range stream.Keys {
				if earlier, held := streamOf[key]; held {
					sets.Join(earlier, s)
				}
				streamOf[key] = s
			}
		}
		for _, edge := range vertex.From {
			sets.Join(s, m.visits[edge.Vertex][s].with)
		}
	}
	for s := range visits {
		visits[s].with = sets.Find(s)
	}
}

func (m *model) addTasks(v int) error {
	vertex, visits, p := m.Vertices[v], m.visits[v], &m.problem
	allowed, origins := m.allowed(vertex), []string{}
	for s, stream := range m.Streams {
		here := &visits[s]
		switch {
		case here.task == absent:
			continue
		case here.records > maxShare:
			return pipeline.Problems{m.Problem([]string{vertex.Kind, vertex.Name},
				"each record of stream %s has become %.3g here; check the selectivities before it",
				stream.Name, here.records)}
		case here.with != s:
			here.task = visits[here.with].task
		case vertex.AtOrigin:
			allowed = []int{stream.Origin}
			fallthrough
		default:
			here.task, p.Tasks = len(p.Tasks), append(p.Tasks, solve.Task{Kind: v, Allowed: allowed})
		}
		p.Tasks[here.task].CPU += quantize(stream.Rate * here.records * m.profiles[v].Cost)
		if other := m.Streams[here.with]; vertex.AtOrigin && other.Origin != stream.Origin && vertex.Copies > 1 {
			return &Conflict{fmt.Sprintf(
				"%s.%s is pinned to each stream's origin, but streams %s (at %s) and %s (at %s) must reach one copy "+
					"of it; list each stream's own keys, or remove the pin",
				vertex.Kind, vertex.Name, other.Name, m.Machines[other.Origin].Name,
				stream.Name, m.Machines[stream.Origin].Name)}
		}
		if name := m.Machines[stream.Origin].Name; !slices.Contains(origins, name) {
			origins = append(origins, name)
		}
	}
	if vertex.AtOrigin && len(origins) > vertex.Copies {
		return &Conflict{fmt.Sprintf(
			"%s.%s is pinned to each stream's origin, which takes %d copies (%s), but it has copies = %d",
			vertex.Kind, vertex.Name, len(origins), suggest.List(origins), vertex.Copies)}
	}
	return nil
}

// allowed lists the machines that a vertex may run on, the cloud first.
func (m *model) allowed(v *site.Vertex) (machines []int) {
	for machine := range m.Machines {
		switch {
		case v.Pin != nil && !slices.Contains(v.Pin, machine):
		case machine == m.Cloud:
			machines = slices.Insert(machines, 0, machine)
		default:
			machines = append(machines, machine)
		}
	}
	return machines
}

func (m *model) addFlows(v int) {
	for s, stream := range m.Streams {
		to := m.visits[v][s].task
		if stream.Input == v {
			m.addFlow(solve.Flow{From: s, To: to, Weight: 1, Traffic: quantize(stream.Rate * stream.Size)})
		}
		for _, edge := range m.Vertices[v].From {
			if from := m.visits[edge.Vertex][s].task; from != absent {
				records, bytes := m.along(edge, s)
				m.addFlow(solve.Flow{
					From: from, To: to, Weight: records, Traffic: quantize(stream.Rate * bytes), Cut: true,
				})
			}
		}
	}
}

func (m *model) addFlow(f solve.Flow) {
	ends := [2]int{f.From, f.To}
	if i, found := m.flows[ends]; found {
		m.problem.Flows[i].Weight += f.Weight
		m.problem.Flows[i].Traffic += f.Traffic
		return
	}
	m.flows[ends], m.problem.Flows = len(m.problem.Flows), append(m.problem.Flows, f)
}
