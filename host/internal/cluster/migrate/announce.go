package migrate

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/base/disk"
	"github.com/brume-edge/brume/host/internal/base/retry"
	"github.com/brume-edge/brume/host/internal/cluster/migrate/ownership"
)

// This file tells a target how a migration has ended, however long that takes.

const (
	callTimeout = 5 * time.Second
	firstRetry  = 50 * time.Millisecond
	lastRetry   = 2 * time.Second
	remindEvery = time.Minute
)

var errSuperseded = errors.New("the mark has moved on")

// isAt reports whether a mark has the departure with this ID, at a stage.
func isAt(m *ownership.Mark, id string, stage ownership.Stage) bool {
	return m.Out != nil && m.Out.To.Ticket.ID == id && m.Out.Stage == stage
}

// advance edits the mark, if its departure is still at a stage.
func advance(dir, id string, stage ownership.Stage, edit func(*ownership.Mark)) error {
	err := ownership.Update(dir, func(m *ownership.Mark) error {
		if !isAt(m, id, stage) {
			return errSuperseded
		}
		edit(m)
		return nil
	})
	if errors.Is(err, errSuperseded) {
		return nil
	}
	return err
}

// markLeft notes that the target knows of the release. The ticket is then of no more use.
func markLeft(dir, id string) error {
	return advance(dir, id, ownership.Released, func(m *ownership.Mark) {
		m.Out.Stage, m.Out.To = ownership.Left, ownership.Destination{
			URL: m.Out.To.URL, Ticket: ownership.Ticket{ID: id},
		}
	})
}

func newSender(to ownership.Destination) (*client.Sender, error) {
	return client.NewSender(client.Destination{URL: to.URL, CA: to.CA, Ticket: client.Ticket(to.Ticket)})
}

// retryCall repeats a call until it succeeds, the departure is no longer at its stage, or the host stops.
func (h *Migrator) retryCall(
	dir string, to ownership.Destination, stage ownership.Stage,
	call func(context.Context, *client.Sender) error, failed func(error),
) {
	target, err := newSender(to)
	if err != nil {
		failed(err)
		return
	}
	for pauses := retry.Backoff(firstRetry, lastRetry); ; {
		ctx, cancel := context.WithTimeout(h.life, callTimeout)
		err := call(ctx, target)
		if cancel(); err == nil || h.life.Err() != nil {
			return
		}
		failed(err)
		if !chans.Sleep(h.life, pauses.NextBackOff()) {
			return
		}
		if m, err := ownership.Read(dir); err == nil && !isAt(m, to.Ticket.ID, stage) {
			return
		}
	}
}

// announce tells a target that its pipeline has been released.
func (h *Migrator) announce(name, dir string, to ownership.Destination) {
	log, id := h.logOf(name), to.Ticket.ID
	defer h.setLastError(id, nil)
	var warned time.Time
	h.retryCall(dir, to, ownership.Released, func(ctx context.Context, target *client.Sender) error {
		// The mark was read, which does not prove that it is on the disk.
		if err := disk.OS.SyncDir(dir); err != nil {
			return err
		}
		if _, err := target.Release(ctx); err != nil {
			return err
		}
		log.Info(to.URL + " has taken over")
		return markLeft(dir, id)
	}, func(err error) {
		if h.setLastError(id, err); time.Since(warned) >= remindEvery {
			warned = time.Now()
			log.Warn("released to "+to.URL+", which has not said that it runs it; "+
				"trying again, as `brume migrate` would too", "error", err)
		}
	})
}

// cancelAbandoned has the target of a failed migration drop its copy. That is safe because the caller runs the
// pipeline, so no other process can still release it.
func (h *Migrator) cancelAbandoned(p *app.Pipeline) {
	dir := h.dirOf(p.Spec.Name)
	if dir == "" {
		return
	}
	m, err := ownership.Read(dir)
	if err != nil || m.Out == nil || m.Out.Stage != ownership.Leaving {
		return
	}
	h.spawn(func() {
		h.retryCall(dir, m.Out.To, ownership.Leaving, func(ctx context.Context, target *client.Sender) error {
			if err := disk.OS.SyncDir(dir); err != nil {
				return err
			}
			// A target that refuses has no copy under that ticket.
			err := target.Cancel(ctx)
			if answer, ok := errors.AsType[*client.Error](err); err != nil && (!ok || answer.Status/100 != 4) {
				return err
			}
			return advance(dir, m.Out.To.Ticket.ID, ownership.Leaving, func(m *ownership.Mark) { m.Out = nil })
		}, func(err error) { h.logOf(p.Spec.Name).Debug("cannot have the target drop its copy", "error", err) })
	})
}

func (h *Migrator) dirOf(name string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.dirs[name]
}

// Confirm notes that the target of a released pipeline has been told by someone else.
func (h *Migrator) Confirm(id string) (client.Migration, error) {
	m, found, err := h.find(id)
	if err != nil {
		return m, err
	}
	if !found || m.Stage != client.Released && m.Stage != client.Left {
		return m, refusal(http.StatusNotFound,
			"this host has released no pipeline under that ID; /v1/migrations lists them")
	}
	m.Stage, m.Trouble = client.Left, ""
	return m, markLeft(h.dirOf(m.Pipeline), id)
}
