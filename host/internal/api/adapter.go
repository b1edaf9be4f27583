package api

import (
	"net/http"
	"strings"

	"github.com/brume-edge/brume/host/client"
)

// A target is an operator as the adapter routes know it.
type target struct {
	*monitor
	operator string
	// name is the operator's own, or PIPELINE/NAME if another pipeline has the same.
	name string
}

func (t target) fullName() string { return t.Spec.Name + "/" + t.operator }

func (s *Server) targets() (all []target) {
	uses := map[string]int{}
	for _, m := range s.monitors() {
		for _, actor := range m.Live().Spec.Actors {
			all = append(all, target{m, actor.Name, actor.Name})
			uses[actor.Name]++
		}
	}
	for i, t := range all {
		if uses[t.operator] > 1 {
			all[i].name = t.fullName()
		}
	}
	return all
}

func (s *Server) findTarget(r *http.Request) (target, error) {
	name := r.URL.Query().Get("operator")
	if name == "" {
		return target{}, failure(http.StatusBadRequest, "operator is missing; /v1/getalloperators lists them")
	}
	var known, namesakes []string
	for _, t := range s.targets() {
		if name == t.name || name == t.fullName() {
			return t, nil
		}
		if known = append(known, t.name); name == t.operator {
			namesakes = append(namesakes, t.name)
		}
	}
	if namesakes != nil {
		return target{}, failure(http.StatusBadRequest, "several pipelines have an operator %q; choose from %s",
			name, strings.Join(namesakes, ", "))
	}
	_, err := indexOf("operator", name, known)
	return target{}, err
}

func (s *Server) getAllOperators(*http.Request) (client.OperatorNames, error) {
	list := client.OperatorNames{Operators: []string{}}
	for _, t := range s.targets() {
		list.Operators = append(list.Operators, t.name)
	}
	return list, nil
}

func getLatency(t target, r *http.Request) (client.OperatorLatency, error) {
	o, err := t.describeOperator(r.Context(), t.operator)
	result := client.OperatorLatency{Operator: t.name, Type: client.LatencyType(r.URL.Query().Get("type"))}
	switch result.Type {
	case client.Min:
		result.LatencyNS = o.Latency.Min
	case client.Avg:
		result.LatencyNS = o.Latency.Avg
	case client.Max:
		result.LatencyNS = o.Latency.Max
	default:
		err = failure(http.StatusBadRequest, "type is %.40q; choose from min, max, avg", result.Type)
	}
	return result, err
}

func getParallelism(t target, r *http.Request) (client.OperatorParallelism, error) {
	o, err := t.describeOperator(r.Context(), t.operator)
	return client.OperatorParallelism{Operator: t.name, Parallelism: o.Parallelism}, err
}

func setParallelism(t target, r *http.Request) (client.OperatorParallelism, error) {
	done, err := t.rescale(r.Context(), t.operator, r.URL.Query().Get("parallelism"))
	return client.OperatorParallelism{Operator: t.name, Parallelism: done.Parallelism}, err
}
