package api

import (
	"context"
	"net/http"
	"slices"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/base/suggest"
)

// maxName bounds the unknown names that are compared with the known ones, and repeated in an answer.
const maxName = 200

// indexOf finds a name, or says what was probably meant.
func indexOf(what, name string, known []string) (int, error) {
	if i := slices.Index(known, name); i >= 0 {
		return i, nil
	}
	name = name[:min(len(name), maxName)]
	return 0, failure(http.StatusNotFound, "there is no %s %q%s", what, name, suggest.Hint(name, known))
}

func (s *Server) findPipeline(r *http.Request) (*monitor, error) {
	var names []string
	monitors := s.monitors()
	for _, m := range monitors {
		names = append(names, m.Spec.Name)
	}
	i, err := indexOf("pipeline", r.PathValue("pipeline"), names)
	if err != nil {
		return nil, err
	}
	return monitors[i], nil
}

func findActor(live *app.Live, name string) (int, error) {
	var names []string
	for _, actor := range live.Spec.Actors {
		names = append(names, actor.Name)
	}
	return indexOf("operator", name, names)
}

func (m *monitor) describe(ctx context.Context) client.Pipeline {
	refresh(ctx, m)
	return m.report().Pipeline
}

func (m *monitor) describeOperator(ctx context.Context, name string) (client.Operator, error) {
	operators := m.describe(ctx).Operators
	var names []string
	for _, o := range operators {
		names = append(names, o.Name)
	}
	i, err := indexOf("operator", name, names)
	if err != nil {
		return client.Operator{}, err
	}
	return operators[i], nil
}

func (s *Server) pipelines(r *http.Request) ([]client.Pipeline, error) {
	refresh(r.Context(), s.monitors()...)
	all := []client.Pipeline{}
	for _, m := range s.monitors() {
		all = append(all, m.report().Pipeline)
	}
	return all, nil
}

func getPipeline(m *monitor, r *http.Request) (client.Pipeline, error) {
	return m.describe(r.Context()), nil
}

func getOperators(m *monitor, r *http.Request) ([]client.Operator, error) {
	return m.describe(r.Context()).Operators, nil
}

func getOperator(m *monitor, r *http.Request) (client.Operator, error) {
	return m.describeOperator(r.Context(), r.PathValue("operator"))
}

func getFailures(m *monitor, _ *http.Request) ([]client.Failure, error) {
	recent := []client.Failure{}
	for _, f := range m.Live().Failures() {
		recent = append(recent, client.Failure{
			At: f.At.UTC(), Node: f.Node, Error: f.Cause, Origin: f.Origin, Key: f.Key, Payload: f.Payload,
		})
	}
	return recent, nil
}
