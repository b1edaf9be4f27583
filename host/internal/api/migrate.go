package api

import (
	"encoding/json"
	"net/http"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/cluster/migrate"
	"github.com/brume-edge/brume/host/internal/cluster/migrate/mirror"
	"github.com/brume-edge/brume/host/internal/config/pack"
)

// maxMove has room for a bundle of authorities.
const maxMove = 1 << 20

func (s *Server) findMigrator(*http.Request) (*migrate.Migrator, error) {
	if s.follower != nil {
		return nil, failure(http.StatusForbidden,
			"this host's pipeline comes from a registry, and cannot be migrated; "+
				"stop it, and move its state with `brume state export`")
	}
	if s.migrator == nil {
		return nil, failure(http.StatusForbidden,
			"this host's pipelines are placed by its site's mesh, and cannot be migrated")
	}
	return s.migrator, nil
}

func readJSON[T any](r *http.Request, most int64) (body T, _ error) {
	text, err := readBody(r, "the body", most)
	if err == nil && json.Unmarshal(text, &body) != nil {
		err = failure(http.StatusBadRequest, "the body is not the JSON object that /v1/openapi.json describes")
	}
	return body, err
}

func migrations(h *migrate.Migrator, _ *http.Request) ([]client.Migration, error) {
	return h.Migrations()
}

func (s *Server) depart(h *migrate.Migrator, r *http.Request) (client.Moved, error) {
	m, err := s.findPipeline(r)
	if err != nil {
		return client.Moved{}, err
	}
	move, err := readJSON[client.Move](r, maxMove)
	if err != nil {
		return client.Moved{}, err
	}
	return h.Depart(r.Context(), m.Pipeline, move)
}

func confirm(h *migrate.Migrator, r *http.Request) (client.Migration, error) {
	return h.Confirm(r.PathValue("departure"))
}

func invite(h *migrate.Migrator, r *http.Request) (client.Ticket, error) {
	invitation, err := readJSON[client.Invitation](r, maxBody)
	if err != nil {
		return client.Ticket{}, err
	}
	return h.Invite(invitation)
}

func takeOffer(h *migrate.Migrator, r *http.Request) (struct{}, error) {
	payload, err := readBody(r, "a pipeline with its modules", pack.MaxPayload)
	if err == nil {
		err = h.Offer(r.Context(), r.PathValue("arrival"), r.URL.Query().Get("store"), payload)
	}
	return struct{}{}, err
}

func takeChunk(
	step func(*migrate.Migrator, string, []byte) error,
) func(*migrate.Migrator, *http.Request) (struct{}, error) {
	return func(h *migrate.Migrator, r *http.Request) (struct{}, error) {
		chunk, err := readBody(r, "a chunk", mirror.MaxChunk)
		if err == nil {
			err = step(h, r.PathValue("arrival"), chunk)
		}
		return struct{}{}, err
	}
}

func checkCopy(h *migrate.Migrator, r *http.Request) (struct{}, error) {
	return struct{}{}, h.Check(r.PathValue("arrival"))
}

func takeOver(h *migrate.Migrator, r *http.Request) (client.Migration, error) {
	return h.Release(r.PathValue("arrival"))
}

func dropCopy(h *migrate.Migrator, r *http.Request) (struct{}, error) {
	return struct{}{}, h.Cancel(r.PathValue("arrival"))
}
