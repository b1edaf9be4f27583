package kafkastate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/cluster/kafkastate/changelog"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/runtime/runner"
	"github.com/brume-edge/brume/host/internal/state/store"
)

const (
	// warnEvery bounds how often the log repeats a failure that goes on.
	warnEvery  = 10 * time.Second
	retryEvery = time.Second
	// drainTimeout is how long the last host waits for the links to drain, and leaveTimeout for the coordinator.
	drainTimeout  = 5 * time.Second
	leaveTimeout  = 2 * time.Second
	markerVersion = 1
)

// Config is what a Runner is made from.
type Config struct {
	Parts
	Topology *Topology
	// Runner is the template for each task's. Its Store is the host's own. Tasks share those Outputs that are files.
	Runner    runner.Config
	NewOutput func(*pipeline.Output) (stream.Output, pipeline.Problems)
	// Dir holds a folder for each task's cache.
	Dir string
	// ID names the host if the pipeline file does not, and URL is that of its API.
	ID, URL string
	// StateCommand returns how to run `brume state` on the pipeline.
	StateCommand func(verb string) string
}

// A Runner runs the tasks of one pipeline that its group gives it. It does so once.
type Runner struct {
	cfg     Config
	log     *slog.Logger
	client  *changelog.Client
	me      Peer
	started time.Time
	gate    gate
	files   map[int]*sharedFile
	// taskStopped is nudged when a task has stopped as it was told.
	taskStopped chan struct{}

	// These belong to the goroutine of Run. graph is set before the first task starts.
	graph    *pipeline.Pipeline
	member   membership
	warnedAt time.Time

	// That goroutine changes the rest under mu.
	mu   sync.Mutex
	plan plan
	// tasks has nil for those that this host has nothing to do with.
	tasks     []*task
	lastError string
	// earlier adds up the tasks that have ended.
	earlier runner.Status
	stopped bool
}

func peerOf(cfg Config, id string) Peer {
	name, _ := os.Hostname() // The ID tells hosts apart without it.
	return Peer{cmp.Or(cfg.Spec.State.Host, id), cmp.Or(cfg.Spec.State.Host, name+"-"+id[:6]), cfg.URL}
}

// New does not connect yet. Close must follow.
func New(cfg Config) (*Runner, error) {
	h := &Runner{
		cfg: cfg, log: cfg.Runner.Log, started: time.Now(), files: map[int]*sharedFile{},
		taskStopped: make(chan struct{}, 1),
		me:          peerOf(cfg, cfg.ID),
		earlier:     runner.Blank(cfg.Spec),
	}
	for i, output := range cfg.Runner.Outputs {
		h.files[i] = &sharedFile{output: output, turn: make(chan struct{}, 1)}
	}
	h.gate.set(cfg.Runner.Paused)
	var err error
	h.client, err = changelog.NewClient(cfg.Inputs[0], cfg.Spec.Name, h.log)
	return h, err
}

// Close frees a Runner that will not be run. Run does so itself.
func (h *Runner) Close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.stopped {
		h.stopped = true
		h.client.Close()
	}
}

// Run takes part in the group until ctx ends, and then hands its tasks back.
func (h *Runner) Run(ctx context.Context) error {
	defer h.Close()
	if h.cfg.Runner.Started != nil {
		h.cfg.Runner.Started()
	}
	if h.cfg.Runner.Replay != nil {
		return h.replay(ctx)
	}
	for err := h.prepare(ctx); err != nil; err = h.prepare(ctx) {
		if permanent(err) {
			return err
		}
		if h.warnRetrying(ctx, "cannot start", err); !chans.Sleep(ctx, retryEvery) {
			return nil
		}
	}
	if err := h.join(); err != nil {
		return err
	}
	err := h.serve(ctx)
	if ctx = context.WithoutCancel(ctx); err == nil {
		h.drain(ctx)
	}
	err = cmp.Or(err, h.stopAll())
	h.leave(ctx)
	return cmp.Or(err, h.closeFiles(ctx))
}

func (h *Runner) leave(ctx context.Context) {
	if h.member.Member == nil {
		return
	}
	defer h.member.Close()
	ctx, cancel := context.WithTimeout(ctx, leaveTimeout)
	defer cancel()
	if err := h.client.Explain(h.member.Leave(ctx)); err != nil {
		h.log.Warn("could not leave the group, so the other hosts wait for session_timeout", "error", err)
	}
}

// renew leaves this host's ID and partitions to a clone of its state folder, and joins under a new ID.
func (h *Runner) renew() error {
	h.giveUp()
	m, err := manifest.Load(h.cfg.Runner.Store)
	if err != nil {
		return err
	}
	m.Fork(false)
	h.mu.Lock()
	h.me = peerOf(h.cfg, m.ID)
	h.mu.Unlock()
	h.log.Warn("a clone of this state folder has taken this host's place; joining as a new host", "host", h.me.Name)
	if err := m.Save(h.cfg.Runner.Store); err != nil {
		return err
	}
	return h.join()
}

func (h *Runner) closeFiles(ctx context.Context) (err error) {
	for _, file := range h.files {
		if file.open {
			err = cmp.Or(err, file.output.Close(context.WithoutCancel(ctx)))
		}
	}
	return err
}

func permanent(err error) bool { return stream.IsFatal(err) || errors.As(err, new(pipeline.Problems)) }

func (h *Runner) warnRetrying(ctx context.Context, what string, err error) {
	if ctx.Err() != nil {
		return
	}
	if time.Since(h.warnedAt) >= warnEvery {
		h.warnedAt = time.Now()
		h.log.Warn(what+"; trying again", "error", err)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lastError = err.Error()
}

// prepare finds out how many tasks there are, and makes or checks the topics.
func (h *Runner) prepare(ctx context.Context) error {
	topology, client, own := h.cfg.Topology, h.client, h.cfg.Runner.Store
	if err := client.Inspect(ctx, topology.Topics); err != nil {
		return err
	}
	if err := checkNotImporting(ctx, client, h.cfg.StateCommand); err != nil {
		return err
	}
	if problems := topology.matches(client.Partitions); problems != nil {
		return problems
	}
	// The host's own store notes that there has been a changelog, whose loss must not pass for a first start.
	known, err := own.Get(store.Bookmarks.Key())
	if err != nil {
		return stream.Fatal(err)
	}
	if client.Changelog.Partitions == 0 && known != nil {
		return stream.Fatal(fmt.Errorf("topic %s, which held the state, is gone; "+
			"check seed_brokers, or bring the state back with `%s FILE`, or remove %s to start afresh",
			client.Changelog.Topic, h.cfg.StateCommand("import"), h.cfg.Dir))
	}
	if err := h.checkNoLocalState(); err != nil {
		return stream.Fatal(err)
	}
	if err := client.Prepare(ctx, topology.layout(client.Partitions).Links); err != nil {
		return err
	}
	if known == nil {
		marker := wire.String([]byte{markerVersion}, client.Changelog.Topic)
		if err := own.Commit([]store.Change{{Key: store.Bookmarks.Key(), Value: marker}}); err != nil {
			return err
		}
	}
	for _, topics := range topology.Homes {
		if len(topics) > 1 {
			client.RequireSameRule(topics)
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.graph, h.tasks = topology.graph(client.Tasks), make([]*task, client.Tasks)
	return nil
}

// checkNoLocalState refuses to leave behind what the pipeline stored before it was told to use Kafka.
func (h *Runner) checkNoLocalState() error {
	if dir := filepath.Dir(h.cfg.Dir); store.Exists(dir) {
		return fmt.Errorf(`%s has this pipeline's state from before store = "kafka"; to take it along, `+
			`export it with the file as it was and run `+"`%s FILE`; to go on without it, move it away",
			filepath.Join(dir, store.FileName), h.cfg.StateCommand("import"))
	}
	return nil
}

// drain empties the repartition topics if no other host is left to read them, so that the state can be exported or the
// graph changed.
func (h *Runner) drain(ctx context.Context) {
	live := h.live()
	if len(h.cfg.Topology.Links) == 0 || len(live) < len(h.tasks) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	h.gate.set(true)
	for slices.ContainsFunc(h.tasks, func(t *task) bool { return t.passed.Load() > 0 }) &&
		chans.Sleep(ctx, time.Millisecond) {
	}
	for _, link := range h.cfg.Topology.Links {
		for unread := true; unread; {
			unread = false
			err := h.Commit(ctx)
			for i := 0; i < len(live) && err == nil && !unread; i++ {
				unread, err = unreadIn(ctx, h.client, link.Name(), live[i].number, live[i].store)
			}
			if err != nil {
				h.log.Info("records are left in a repartition topic, for the next run",
					"topic", h.client.Repartition(link.Name()))
				return
			}
		}
	}
}
