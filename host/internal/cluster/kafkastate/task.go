package kafkastate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/cluster/kafkastate/changelog"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// stopTimeout is how long a task that is told to stop may take over its transactions.
const stopTimeout = 5 * time.Second

type role int

const (
	idle role = iota
	following
	owning
)

// A task is one attempt by this host to own or follow a partition number.
type task struct {
	number int
	role   role
	cancel context.CancelFunc
	// stopping belongs to the host's goroutine, which reads err once done is closed.
	stopping bool
	done     chan struct{}
	err      error

	// warm says that a follower has caught up.
	warm atomic.Bool
	// passed counts the deliveries that are through the gate, and that the engine has yet to take.
	passed atomic.Int64
	// live is set while an owner runs.
	live atomic.Pointer[liveTask]
	// lastError is why it has stopped running, if it has failed. The host's mu guards it.
	lastError string
}

type liveTask struct {
	*runner.Runner
	number int
	store  store.Reader
}

func (t *task) stop() {
	t.stopping = true
	t.cancel()
}

// failure names the partition in the task's error, unless that is about the file.
func (t *task) failure() error {
	if errors.As(t.err, new(pipeline.Problems)) {
		return t.err
	}
	return fmt.Errorf("partition %d: %w", t.number, t.err)
}

// transient marks an error from Kafka as an Interruption, unless it is fatal.
func transient(err error) error {
	if err == nil || stream.IsFatal(err) {
		return err
	}
	return changelog.Interrupt(err)
}

func (h *Runner) cacheDir(task int) string { return filepath.Join(h.cfg.Dir, strconv.Itoa(task)) }

func (h *Runner) start(number int, r role) *task {
	ctx, cancel := context.WithCancel(context.Background())
	t := &task{number: number, role: r, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer cancel()
		t.err = h.serveTask(ctx, t)
		if close(t.done); ctx.Err() != nil {
			chans.Nudge(h.taskStopped)
		}
	}()
	return t
}

func (h *Runner) serveTask(ctx context.Context, t *task) error {
	c, err := openCache(h.cacheDir(t.number), h.client, t.number, h.log.With("partition", t.number))
	if err != nil {
		return err
	}
	defer c.close()
	if t.role == owning {
		err = h.own(ctx, t, c)
	} else {
		_, err = c.follow(ctx, func(at changelog.Progress) bool {
			t.warm.Store(at.Next >= at.Stable)
			return true
		})
		err = transient(err)
	}
	switch {
	case errors.As(err, new(*store.DamageError)), errors.Is(err, changelog.ErrNoSuchOffset):
		c.warnDiscarding(err)
		return cmp.Or(os.RemoveAll(c.dir), changelog.Interrupt(errors.New("its cache was of no use")))
	case errors.Is(err, context.Canceled) && ctx.Err() != nil:
		return nil
	}
	return err
}

// own fences the last owner, catches up with what it has committed, and runs until ctx ends.
func (h *Runner) own(ctx context.Context, t *task, c *cache) error {
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopTimeout, end) })()
	began, writer := time.Now(), h.client.NewWriter(life, t.number)
	defer writer.Close()
	cfg, err := h.taskConfig(t, writer, c)
	if err != nil {
		return err
	}
	if err := writer.Fence(ctx); err != nil {
		return transient(err)
	}
	// An import may have come since this host started.
	if err := cmp.Or(checkNotImporting(ctx, h.client, h.cfg.StateCommand), h.client.CheckSame(ctx)); err != nil {
		return transient(err)
	}
	read, err := c.follow(ctx, func(at changelog.Progress) bool { return at.Next < at.End })
	if err != nil {
		return transient(err)
	}
	m, changes, err := h.admit(ctx, h.cfg.Parts, h.cfg.Topology, t.number, c)
	if err == nil && changes != nil {
		err = cfg.Store.Commit(changes)
	}
	if err == nil {
		err = m.Save(cfg.Store)
	}
	if err == nil {
		cfg.Actors, err = m.FitAll(h.cfg.Spec, cfg.Actors)
	}
	if err != nil {
		return err
	}
	cfg.Identify, cfg.Renew = m.Identify, nil
	r, err := runner.New(cfg)
	if err != nil {
		return err
	}
	c.log.Info("took over", "changes_read", read, "in", time.Since(began).Round(time.Millisecond))
	t.live.Store(&liveTask{r, t.number, c})
	err = r.Run(ctx)
	h.retire(t, err)
	return err
}

// admit checks that a pipeline may run on a task's store, and returns what must be stored first.
func (h *Runner) admit(
	ctx context.Context, parts Parts, topology *Topology, task int, s store.Reader,
) (*manifest.Manifest, []store.Change, error) {
	m, err := manifest.Load(s)
	if err != nil {
		return nil, nil, err
	}
	problems, err := m.Update(s, parts.Spec, parts.Actors, h.cfg.StateCommand)
	if err = cmp.Or(err, problems.Err()); err != nil {
		return nil, nil, err
	}
	changes, err := topology.updateLayout(ctx, h.client, task, s)
	return m, changes, err
}

func (h *Runner) taskConfig(t *task, writer *changelog.Writer, c *cache) (runner.Config, error) {
	cfg := h.cfg.Runner
	cfg.Pipeline, cfg.Actors, cfg.Store, cfg.Log = h.graph, h.cfg.Actors, loggedStore{c, writer}, c.log
	// Only an input that has no such partition ends, and nothing is to wait for it.
	cfg.Final, cfg.Paused, cfg.Started, cfg.Prepare = true, false, nil, nil
	cfg.MaxBacklog /= int64(h.client.Tasks)
	cfg.MaxDeadLetters /= int64(h.client.Tasks)
	cfg.Inputs, cfg.Outputs = nil, nil
	for i, in := range h.cfg.Spec.Inputs {
		cfg.Inputs = append(cfg.Inputs, gated{
			writer.Input(h.cfg.Inputs[i], c.log.With("node", in.Name)), &h.gate, &t.passed,
		})
	}
	for i := range h.cfg.Spec.Outputs {
		output, problems := h.output(i, t.number, writer)
		if problems != nil { // A file that it names may have gone since the pipeline was loaded.
			return cfg, problems
		}
		cfg.Outputs = append(cfg.Outputs, output)
	}
	for _, link := range h.cfg.Topology.Links {
		cfg.Inputs = append(cfg.Inputs, writer.LinkInput(link.Name(), c.log.With("node", link.Name())))
		cfg.Outputs = append(cfg.Outputs, writer.LinkOutput(link.Name(), link.Actor.Key))
	}
	return cfg, nil
}
