package plan

import (
	"cmp"
	"strconv"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/tool/plan/site"
)

// Measured is what a vertex did with a sample.
type Measured struct {
	// Records is how many it got. For an input they are messages, of the mean Size.
	Records int64
	Size    float64
	// Cost is in nanoseconds a record.
	Cost   float64
	Rekeys bool
	Ports  map[string]Emitted
}

// Emitted counts one port's records, and gives their mean size.
type Emitted struct {
	Records int64
	Size    float64
}

// A Profile is what the plan assumes of a vertex.
type Profile struct {
	Name string  `json:"name"`
	Cost float64 `json:"cost_ns"`
	// Sampled is how many records of a sample it got.
	Sampled int64   `json:"sampled_records"`
	Rekeys  bool    `json:"rekeys"`
	Ports   []Yield `json:"ports"`
}

// A Yield is what one port emits for each record that its vertex gets.
type Yield struct {
	Port        string  `json:"port"`
	Selectivity float64 `json:"selectivity"`
	// Size is in bytes. If it is 0, records have Growth times the size of those that came in.
	Size   float64 `json:"size,omitempty"`
	Growth float64 `json:"growth,omitempty"`
}

// profiles settles each vertex's figures: as declared, else as measured, else by default.
func profiles(s *site.Site, measured map[string]Measured) (all []Profile, problems pipeline.Problems) {
	for _, v := range s.Vertices {
		m := measured[v.Name]
		p := Profile{
			Name: v.Name, Cost: rounded(m.Cost, 2), Sampled: m.Records, Rekeys: v.Rekeys || m.Rekeys, Ports: []Yield{},
		}
		unknown := func(keys ...string) {
			advice := "or measure it with --sample INPUT=FILE"
			if len(measured) > 0 {
				advice = "or give a sample from which records reach this actor"
			}
			problems = append(problems,
				s.Problem(append([]string{v.Kind, v.Name}, keys...), "is not known; declare it, %s", advice))
		}
		if v.Cost != nil {
			p.Cost = *v.Cost
		} else if v.Kind == site.Actor && m.Records == 0 {
			unknown("cost")
		}
		for _, port := range s.PortsRead(v) {
			y, known := yield(v, port, m)
			if p.Ports = append(p.Ports, y); !known && port == "" {
				unknown("selectivity")
			} else if !known {
				unknown("ports", port, "selectivity")
			}
		}
		all = append(all, p)
	}
	return all, problems.Sorted()
}

func yield(v *site.Vertex, port string, m Measured) (y Yield, known bool) {
	y = Yield{Port: port, Growth: 1}
	declared, emitted := v.Ports[port], m.Ports[port]
	switch {
	case declared.Size != nil:
		y.Size, y.Growth = *declared.Size, 0
	case emitted.Size > 0 && v.Kind == site.Input:
		// An input's streams each have a size of their own, which decoding scales.
		y.Growth = rounded(emitted.Size/cmp.Or(m.Size, emitted.Size), 3)
	case emitted.Size > 0:
		y.Size, y.Growth = rounded(emitted.Size, 3), 0
	}
	rare := port == pipeline.ErrorsPort || port == pipeline.LatePort
	switch {
	case declared.Selectivity != nil:
		y.Selectivity = *declared.Selectivity
	case rare && emitted.Records == 0:
	case m.Records > 0:
		// A port that was silent in the sample is taken to have just missed a record.
		y.Selectivity = rounded(float64(max(emitted.Records, 1))/float64(m.Records), 3)
	case v.Kind == site.Input:
		y.Selectivity = 1
	default:
		return y, false
	}
	return y, true
}

// rounded rounds v to a number of significant digits.
func rounded(v float64, digits int) float64 {
	r, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'e', digits-1, 64), 64)
	return r
}
