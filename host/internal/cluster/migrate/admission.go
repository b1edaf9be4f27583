package migrate

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/cluster/migrate/ownership"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

const (
	maxInvitations = 64
	// An invitation lapses, and a copy that is not prepared is dropped, when its source is silent for this long.
	silenceLimit = 15 * time.Minute
	maxName      = 255
)

// An invitation is a ticket that has not been used yet.
type invitation struct {
	id, from string
	made     time.Time
}

// idOf lets a target know a ticket again without keeping its secret.
func idOf(secret string) string { return digestOf([]byte(secret))[:32] }

func digestOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// openAdmission finds the folder for the pipelines that are accepted, if any are.
func (h *Migrator) openAdmission() (err error) {
	if h.policy == nil {
		return nil
	}
	if h.root, err = h.app.StoreDir(new(pipeline.Pipeline)); err != nil {
		return err
	}
	allowed := *h.policy
	h.mu.Lock()
	defer h.mu.Unlock()
	allowed.Private = append(slices.Collect(maps.Values(h.dirs)), h.root, h.app.CacheDir)
	for _, dir := range h.dirs { // The API's token may lie beside a pipeline's folder.
		allowed.Private = append(allowed.Private, filepath.Join(filepath.Dir(dir), "api.token"))
	}
	h.policy = &allowed
	return nil
}

// restore resumes the pipelines that were accepted, or on their way, when the host last ran.
func (h *Migrator) restore() {
	if h.policy == nil {
		return
	}
	h.app.Log.Info("accepting pipelines from other hosts into " + h.root)
	entries, err := os.ReadDir(h.root)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		h.app.Log.Error("cannot look for the pipelines that were accepted", "error", err)
	}
	for _, entry := range entries {
		if err := h.restoreOne(entry.Name()); err != nil {
			h.logOf(entry.Name()).Error("not running", "error", err)
		}
	}
}

func (h *Migrator) restoreOne(name string) error {
	dir := filepath.Join(h.root, name)
	mark, err := ownership.Read(dir)
	if err != nil || mark.In == nil && mark.Out == nil {
		return err
	}
	h.mu.Lock()
	given, givenDir := h.running[name] != nil, h.dirs[name]
	if !given {
		h.remember(name, dir, mark)
	}
	h.mu.Unlock()
	switch {
	case mark.In == nil, given && givenDir == dir: // A file on the command line takes the place of the one that came.
		return nil
	case given:
		return fmt.Errorf("the command line has another pipeline with the name of the one that was accepted into %s",
			dir)
	}
	a := &arrival{Migrator: h, name: name, dir: dir, Arrival: *mark.In, marked: true}
	switch a.Stage {
	case ownership.Copying:
		return a.drop()
	case ownership.Prepared:
		h.logOf(name).Warn("waiting for " + a.From + " to release it, or to keep it")
		h.mu.Lock()
		defer h.mu.Unlock()
		h.arrivals[a.ID] = a
	default:
		a.launch()
	}
	return nil
}

// Invite returns a ticket for one pipeline.
func (h *Migrator) Invite(i client.Invitation) (client.Ticket, error) {
	name := i.Pipeline
	switch {
	case h.policy == nil:
		return client.Ticket{}, refusal(http.StatusForbidden,
			"this host takes no pipelines from others; start it with --accept")
	case name == "" || len(name) > maxName || name[0] == '.' || strings.ContainsAny(name, "/\x00"):
		return client.Ticket{}, refusal(http.StatusBadRequest, "%.80q is not a pipeline's name", name)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.invitations, func(_ string, old invitation) bool { return time.Since(old.made) > silenceLimit })
	switch {
	case h.running[name] != nil:
		return client.Ticket{}, errHasOne(name)
	case len(h.invitations) >= maxInvitations:
		return client.Ticket{}, refusal(http.StatusTooManyRequests,
			"%d pipelines are expected already; try again later", maxInvitations)
	}
	// With one ticket for a name, an offer that comes late cannot displace a newer one.
	secret := rand.Text()
	h.invitations[name] = invitation{idOf(secret), i.From, time.Now()}
	return client.Ticket{ID: idOf(secret), Secret: secret}, nil
}

func errHasOne(name string) error {
	return refusal(http.StatusConflict, "this host has a pipeline named %s already", name)
}

// Admits reports whether a secret is that of the ticket for a migration that this host knows.
func (h *Migrator) Admits(id, secret string) bool {
	if idOf(secret) != id {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.invited(id) != "" || h.arrivals[id] != nil || h.taken[id] != ""
}

// invited returns the name on an invitation, or "". The caller holds mu.
func (h *Migrator) invited(id string) string {
	for name, i := range h.invitations {
		if i.id == id && time.Since(i.made) <= silenceLimit {
			return name
		}
	}
	return ""
}

var errUnknown = refusal(http.StatusNotFound,
	"this host expects no pipeline under that ID; /v1/migrations lists those that it knows")
