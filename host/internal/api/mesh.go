package api

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/brume-edge/brume/host/client"
)

// meshHeader is on every answer of a node, so that the dashboard need not ask a plain host for its mesh.
const meshHeader = "Brume-Mesh"

// A Mesh is the node that a Server speaks for. Its errors may be a *client.Error.
type Mesh interface {
	Describe() client.Mesh
	Add(ctx context.Context, name, address string) error
	Remove(ctx context.Context, name string) error
}

// withMesh answers with the mesh as it is after change, which may be nil.
func (s *Server) withMesh(change func(*http.Request) error) handler {
	return answer(func(r *http.Request) (client.Mesh, error) {
		if s.mesh == nil {
			return client.Mesh{}, failure(http.StatusNotFound,
				"this host is in no mesh; ask one that was started with `brume node`")
		}
		if change != nil {
			if err := change(r); err != nil {
				return client.Mesh{}, err
			}
		}
		mesh := s.mesh.Describe()
		mesh.Problems = meshProblems(&mesh)
		return mesh, nil
	})
}

func (s *Server) addMember(r *http.Request) error {
	text, err := readBody(r, "the body", maxBody)
	if err != nil {
		return err
	}
	var m client.Member
	if json.Unmarshal(text, &m) != nil {
		return failure(http.StatusBadRequest,
			`the body is not a member; send one like {"name": "gw4", "address": "10.0.0.4:7400"}`)
	}
	if err = s.mesh.Add(r.Context(), m.Name, m.Address); err == nil {
		s.log.Info("added a member", "name", m.Name, "address", m.Address)
	}
	return err
}

func (s *Server) removeMember(r *http.Request) error {
	err := s.mesh.Remove(r.Context(), r.PathValue("member"))
	if err == nil {
		s.log.Info("removed a member", "name", r.PathValue("member"))
	}
	return err
}
