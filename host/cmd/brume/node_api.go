package main

import (
	"context"
	"errors"
	"net/http"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/cluster/mesh"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/membership"
)

// meshAPI is the api.Mesh of a member.
type meshAPI struct{ member *mesh.Member }

func (a meshAPI) Describe() client.Mesh {
	s := a.member.Status()
	m := client.Mesh{
		Node: s.Name, Leader: s.Leader, Waiting: s.Waiting, Peers: []client.Peer{}, Pipelines: []client.MeshPipeline{},
	}
	for _, p := range s.Peers {
		peer := client.Peer{
			Name: p.Name, Address: p.Address, Reachable: p.Reachable, SentBytes: p.Sent, DroppedFrames: p.Dropped,
		}
		if p.Reachable {
			peer.RoundTripNS = p.RoundTrip.Nanoseconds()
		} else {
			peer.Trouble = p.Err.Error()
		}
		m.Peers = append(m.Peers, peer)
	}
	for _, p := range s.Pipelines {
		replicas := []client.Replica{}
		for _, r := range p.Replicas {
			replica := client.Replica{Name: r.Name, Whole: r.Whole}
			if r.Heard {
				replica.Lag = new(int64(r.Lag))
			}
			replicas = append(replicas, replica)
		}
		m.Pipelines = append(m.Pipelines, client.MeshPipeline{
			Name: p.Name, Owner: p.Owner, Term: int64(p.Term), AckReplicas: p.AckReplicas,
			Activity: string(p.Activity), Trouble: p.Trouble, Replicas: replicas,
		})
	}
	return m
}

func (a meshAPI) Add(ctx context.Context, name, address string) error {
	return changeError(a.member.Membership().Add(ctx, name, address))
}

func (a meshAPI) Remove(ctx context.Context, name string) error {
	return changeError(a.member.Membership().Remove(ctx, name))
}

// changeError puts the error of a change of members in the API's terms.
func changeError(err error) error {
	switch {
	case errors.As(err, new(membership.InvalidChange)):
		return &client.Error{Status: http.StatusUnprocessableEntity, Message: err.Error()}
	case errors.Is(err, membership.ErrNoMajority):
		return &client.Error{
			Status: http.StatusServiceUnavailable, Message: membership.ErrNoMajority.Error() +
				"; `brume ctl mesh` shows who is in reach, and whether the change was made after all",
		}
	case errors.Is(err, membership.ErrNoLeader):
		return &client.Error{Status: http.StatusServiceUnavailable, Message: err.Error() +
			"; if the machines or links stall, raise failure_timeout; " +
			"`brume ctl mesh` shows whether the change was made after all"}
	default:
		return err
	}
}
