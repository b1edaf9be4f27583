package migrate

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"path/filepath"
	"time"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/cluster/migrate/mirror"
	"github.com/brume-edge/brume/host/internal/cluster/migrate/ownership"
)

// This file has the target's answers to a source's calls, in their order.

// Offer loads a pipeline, if the policy allows it, and makes an empty store for it.
func (h *Migrator) Offer(ctx context.Context, id, storeID string, payload []byte) error {
	h.offering.Lock()
	defer h.offering.Unlock()
	h.mu.Lock()
	name := h.invited(id)
	a := &arrival{Migrator: h, name: name, dir: filepath.Join(h.root, name), Arrival: ownership.Arrival{
		Stage: ownership.Copying, ID: id, From: h.invitations[name].from, StoreID: storeID,
		PackDigest: digestOf(payload),
	}}
	delete(h.invitations, name)
	var earlier *arrival
	for _, other := range h.arrivals {
		if other.name == name {
			earlier = other
		}
	}
	var err error
	switch {
	case name == "":
		err = errUnknown
	case h.life.Err() != nil:
		err = errStopping
	case earlier != nil && earlier.StoreID != storeID:
		err = refusal(http.StatusConflict, "another pipeline named %s is on its way here from %s; finish that first",
			name, earlier.From)
	default:
		a.mu.Lock() // Nobody else has it yet.
		defer a.mu.Unlock()
		h.arrivals[id] = a
	}
	h.mu.Unlock()
	if err != nil {
		return err
	}
	if earlier != nil {
		// The owner offers the same store again, so it never released it under the earlier ticket, and never will.
		err = h.Cancel(earlier.ID)
	}
	if err == nil || errors.Is(err, errUnknown) {
		err = a.open(ctx, payload)
	}
	if err != nil {
		return errors.Join(err, a.drop())
	}
	a.expiry = time.AfterFunc(silenceLimit, func() { _ = h.step(id, func(*arrival) error { return errLapsed }) })
	h.logOf(name).Info("copying from " + a.From)
	return nil
}

var errLapsed = errors.New("its source has fallen silent")

// with runs f on an arrival, one call at a time.
func (h *Migrator) with(id string, f func(*arrival) error) error {
	find := func() *arrival {
		h.mu.Lock()
		defer h.mu.Unlock()
		return h.arrivals[id]
	}
	a := find()
	if a == nil {
		return errUnknown
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case find() != a:
		return errUnknown
	case h.life.Err() != nil:
		return errStopping
	}
	return f(a)
}

// step is like with, for a copy that is not prepared yet. If f fails, the copy is dropped.
func (h *Migrator) step(id string, f func(*arrival) error) error {
	return h.with(id, func(a *arrival) error {
		if a.Stage != ownership.Copying {
			return refusal(http.StatusConflict, "the copy is complete; release it or cancel it")
		}
		a.expiry.Reset(silenceLimit)
		err := f(a)
		if err != nil {
			h.logOf(a.name).Warn("dropping the copy", "error", err)
			return errors.Join(err, a.drop())
		}
		return nil
	})
}

func decode(data []byte) (*mirror.Chunk, error) {
	chunk, err := mirror.Decode(data)
	if err != nil {
		return nil, refusal(http.StatusBadRequest, "the chunk cannot be read: %v", err)
	}
	return chunk, nil
}

// Copy stores a chunk.
func (h *Migrator) Copy(id string, data []byte) error {
	return h.step(id, func(a *arrival) error {
		chunk, err := decode(data)
		if err != nil {
			return err
		}
		return a.copy.Apply(chunk)
	})
}

// Check does all that takes time and need not wait for the pause.
func (h *Migrator) Check(id string) error {
	return h.step(id, func(a *arrival) error {
		if err := a.copy.Verify(); err != nil {
			return err
		}
		return unprocessable(a.pipeline.Rehearse(a.copy.Store))
	})
}

// Prepare stores the last chunk, and promises to run the pipeline if it is released.
func (h *Migrator) Prepare(id string, data []byte) error {
	return h.step(id, func(a *arrival) error {
		chunk, err := decode(data)
		if err != nil {
			return err
		}
		if !chunk.Whole {
			return refusal(http.StatusBadRequest, "that is not the last chunk")
		}
		if err := a.copy.Apply(chunk); err != nil {
			return err
		}
		if err := a.restore(); err != nil {
			return unprocessable(err)
		}
		return a.mark(ownership.Prepared, func(m *ownership.Mark) { m.In.Stage = ownership.Prepared })
	})
}

// Release makes a prepared pipeline this host's, and starts it. It may be called again.
func (h *Migrator) Release(id string) (client.Migration, error) {
	err := h.with(id, func(a *arrival) error {
		if a.Stage != ownership.Prepared {
			return refusal(http.StatusConflict, "the copy is not complete, so its source cannot have released it")
		}
		if err := a.mark(ownership.Arrived, (*ownership.Mark).Take); err != nil {
			return err
		}
		h.logOf(a.name).Info("taking over from " + a.From)
		a.launch()
		return nil
	})
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.taken[id] == "" {
		return client.Migration{}, cmp.Or(err, errUnknown)
	}
	return client.Migration{ID: id, Pipeline: h.taken[id], Stage: client.Arrived, Trouble: h.lastErrors[id]}, nil
}

// Cancel drops a copy, or a ticket that has not been used.
func (h *Migrator) Cancel(id string) error {
	h.mu.Lock()
	name := h.invited(id)
	delete(h.invitations, name)
	h.mu.Unlock()
	if name != "" {
		return nil
	}
	return h.with(id, func(a *arrival) error {
		h.logOf(a.name).Info("dropping the copy, since " + a.From + " keeps the pipeline")
		return a.drop()
	})
}

// unprocessable blames the pipeline for an error, if there is one.
func unprocessable(err error) error {
	if err == nil {
		return nil
	}
	return refusal(http.StatusUnprocessableEntity, "%v", err)
}
