// Package migrate runs a host's pipelines, and moves them to and from other hosts. See docs/internals/protocols.md.
//
// One write decides who owns a pipeline: the source's mark going from Leaving to Released. The target has
// marked its copy Prepared before that, and runs it only when it has heard of the release.
package migrate

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/cluster/migrate/mirror"
	"github.com/brume-edge/brume/host/internal/cluster/migrate/ownership"
	"github.com/brume-edge/brume/host/internal/cluster/migrate/policy"
)

// A Monitor is told of the pipelines that come and go.
type Monitor interface {
	Add(*app.Pipeline)
	Remove(*app.Pipeline)
}

type noMonitor struct{}

func (noMonitor) Add(*app.Pipeline)    {}
func (noMonitor) Remove(*app.Pipeline) {}

// A resident is a pipeline that runs on this host. Its source is nil if it cannot migrate.
type resident struct {
	pipeline *app.Pipeline
	source   *mirror.Source
}

// A Migrator is one process's part in migrations. Its methods work once Run has called ready.
type Migrator struct {
	app     *app.App
	monitor Monitor
	// policy is nil unless pipelines are accepted. root holds their folders.
	policy *policy.Policy
	root   string

	// life ends when Run is to return, which waits for the work.
	life context.Context
	stop context.CancelFunc
	work sync.WaitGroup

	// offering lets one pipeline be loaded at a time.
	offering sync.Mutex

	mu sync.Mutex
	// holds counts the reasons for Run not to return: running pipelines, departures and releases to announce.
	holds int
	// These are by the pipeline's name. dirs has every folder that may have a mark.
	running     map[string]*resident
	dirs        map[string]string
	invitations map[string]invitation
	// arrivals has the pipelines on their way here, and taken the names of those that have come, by ID.
	arrivals map[string]*arrival
	taken    map[string]string
	// lastErrors has what holds up a migration, by its ID.
	lastErrors map[string]string
}

// New returns a Migrator. With no policy it accepts no pipeline. The monitor may be nil.
func New(a *app.App, accept *policy.Policy, monitor Monitor) *Migrator {
	if monitor == nil {
		monitor = noMonitor{}
	}
	return &Migrator{
		app: a, policy: accept, monitor: monitor,
		running: map[string]*resident{}, dirs: map[string]string{}, lastErrors: map[string]string{},
		invitations: map[string]invitation{}, arrivals: map[string]*arrival{}, taken: map[string]string{},
	}
}

// Run is app.Run for those of the pipelines that have not moved away, and for those that have moved here.
// It also goes on while it accepts pipelines, and until the target of each that it released has heard so.
func (h *Migrator) Run(ctx context.Context, pipelines []*app.Pipeline, ready func()) error {
	h.life, h.stop = context.WithCancel(ctx)
	defer h.wait()
	starting := h.hold()

	var here []*app.Pipeline
	var elsewhere []error
	for _, p := range pipelines {
		if err := h.place(p); err != nil {
			elsewhere = append(elsewhere, fmt.Errorf("%s: %w", p.Spec.File, err))
			p.Close()
		} else {
			here = append(here, p)
		}
	}
	idle := len(here) == 0 && len(elsewhere) > 0 && h.policy == nil
	if idle && !h.heldByOthers() {
		return errors.Join(elsewhere...)
	}
	for _, err := range elsewhere {
		h.app.Log.Warn("not running " + err.Error())
	}
	if err := h.openAdmission(); err != nil {
		for _, p := range here {
			p.Close()
		}
		return err
	}
	started := false
	err := app.Run(h.life, here, func() {
		started = true
		for _, p := range here {
			h.cancelAbandoned(p)
			h.monitor.Add(p)
		}
		h.restore()
		if ready != nil {
			ready()
		}
	})
	if !started || err != nil && h.policy == nil {
		return err
	}
	if h.policy == nil {
		starting()
	} else if err != nil && len(here) == 1 {
		h.logOf(here[0].Spec.Name).Error("stopped", "error", err)
	}
	if <-h.life.Done(); idle && ctx.Err() == nil {
		return errors.Join(elsewhere...)
	}
	return err
}

// place notes a pipeline that Run was given. It fails if that may not run here.
func (h *Migrator) place(p *app.Pipeline) error {
	name, dir, mark := p.Spec.Name, storeDir(p), new(ownership.Mark)
	h.mu.Lock()
	defer h.mu.Unlock()
	r := &resident{pipeline: p}
	if dir != "" {
		r.source = mirrorOf(p, p.Backend())
		var err error
		if mark, err = ownership.Read(dir); err != nil {
			return ownership.Elsewhere(err.Error())
		}
		h.remember(name, dir, mark)
	}
	err := mark.Check(dir)
	if err == nil {
		h.running[name] = r
	}
	return err
}

// remember resumes what a mark says was under way when the host last ran. The caller holds mu.
func (h *Migrator) remember(name, dir string, mark *ownership.Mark) {
	if h.dirs[name] == dir {
		return
	}
	h.dirs[name] = dir
	for _, id := range mark.Taken {
		h.taken[id] = name
	}
	if mark.Out != nil && mark.Out.Stage == ownership.Released {
		h.holds++
		h.work.Go(func() {
			defer h.releaseHold()
			h.announce(name, dir, mark.Out.To)
		})
	}
}

// hold keeps Run going until the function that it returns is called.
func (h *Migrator) hold() func() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.holds++
	return h.releaseHold
}

func (h *Migrator) heldByOthers() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.holds > 1
}

func (h *Migrator) releaseHold() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.holds--; h.holds == 0 {
		h.stop()
	}
}

// spawn runs f, which must end with life, unless that has ended already.
func (h *Migrator) spawn(f func()) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.life.Err() != nil {
		return false
	}
	h.work.Go(f)
	return true
}

func (h *Migrator) wait() {
	h.mu.Lock()
	h.stop()
	arrivals := slices.Collect(maps.Values(h.arrivals))
	h.mu.Unlock()
	for _, a := range arrivals {
		a.mu.Lock()
		a.close()
		a.mu.Unlock()
	}
	h.work.Wait()
}

func (h *Migrator) logOf(name string) *slog.Logger { return h.app.Log.With("pipeline", name) }

func refusal(status int, format string, args ...any) error {
	return &client.Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

var errStopping = refusal(http.StatusServiceUnavailable, "the host is stopping")
