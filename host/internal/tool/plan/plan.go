// Package plan chooses where copies of a pipeline's nodes run at a site, and how each
// stream is routed through them. docs/internals/architecture.md states the model.
//
// Package site reads the site file, sample measures the pipeline, and solve does the
// search. This package turns a site into solve's problem, and its answer into groups and a report.
package plan

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/brume-edge/brume/host/internal/tool/plan/site"
	"github.com/brume-edge/brume/host/internal/tool/plan/solve"
)

// A Status says how much is known of a plan.
type Status string

// The statuses.
const (
	// Optimal: no plan within the limits has less delay.
	Optimal Status = "optimal"
	// Feasible: the plan is within the limits, and none has less delay than the bound.
	Feasible Status = "feasible"
	// Infeasible: no plan is within the limits.
	Infeasible Status = "infeasible"
	// NotFound: the search found no plan within the limits, but one may exist.
	NotFound Status = "not_found"
)

// A Plan is the answer for one site. Its JSON form is what `brume plan --json` prints.
type Plan struct {
	Status Status `json:"status"`
	// Bound is a summed delay that no plan is below, and Gap how far this one is above it,
	// as a share of the bound. Gap is absent if there is no plan, or the bound is 0 and the delay is not.
	Bound float64  `json:"lower_bound_ms"`
	Gap   *float64 `json:"gap,omitempty"`
	// Chosen is the plan, or else the least overloaded placement that was found.
	Chosen Outcome `json:"plan"`
	// Cloud has every vertex in the cloud, whatever its pin.
	Cloud    Outcome   `json:"cloud"`
	Profiles []Profile `json:"profiles"`
	// Groups and Copies are empty if there is no plan.
	Groups []Group `json:"groups"`
	Copies []Copy  `json:"copies"`
}

// An Outcome is what a placement is predicted to do. Delays are in milliseconds.
type Outcome struct {
	// Delay is what the planner minimises.
	Delay float64 `json:"summed_delay_ms"`
	// A stream's delay to the outputs is that of its slowest path.
	MeanToOutput  float64 `json:"mean_to_output_ms"`
	WorstToOutput float64 `json:"worst_to_output_ms"`
	Machines      []Load  `json:"nodes"`
	// Overloads describes each limit that is exceeded.
	Overloads []string `json:"overloads"`
}

// A Load is what one machine carries. A limit that it doesn't have is nil.
type Load struct {
	Machine   string   `json:"node"`
	Traffic   float64  `json:"traffic_bytes_per_s"`
	Bandwidth *float64 `json:"bandwidth_bytes_per_s,omitempty"`
	CPU       float64  `json:"cpu_cores"`
	Capacity  *float64 `json:"capacity_cores,omitempty"`
}

// A Conflict is a pin that no plan can obey, whatever the machines' limits.
type Conflict struct{ why string }

func (c *Conflict) Error() string { return "no plan exists: " + c.why }

// New plans a site. Its error is pipeline.Problems, a *Conflict, or that of ctx.
func New(ctx context.Context, s *site.Site, measured map[string]Measured) (*Plan, error) {
	assumed, problems := profiles(s, measured)
	if len(problems) > 0 {
		return nil, problems
	}
	m, err := newModel(s, assumed)
	if err != nil {
		return nil, err
	}
	result, err := solve.Solve(ctx, &m.problem)
	if err != nil {
		return nil, err
	}
	inCloud := slices.Repeat([]int{s.Cloud}, len(result.At))
	copy(inCloud, result.At[:len(s.Streams)])
	p := &Plan{
		Status: status(result), Bound: result.Bound, Chosen: m.outcome(result.At), Cloud: m.outcome(inCloud),
		Profiles: assumed, Groups: []Group{}, Copies: []Copy{},
	}
	if result.Feasible {
		p.Groups, p.Copies = m.groups(result.At)
	}
	if p.Status == Optimal {
		p.Gap = new(0.0)
	} else if p.Bound > 0 {
		p.Gap = new(p.Chosen.Delay/p.Bound - 1)
	}
	return p, nil
}

func status(r solve.Result) Status {
	switch {
	case r.Feasible && r.Proved:
		return Optimal
	case r.Feasible:
		return Feasible
	case r.Proved:
		return Infeasible
	}
	return NotFound
}

// Found reports whether the plan is within the limits.
func (p *Plan) Found() bool { return p.Status == Optimal || p.Status == Feasible }

func (m *model) outcome(at []int) Outcome {
	delay, loads := m.problem.Evaluate(at)
	o := Outcome{Delay: delay, Overloads: []string{}}
	for i, machine := range m.Machines {
		limits := m.problem.Limits[i]
		load := Load{Machine: machine.Name, Traffic: loads[i][solve.Traffic], CPU: loads[i][solve.CPU] / 1e9}
		if !math.IsInf(machine.Bandwidth, 1) {
			load.Bandwidth = &machine.Bandwidth
		}
		if !math.IsInf(machine.Capacity, 1) {
			load.Capacity = &machine.Capacity
		}
		if loads[i][solve.Traffic] > limits[solve.Traffic] {
			o.Overloads = append(o.Overloads,
				fmt.Sprintf("node.%s.bandwidth is %s, but its traffic would be %s (%s too much)",
					machine.Name, bits(machine.Bandwidth), bits(load.Traffic), bits(load.Traffic-machine.Bandwidth)))
		}
		if loads[i][solve.CPU] > limits[solve.CPU] {
			o.Overloads = append(o.Overloads,
				fmt.Sprintf("node.%s.capacity is %s cores, but it would need %s (%s too many)",
					machine.Name, number(machine.Capacity), number(load.CPU), number(load.CPU-machine.Capacity)))
		}
		o.Machines = append(o.Machines, load)
	}
	for s := range m.Streams {
		slowest := m.toOutputs(at, s)
		o.MeanToOutput += slowest / float64(len(m.Streams))
		o.WorstToOutput = max(o.WorstToOutput, slowest)
	}
	return o
}

// toOutputs returns the delay on a stream's slowest path from its origin to an output.
func (m *model) toOutputs(at []int, s int) (slowest float64) {
	reached := make([]float64, len(m.Vertices))
	for v, vertex := range m.Vertices {
		task := m.visits[v][s].task
		if m.Streams[s].Input == v {
			reached[v] = m.Delay[m.Streams[s].Origin][at[task]]
		}
		for _, edge := range vertex.From {
			if from := m.visits[edge.Vertex][s].task; from != absent {
				reached[v] = max(reached[v], reached[edge.Vertex]+m.Delay[at[from]][at[task]])
			}
		}
		if vertex.Kind == site.Output {
			slowest = max(slowest, reached[v])
		}
	}
	return slowest
}
