package site

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

// maxMatrix bounds the bytes in a file of delays.
const maxMatrix = 16 << 20

// A matrix has milliseconds from one name to another. A null is not known.
type matrix map[string]map[string]*float64

// between falls back on the opposite direction.
func (m matrix) between(from, to string) *float64 {
	if ms := m[from][to]; ms != nil {
		return ms
	}
	return m[to][from]
}

func (r *reader) readDelays(table pipeline.Table) {
	var (
		path      = []string{"delays"}
		file      string
		roundTrip bool
		fallback  *float64
		between   pipeline.Table
		before    = len(r.Problems())
	)
	r.Read(path, table,
		flag("round_trip", &roundTrip).
			Need("Set it to true if the delays are there and back, as ping prints them, or false if they are one way."),
		pipeline.PathOption("file", &file), pipeline.TableOption("between", &between),
		delay.optional("default", &fallback))
	inline, stored := r.readBetween(between), r.readFile(file)

	var missing []string
	for i, from := range r.Machines {
		row := make([]float64, len(r.Machines))
		for j, to := range r.Machines {
			known := []*float64{inline.between(from.Name, to.Name), stored.between(from.region, to.region), fallback}
			switch first := slices.IndexFunc(known, func(ms *float64) bool { return ms != nil }); {
			case i == j:
			case first < 0 && i < j:
				missing = append(missing, from.Name+" to "+to.Name)
			case first >= 0 && roundTrip:
				row[j] = *known[first] / 2
			case first >= 0:
				row[j] = *known[first]
			}
		}
		r.Delay = append(r.Delay, row)
	}
	if missing != nil && len(r.Problems()) == before {
		r.Fail(path, `no delay is known from %s; add each to [delays.between], as in a.b = "12ms", or set a default`,
			suggest.List(missing))
	}
}

func (r *reader) readBetween(table pipeline.Table) matrix {
	m := matrix{}
	for from, value := range table {
		path := []string{"delays", "between", from}
		if _, err := find(from, r.machineNames, "node"); err != nil {
			r.Fail(path, "%v", err)
		}
		row, ok := value.(pipeline.Table)
		if !ok {
			r.Fail(path, `expected the delays to other nodes, as in %s.NODE = "12ms", not %s`,
				from, pipeline.Describe(value))
		}
		m[from] = map[string]*float64{}
		for to, value := range row {
			_, unknown := find(to, r.machineNames, "node")
			ms, wrong := delay.parse(value)
			for _, err := range []error{unknown, wrong} {
				if err != nil {
					r.Fail(pipeline.Below(path, to), "%v", err)
				}
			}
			m[from][to] = &ms
		}
	}
	return m
}

// readFile also checks that the matrix has each region that a machine names.
func (r *reader) readFile(file string) matrix {
	if file == "" {
		return nil
	}
	m, err := readMatrix(file)
	if err != nil {
		r.Fail([]string{"delays", "file"}, "%v", err)
		return nil
	}
	regions := slices.Collect(maps.Keys(m))
	for _, row := range m {
		regions = slices.AppendSeq(regions, maps.Keys(row))
	}
	slices.Sort(regions)
	regions = slices.Compact(regions)
	for _, machine := range r.Machines {
		if _, err := find(machine.region, regions, "region in "+file); err != nil && machine.region != machine.Name {
			r.Fail([]string{"node", machine.Name, "region"}, "%v", err)
		}
	}
	return m
}

func readMatrix(file string) (matrix, error) {
	raw, problems := pipeline.ReadFile(file, "delays", maxMatrix)
	if problems != nil {
		return nil, problems
	}
	const shape = `write it as {"data": {"FROM": {"TO": MILLISECONDS}}}`
	var whole struct{ Data matrix }
	text := pipeline.PlainText(raw)
	line := func(offset int64) int { return 1 + strings.Count(text[:min(offset, int64(len(text)))], "\n") }
	err := json.Unmarshal([]byte(text), &whole)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("%s:%d: not valid JSON: %w; %s", file, line(syntax.Offset), err, shape)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, fmt.Errorf("%s:%d: unexpected %s; %s", file, line(wrong.Offset), wrong.Value, shape)
	}
	if err != nil || len(whole.Data) == 0 {
		return nil, fmt.Errorf("%s has no delays; %s", file, shape)
	}
	for _, from := range slices.Sorted(maps.Keys(whole.Data)) {
		for _, to := range slices.Sorted(maps.Keys(whole.Data[from])) {
			if ms := whole.Data[from][to]; ms != nil && (*ms < 0 || *ms > largest) {
				return nil, fmt.Errorf("%s: %v is no delay from %q to %q; use null if it is not known",
					file, *ms, from, to)
			}
		}
	}
	return whole.Data, nil
}
