package client

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"time"
)

// moveTimeout allows for a large store on a slow link.
const moveTimeout = 24 * time.Hour

// A Stage is how far a migration has got on one of its two hosts.
type Stage string

// The source's stages, and then the target's. The source owns the pipeline until it is Released.
const (
	Leaving  Stage = "leaving"
	Released Stage = "released"
	Left     Stage = "left"

	Copying  Stage = "copying"
	Prepared Stage = "prepared"
	Arrived  Stage = "arrived"
)

// A Migration is one move of a pipeline, as one of its hosts knows it.
type Migration struct {
	ID       string `json:"id"`
	Pipeline string `json:"pipeline"`
	Stage    Stage  `json:"stage"`
	// Peer is the other host's URL.
	Peer string `json:"peer"`
	// Trouble says why a pipeline that has been released is not known to run on its target.
	Trouble string `json:"trouble,omitempty"`
}

// An Invitation asks a target to expect a pipeline.
type Invitation struct {
	Pipeline string `json:"pipeline"`
	// From names the source, for people to read.
	From string `json:"from"`
}

// A Ticket lets a source move one pipeline to a target, once, without the target's token.
type Ticket struct {
	ID     string `json:"id"`
	Secret string `json:"secret"`
}

// A Destination tells a source how to reach a target.
type Destination struct {
	URL string `json:"url"`
	// CA is PEM text with the authorities to trust, in place of the system's.
	CA     string `json:"ca,omitempty"`
	Ticket Ticket `json:"ticket"`
}

// A Move asks a source to hand a pipeline over.
type Move struct {
	To Destination `json:"to"`
	// MaxPauseNS is how long the paused source waits for the target before it resumes. The default is 10 seconds.
	MaxPauseNS int64 `json:"max_pause_ns,omitempty"`
}

// Moved describes a pipeline that its source has released.
type Moved struct {
	Migration Migration `json:"migration"`
	// Entries counts those in the store, and Bytes what was sent of it.
	Entries int64 `json:"entries"`
	Bytes   int64 `json:"bytes"`
	// PauseNS runs from when the source stopped reading until the target had started its inputs, if it has.
	PauseNS int64 `json:"pause_ns"`
}

func post[T any](path string, body T) request {
	text, _ := json.Marshal(body) // These bodies hold only strings and numbers.
	return request{method: "POST", path: path, body: text, contentType: "application/json"}
}

func arrivalPath(id string) string { return "/v1/arrivals" + segment(id) }

// Migrations lists the latest migrations of the host's pipelines, to it and from it.
func (c *Client) Migrations(ctx context.Context) ([]Migration, error) {
	return call[[]Migration](ctx, c, get("/v1/migrations"))
}

// Invite has a target expect a pipeline. It voids the pipeline's earlier tickets that have not been used.
func (c *Client) Invite(ctx context.Context, i Invitation) (Ticket, error) {
	return call[Ticket](ctx, c, post("/v1/arrivals", i))
}

// Migrate has a source move a pipeline, and waits up to a day for that. The source keeps the pipeline
// if anything fails, or ctx ends, before the release. After an error, Migrations says whether it has.
func (c *Client) Migrate(ctx context.Context, pipeline string, m Move) (Moved, error) {
	patient := *c
	patient.quick = moveTimeout
	return call[Moved](ctx, &patient, post(pipelinePath(pipeline)+"/migrate", m))
}

// Release tells a target that the source has released the pipeline, and has it run. Call it
// only for a migration that the source lists as Released or Left, or both hosts will run it.
func (c *Client) Release(ctx context.Context, id string) (Migration, error) {
	return call[Migration](ctx, c, request{method: "POST", path: arrivalPath(id) + "/release", slow: true})
}

// Cancel has a target drop its copy. Call it only for a migration that the source will never release.
func (c *Client) Cancel(ctx context.Context, id string) error {
	_, err := call[struct{}](ctx, c, request{method: "POST", path: arrivalPath(id) + "/cancel"})
	return err
}

// Confirm tells a source that the target has heard of the release, so that it stops trying to say so.
func (c *Client) Confirm(ctx context.Context, id string) (Migration, error) {
	return call[Migration](ctx, c, request{method: "POST", path: "/v1/departures" + segment(id) + "/confirm"})
}

// A Sender makes a source's calls to a target, in the order of its methods. Others have no use for it.
type Sender struct {
	client *Client
	id     string
}

// NewSender returns a Sender. It does not connect.
func NewSender(to Destination) (*Sender, error) {
	c, err := New(Options{URL: to.URL, Token: to.Ticket.Secret})
	if err != nil {
		return nil, err
	}
	if to.CA != "" {
		config := &tls.Config{RootCAs: x509.NewCertPool()}
		if !config.RootCAs.AppendCertsFromPEM([]byte(to.CA)) {
			return nil, errors.New("the target's CA holds no PEM certificate")
		}
		c.http.Transport.(*http.Transport).TLSClientConfig = config
	}
	return &Sender{c, to.Ticket.ID}, nil
}

func (s *Sender) send(ctx context.Context, step string, body []byte) error {
	_, err := call[struct{}](ctx, s.client, request{
		method: "POST", path: arrivalPath(s.id) + step, body: body, contentType: "application/octet-stream", slow: true,
	})
	return err
}

// Offer sends the pipeline with its modules, and the ID of its store.
func (s *Sender) Offer(ctx context.Context, pack []byte, storeID string) error {
	return s.send(ctx, "/offer?store="+url.QueryEscape(storeID), pack)
}

// Copy sends a chunk of the store's entries.
func (s *Sender) Copy(ctx context.Context, chunk []byte) error { return s.send(ctx, "/copy", chunk) }

// Check has the target read its copy back, and try the pipeline against it.
func (s *Sender) Check(ctx context.Context) error { return s.send(ctx, "/check", nil) }

// Prepare sends the last chunk. After it the target keeps its copy, whatever happens, until Release or Cancel.
func (s *Sender) Prepare(ctx context.Context, chunk []byte) error {
	return s.send(ctx, "/prepare", chunk)
}

// Release is Client.Release.
func (s *Sender) Release(ctx context.Context) (Migration, error) { return s.client.Release(ctx, s.id) }

// Cancel is Client.Cancel.
func (s *Sender) Cancel(ctx context.Context) error { return s.client.Cancel(ctx, s.id) }
