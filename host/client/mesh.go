package client

import (
	"context"
	"encoding/json"
)

// A Mesh is a site's mesh, as the node that was asked sees it.
type Mesh struct {
	Node string `json:"node"`
	// Leader names the node that leads the decisions on members and owners, if one does.
	Leader string `json:"leader,omitempty"`
	// Waiting says why the node takes no part in those decisions. It is empty when the node does.
	Waiting string `json:"waiting,omitempty"`
	// Peers are the other members: those in reach, nearest first, and then the rest.
	Peers     []Peer         `json:"peers"`
	Pipelines []MeshPipeline `json:"pipelines"`
	// Problems has all that is wrong with it, errors first.
	Problems []Problem `json:"problems,omitempty"`
}

// A Peer is another member of the mesh.
type Peer struct {
	Name      string `json:"name"`
	Address   string `json:"address"`
	Reachable bool   `json:"reachable"`
	// RoundTripNS is smoothed. It is 0 while the peer is out of reach, and Trouble then says why.
	RoundTripNS int64  `json:"round_trip_ns"`
	Trouble     string `json:"trouble,omitempty"`
	// SentBytes leaves out snapshots. DroppedFrames were not sent, and are made up for by repair.
	SentBytes     int64 `json:"sent_bytes"`
	DroppedFrames int64 `json:"dropped_frames"`
}

// A MeshPipeline says who owns a pipeline, and how far its copies have got.
type MeshPipeline struct {
	Name string `json:"name"`
	// Owner is empty until a node has claimed the pipeline. Term grows by one with each claim.
	Owner       string `json:"owner,omitempty"`
	Term        int64  `json:"term"`
	AckReplicas int    `json:"ack_replicas"`
	// Activity is that of the node that was asked: "standby" or "broken", or
	// as the owner "waiting", "running", "finished", "failed" or "retired".
	Activity string    `json:"activity"`
	Trouble  string    `json:"trouble,omitempty"`
	Replicas []Replica `json:"replicas"`
}

// A Replica is what a member last said of its copy of a pipeline.
type Replica struct {
	Name string `json:"name"`
	// Lag is how many commits it lacks of the newest copy. It is absent if the member has not said.
	Lag *int64 `json:"lag,omitempty"`
	// Whole is false while the copy is new or was lost, and so does not count towards ack_replicas.
	Whole bool `json:"whole"`
}

// A Member is a node to admit, and where the others find it.
type Member struct {
	Name    string `json:"name"`
	Address string `json:"address"`
}

// Mesh describes the mesh of a host that runs as a node.
func (c *Client) Mesh(ctx context.Context) (Mesh, error) { return call[Mesh](ctx, c, get("/v1/mesh")) }

// AddMember admits a node to the mesh, or changes its address.
func (c *Client) AddMember(ctx context.Context, m Member) (Mesh, error) {
	body, _ := json.Marshal(m)
	return call[Mesh](ctx, c, request{
		method: "POST", path: "/v1/mesh/members", body: body, contentType: "application/json", slow: true,
	})
}

// RemoveMember shuts a node out of the mesh. It must not be the one that is asked.
func (c *Client) RemoveMember(ctx context.Context, name string) (Mesh, error) {
	return call[Mesh](ctx, c, request{method: "DELETE", path: "/v1/mesh/members" + segment(name), slow: true})
}
