package plan

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

// Report describes the plan for people, beside the plan that runs everything in the cloud.
func (p *Plan) Report() string {
	name := "plan"
	if !p.Found() {
		name = "closest"
	}
	sections := []string{
		p.verdict(), p.delayTable(name), p.loadTable(name), p.cloudVerdict(), p.copyTable(), p.sampleTable(),
	}
	return strings.Join(slices.DeleteFunc(sections, func(s string) bool { return s == "" }), "\n")
}

func (p *Plan) verdict() string {
	switch {
	case p.Status == Optimal:
		return "This plan is optimal: the search was exact.\n"
	case p.Status == Feasible && p.Gap == nil:
		return "This plan is heuristic: the search could not rule out one with no delay at all.\n"
	case p.Status == Feasible:
		return fmt.Sprintf("This plan is heuristic: its delay is %s%% above the lower bound of %s ms.\n",
			number(rounded(100**p.Gap, 2)), number(p.Bound))
	case p.Status == Infeasible:
		return "No plan exists: every placement exceeds a limit. In the closest one found:\n" +
			indented(p.Chosen.Overloads)
	}
	return "No plan was found, though one may exist: the site is too large to try them all. " +
		"In the closest one found:\n" + indented(p.Chosen.Overloads)
}

func (p *Plan) cloudVerdict() string {
	if len(p.Cloud.Overloads) == 0 {
		return ""
	}
	return "Running all in the cloud is not feasible:\n" + indented(p.Cloud.Overloads)
}

func (p *Plan) delayTable(name string) string {
	row := func(what string, chosen, cloud float64) []string {
		return []string{what, number(chosen) + " ms", number(cloud) + " ms"}
	}
	return table([][]string{
		{"delay", name, "all in the cloud"},
		row("summed over streams", p.Chosen.Delay, p.Cloud.Delay),
		row("origin to output, mean", p.Chosen.MeanToOutput, p.Cloud.MeanToOutput),
		row("origin to output, worst", p.Chosen.WorstToOutput, p.Cloud.WorstToOutput),
	})
}

func (p *Plan) loadTable(name string) string {
	rows := [][]string{{"node", name + ": traffic", "cores", "all in the cloud: traffic", "cores"}}
	for i, chosen := range p.Chosen.Machines {
		row := []string{chosen.Machine}
		for _, load := range []Load{chosen, p.Cloud.Machines[i]} {
			row = append(row, bits(load.Traffic)+share(load.Traffic, load.Bandwidth),
				number(load.CPU)+share(load.CPU, load.Capacity))
		}
		rows = append(rows, row)
	}
	return table(rows)
}

func (p *Plan) copyTable() string {
	rows := [][]string{{"copy", "node", "runs", "feeds", "streams"}}
	for _, c := range p.Copies {
		group := p.Groups[slices.IndexFunc(p.Groups, func(g Group) bool { return g.Name == c.Group })]
		rows = append(rows, []string{
			c.Name, c.Machine, suggest.List(group.Vertices), suggest.List(slices.Sorted(maps.Values(c.Feeds))),
			suggest.List(c.Streams),
		})
	}
	return table(rows)
}

// sampleTable shows the figures of the vertices that a sample reached, to be declared in its place.
func (p *Plan) sampleTable() string {
	rows := [][]string{{"sampled", "records", "cost", "selectivity", "size"}}
	for _, profile := range p.Profiles {
		if profile.Sampled == 0 {
			continue
		}
		for _, y := range profile.Ports {
			size := number(y.Size) + " B"
			if y.Size == 0 {
				size = "×" + number(y.Growth)
			}
			name := pipeline.Port{Node: profile.Name, Name: y.Port}.String()
			if profile.Rekeys {
				name += " (rekeys)"
			}
			rows = append(rows, []string{
				name, strconv.FormatInt(profile.Sampled, 10), number(profile.Cost) + " ns", number(y.Selectivity), size,
			})
		}
	}
	return table(rows)
}

// table aligns rows, and is empty if there is only a header.
func table(rows [][]string) string {
	if len(rows) < 2 {
		return ""
	}
	var aligned, trimmed bytes.Buffer
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	w.Flush()
	for line := range strings.Lines(aligned.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return trimmed.String()
}

func indented(lines []string) string { return "  " + strings.Join(lines, "\n  ") + "\n" }

func share(load float64, limit *float64) string {
	if limit == nil || *limit == 0 {
		return ""
	}
	return fmt.Sprintf(" (%.0f%%)", 100*load / *limit)
}

func number(v float64) string { return strconv.FormatFloat(rounded(v, 4), 'f', -1, 64) }

// bits writes a rate in bytes a second as bit/s, with a decimal prefix.
func bits(bytes float64) string {
	amount, prefix := bytes*8, ""
	for _, larger := range []string{"k", "M", "G"} {
		if amount >= 1000 {
			amount, prefix = amount/1000, larger
		}
	}
	return number(amount) + " " + prefix + "bit/s"
}
