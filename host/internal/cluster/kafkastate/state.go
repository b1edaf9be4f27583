package kafkastate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"strconv"

	"github.com/brume-edge/brume/host/internal/cluster/kafkastate/changelog"
	"github.com/brume-edge/brume/host/internal/cluster/kafkastate/repartition"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// State is what a pipeline keeps in Kafka, as `brume state` uses it. It serves one request, from copies on the disk.
type State struct {
	StateConfig
	client  *changelog.Client
	scratch *scratch
	// tasks holds a copy of each task's store, and layout the union of their layouts.
	tasks  []store.Store
	layout layout
	opened []*store.Local
}

// StateConfig is what a State is made from.
type StateConfig struct {
	Name string
	// Input is the pipeline's first.
	Input stream.Input
	// Dir is the pipeline's state folder.
	Dir          string
	Log          *slog.Logger
	StateCommand func(verb string) string
}

// NewState does not connect yet. Close must follow.
func NewState(cfg StateConfig) (k *State, err error) {
	k = &State{StateConfig: cfg, layout: layout{Partitions: map[string]int{}}}
	if k.scratch, err = newScratch(cfg.Dir); err != nil {
		return nil, err
	}
	if k.client, err = changelog.NewClient(cfg.Input, cfg.Name, cfg.Log); err != nil {
		k.scratch.remove()
		return nil, err
	}
	return k, nil
}

// Close removes the copies.
func (k *State) Close() {
	k.client.Close()
	for _, local := range k.opened {
		local.Close()
	}
	k.scratch.remove()
}

// Topic names the changelog.
func (k *State) Topic() string { return k.client.Changelog.Topic }

// Tasks is its number of partitions, once it has been used.
func (k *State) Tasks() int { return k.client.Tasks }

// checkNotImporting refuses a changelog that an import has begun on and not finished.
func checkNotImporting(ctx context.Context, client *changelog.Client, command func(verb string) string) error {
	importing, err := client.Importing(ctx)
	if importing {
		return stream.Fatal(fmt.Errorf("an import into topic %s is under way or was interrupted, "+
			"so the state is not whole; let it finish, or run `%s FILE` again; "+
			"the host that ran it has the savepoint as %s in its state folder",
			client.Changelog.Topic, command("import"), importCopy))
	}
	return err
}

func (k *State) find(ctx context.Context) error {
	if err := checkNotImporting(ctx, k.client, k.StateCommand); err != nil {
		return err
	}
	if err := k.client.Find(ctx); err != nil || k.Tasks() > 0 {
		return err
	}
	return fmt.Errorf(`there is no topic %s, so the pipeline has no state in Kafka; `+
		`for a store in %s, use the file as it was before store = "kafka"`, k.Topic(), k.Dir)
}

// open returns a store in the scratch folder, which holds what fill has put if that is not nil.
func (k *State) open(name string, fill func(*store.Loader) error) (*store.Local, error) {
	dir := filepath.Join(k.scratch.Name(), name)
	if fill != nil {
		if err := store.Replace(dir, nil, fill); err != nil {
			return nil, err
		}
	}
	local, err := store.Open(dir)
	if err == nil {
		k.opened = append(k.opened, local)
	}
	return local, err
}

// fetch copies each task's store.
func (k *State) fetch(ctx context.Context) error {
	for task := range k.Tasks() {
		local, err := k.open(strconv.Itoa(task), func(w *store.Loader) error {
			return k.client.Snapshot(ctx, task, w.Apply)
		})
		var own layout
		if err == nil {
			own, err = loadLayout(local)
		}
		if err != nil {
			return fmt.Errorf("partition %d: %w", task, err)
		}
		maps.Copy(k.layout.Partitions, own.Partitions)
		k.tasks, k.layout.Links = append(k.tasks, local), union(k.layout.Links, own.Links)
	}
	return nil
}

// fetchStopped is fetch for a pipeline that no host runs.
func (k *State) fetchStopped(ctx context.Context) error {
	if err := k.client.CheckStopped(ctx); err != nil {
		return err
	}
	if err := k.client.FenceAll(ctx, k.Tasks()); err != nil {
		return err
	}
	before, err := k.client.Written(ctx)
	if err != nil {
		return err
	}
	if err := k.fetch(ctx); err != nil {
		return err
	}
	after, err := k.client.Written(ctx)
	if err == nil && after != before {
		err = errors.New("a host has run while the state was read; stop every host, and try again")
	}
	return err
}

// Gather returns one store with what every task has committed, whether or not hosts are running.
func (k *State) Gather(ctx context.Context) (*store.Local, repartition.Doubles, error) {
	if err := k.find(ctx); err != nil {
		return nil, repartition.Doubles{}, err
	}
	if err := k.fetch(ctx); err != nil {
		return nil, repartition.Doubles{}, err
	}
	return k.merge(ctx)
}

// GatherWhole is Gather for an export. If the pipeline repartitions, its hosts must have stopped, and its repartition
// topics must be drained unless setAside turns their records into dead letters.
func (k *State) GatherWhole(ctx context.Context, setAside bool) (*store.Local, repartition.Doubles, error) {
	if err := k.find(ctx); err != nil {
		return nil, repartition.Doubles{}, err
	}
	running := k.client.CheckStopped(ctx)
	fetch := k.fetchStopped
	if running != nil {
		fetch = k.fetch
	}
	err := fetch(ctx)
	switch {
	case err != nil || len(k.layout.Links) == 0:
	case running != nil:
		err = running
	case setAside:
		err = k.deadLetterUnread(ctx)
	default:
		err = k.checkDrained(ctx, k.layout.Links,
			drainRemedy+"; if no host will start, add --set-aside to export them as dead letters")
	}
	if err != nil {
		return nil, repartition.Doubles{}, err
	}
	return k.merge(ctx)
}

func (k *State) merge(ctx context.Context) (whole *store.Local, doubles repartition.Doubles, err error) {
	// An import may have begun meanwhile.
	if err := cmp.Or(checkNotImporting(ctx, k.client, k.StateCommand), k.client.CheckSame(ctx)); err != nil {
		return nil, doubles, err
	}
	var tasks []store.Reader
	for _, s := range k.tasks {
		if err := store.RollBack(s, s.Commit); err != nil { // It is only a copy.
			return nil, doubles, err
		}
		tasks = append(tasks, s)
	}
	whole, err = k.open("whole", func(w *store.Loader) (err error) {
		doubles, err = repartition.Merge(tasks, k.layout.Partitions, w)
		return err
	})
	return whole, doubles, err
}
