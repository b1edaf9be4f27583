package migrate

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/base/atomicfile"
	"github.com/brume-edge/brume/host/internal/base/disk"
	"github.com/brume-edge/brume/host/internal/cluster/migrate/mirror"
	"github.com/brume-edge/brume/host/internal/cluster/migrate/ownership"
	"github.com/brume-edge/brume/host/internal/config/pack"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// packFile, beside the store, holds the pipeline and its modules as they came.
const packFile = "pipeline.pack"

// An arrival is the target's side of one migration.
type arrival struct {
	*Migrator
	name, dir string

	// mu guards the rest, and Stage. It is locked before the Migrator's.
	mu sync.Mutex
	ownership.Arrival
	// marked says that the folder's mark may name this arrival.
	marked bool
	expiry *time.Timer
	// These are unset after a restart. restore passes the copy's store to the pipeline, and sets source.
	resident
	copy mirror.Copy
}

// load checks the pipeline against the policy, as each reload will too.
func (a *arrival) load(ctx context.Context, payload []byte) error {
	packed, err := pack.Decode(payload)
	if err != nil {
		return err
	}
	p, err := a.app.LoadFrom(ctx, func() (*pipeline.Pipeline, pipeline.Problems) {
		return a.policy.Read(packed, a.app.LookupEnv)
	})
	if err != nil {
		return err
	}
	if a.pipeline = p; p.Spec.Name != a.name {
		return fmt.Errorf("it is named %s on this host, not %s", p.Spec.Name, a.name)
	}
	return nil
}

// open makes the folder ready for the copy.
func (a *arrival) open(ctx context.Context, payload []byte) error {
	a.Migrator.mu.Lock()
	running := a.running[a.name] != nil
	a.Migrator.mu.Unlock()
	if running {
		return errHasOne(a.name)
	}
	if err := a.load(ctx, payload); err != nil {
		return unprocessable(err)
	}
	err := ownership.UpdateClosed(a.dir, func(m *ownership.Mark) error {
		switch {
		case m.Awaited() && m.In.StoreID == a.StoreID:
		case m.In != nil, !m.Gone() && store.Exists(a.dir):
			return refusal(http.StatusConflict,
				"this host has state of its own for a pipeline named %s; move %s away first", a.name, a.dir)
		case m.Gone() && m.Out.Stage == ownership.Released && m.Out.StoreID != a.StoreID:
			return refusal(http.StatusConflict, "another pipeline named %s is still on its way from here to %s; "+
				"finish that first", a.name, m.Out.To.URL)
		}
		if m.Gone() { // The pipeline is coming back, so its last target must have heard of the release.
			m.Out.Stage, m.Out.To.Ticket.Secret = ownership.Left, ""
		}
		m.In, a.marked = new(a.Arrival), true
		return nil
	})
	if err == nil {
		err = a.clear()
	}
	if err == nil {
		err = atomicfile.Write(filepath.Join(a.dir, packFile), payload, 0o600)
	}
	if err != nil {
		return err
	}
	a.Migrator.mu.Lock()
	a.dirs[a.name] = a.dir
	a.Migrator.mu.Unlock()
	return a.openStore()
}

func (a *arrival) openStore() error {
	local, err := store.Open(a.dir)
	if err == nil {
		a.copy.Store = local
	}
	return err
}

// clear removes the copy, or the state that the pipeline once left here with.
func (a *arrival) clear() error {
	for _, name := range []string{store.FileName, packFile} {
		if err := os.RemoveAll(filepath.Join(a.dir, name)); err != nil {
			return err
		}
	}
	return disk.OS.SyncDir(a.dir)
}

func (a *arrival) restore() error {
	a.source = mirrorOf(a.pipeline, app.Opened{Storage: app.Storage{Store: a.copy.Store, Dir: a.dir}})
	a.copy.Store = nil
	return a.pipeline.Restore()
}

// mark takes the arrival to a stage.
func (a *arrival) mark(stage ownership.Stage, edit func(*ownership.Mark)) error {
	err := ownership.Update(a.dir, func(m *ownership.Mark) error {
		if m.In == nil || m.In.ID != a.ID {
			return fmt.Errorf("%s no longer holds the copy", a.dir)
		}
		edit(m)
		return nil
	})
	if err == nil {
		a.Stage = stage
	}
	return err
}

// close frees what the arrival holds, and leaves the disk alone.
func (a *arrival) close() {
	if a.expiry != nil {
		a.expiry.Stop()
	}
	if a.pipeline != nil {
		a.pipeline.Abandon()
	}
	if a.copy.Store != nil {
		a.copy.Store.Close()
	}
	a.resident, a.copy.Store = resident{}, nil
}

// drop ends the arrival, and removes its copy.
func (a *arrival) drop() error {
	a.close()
	a.Migrator.mu.Lock()
	delete(a.arrivals, a.ID)
	a.Migrator.mu.Unlock()
	if !a.marked {
		return nil
	}
	return ownership.UpdateClosed(a.dir, func(m *ownership.Mark) error {
		if !m.Awaited() || m.In.ID != a.ID {
			return nil
		}
		m.In = nil
		return a.clear()
	})
}

// reopen restores a pipeline that arrived, or was prepared, before a restart.
func (a *arrival) reopen() error {
	payload, err := os.ReadFile(filepath.Join(a.dir, packFile))
	switch {
	case err != nil:
		return err
	case digestOf(payload) != a.PackDigest:
		return fmt.Errorf("%s is damaged; run the pipeline from its file instead", filepath.Join(a.dir, packFile))
	case !store.Exists(a.dir):
		return fmt.Errorf("its state is missing from %s; import a savepoint", a.dir)
	}
	if err := a.load(a.life, payload); err != nil {
		return err
	}
	if err := a.openStore(); err != nil {
		return err
	}
	// Another process may have moved it on before the store was locked.
	if err := ownership.Check(a.dir); err != nil {
		return err
	}
	return a.restore()
}

// launch runs a pipeline that is this host's, and returns once its inputs have started or it has failed.
func (a *arrival) launch() {
	h := a.Migrator
	failed := func(err error) {
		h.logOf(a.name).Error("stopped; its state is here, so put that right and restart this host", "error", err)
		h.setLastError(a.ID, err)
	}
	var err error
	if a.source == nil {
		err = a.reopen()
	}
	r, p, started := a.resident, a.pipeline, make(chan struct{})
	start := sync.OnceFunc(func() { close(started) })
	if err == nil && !h.spawn(func() {
		defer start()
		if err := p.Serve(h.life, start); err != nil {
			failed(err)
		}
	}) {
		err = errStopping
	}
	if err != nil {
		failed(err)
	} else {
		<-started
		a.resident = resident{}
	}
	a.close()

	h.mu.Lock()
	delete(h.arrivals, a.ID)
	if h.taken[a.ID] = a.name; err == nil {
		h.running[a.name] = &r
	}
	h.mu.Unlock()
	if err == nil {
		h.cancelAbandoned(p) // Once the monitor has it, a new migration may begin.
		h.monitor.Add(p)
	}
}
