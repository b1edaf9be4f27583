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
		return s.mesh.Describe(), nil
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

func (s scope) mesh(m client.Mesh) {
	s = s.with("member", m.Node)
	s.gauge("mesh_deciding", "1 while this node follows or leads a majority of the mesh.", flag(m.Waiting == ""))
	s.gauge("mesh_leader", "1 while this node leads the decisions on members and owners.", flag(m.Leader == m.Node))
	for _, p := range m.Peers {
		s := s.with("peer", p.Name)
		s.gauge("mesh_peer_reachable", "1 while the peer answers pings.", flag(p.Reachable))
		s.counter("mesh_peer_sent_bytes", "Bytes sent to the peer, without snapshots.", p.SentBytes)
		s.counter("mesh_peer_dropped_frames", "Frames not sent because the peer was away or too slow.", p.DroppedFrames)
		if p.Reachable {
			s.gauge("mesh_peer_round_trip_seconds", "Smoothed time for a ping.", seconds(p.RoundTripNS))
		}
	}
	for _, p := range m.Pipelines {
		s := s.with("pipeline", p.Name)
		s.gauge("mesh_pipeline_term", "How often the pipeline has been claimed.", float64(p.Term))
		s.with("activity", p.Activity).gauge("mesh_pipeline_activity",
			"1 for what this node is doing about the pipeline.", 1)
		for _, r := range p.Replicas {
			s := s.with("replica", r.Name)
			s.gauge("mesh_replica_owner", "1 if this copy is the owner's.", flag(r.Name == p.Owner))
			s.gauge("mesh_replica_whole", "1 if the copy counts towards ack_replicas.", flag(r.Whole))
			if r.Lag != nil {
				s.gauge("mesh_replica_lag_commits", "Commits that the copy lacks of the newest.", float64(*r.Lag))
			}
		}
	}
}
