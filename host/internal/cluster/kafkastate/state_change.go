package kafkastate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/app/admin"
	"github.com/brume-edge/brume/host/internal/cluster/kafkastate/repartition"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// A proposal is a task's store, whose commits are collected and not applied.
type proposal struct {
	store.Reader
	changes []store.Change
}

func (p *proposal) Commit(changes []store.Change) error {
	p.changes = append(p.changes, changes...)
	return nil
}

func (p *proposal) Close() error { return nil }

func (k *State) prepareChange(ctx context.Context) error {
	if err := k.find(ctx); err != nil {
		return err
	}
	if err := k.fetchStopped(ctx); err != nil {
		return err
	}
	for _, s := range k.tasks {
		if half, err := store.Unfinished(s); half || err != nil {
			return cmp.Or(err,
				errors.New("a host ended in the middle of a step; run the pipeline and stop it, then try again"))
		}
	}
	return nil
}

// change commits what edit does to each task. It first calls edit for all with trial set, and stops if any refuses. It
// skips the tasks that do not know the node, so a change that was interrupted can be run again.
func (k *State) change(ctx context.Context, edit func(task int, s store.Store, trial bool) error) error {
	var known []int
	var unknown error
	for task, s := range k.tasks {
		switch err := edit(task, &proposal{Reader: s}, true); {
		case errors.As(err, new(admin.NoSuchNode)):
			unknown = err
		case err != nil:
			return err
		default:
			known = append(known, task)
		}
	}
	if known == nil {
		return unknown
	}
	for _, task := range known {
		p := &proposal{Reader: k.tasks[task]}
		err := edit(task, p, false)
		if err == nil && len(p.changes) > 0 {
			err = k.write(ctx, task, func(commit func([]store.Change) error) error {
				if err := k.client.CheckStopped(ctx); err != nil {
					return err
				}
				return commit(p.changes)
			})
		}
		if err != nil {
			return fmt.Errorf("partition %d: %w; those before it are done, so run this command again", task, err)
		}
	}
	return nil
}

// write fences a task's owner, and lets use commit in its place.
func (k *State) write(ctx context.Context, task int, use func(commit func([]store.Change) error) error) error {
	w := k.client.NewWriter(ctx, task)
	defer w.Close()
	if err := w.Fence(ctx); err != nil {
		return err
	}
	return use(func(changes []store.Change) error {
		_, err := w.Commit(changes)
		return err
	})
}

// Drop is admin.Drop for every task.
func (k *State) Drop(ctx context.Context, name string) (*admin.Node, error) {
	if err := k.prepareChange(ctx); err != nil {
		return nil, err
	}
	sum := &admin.Node{Name: name}
	return sum, k.change(ctx, func(_ int, s store.Store, trial bool) error {
		n, err := admin.Drop(s, name)
		if err == nil && !trial {
			sum.Kind, sum.Keys, sum.Timers = n.Kind, sum.Keys+n.Keys, sum.Timers+n.Timers
			sum.Held, sum.Backlog = sum.Held+n.Held, sum.Backlog+n.Backlog
		}
		return err
	})
}

// Keep is admin.Keep for every task.
func (k *State) Keep(ctx context.Context, name string) error {
	if err := k.prepareChange(ctx); err != nil {
		return err
	}
	return k.change(ctx, func(_ int, s store.Store, _ bool) error { return admin.Keep(s, name) })
}

// Rename is admin.Rename for every task. The node's links get new topics, so the old ones must be drained.
func (k *State) Rename(ctx context.Context, from, to string, kind manifest.Kind) error {
	if err := k.prepareChange(ctx); err != nil {
		return err
	}
	links := slices.DeleteFunc(slices.Clone(k.layout.Links), func(link string) bool {
		return !slices.Contains(strings.Split(link, "."), from)
	})
	if err := k.checkDrained(ctx, links, drainRemedy); err != nil {
		return err
	}
	return k.change(ctx, func(_ int, s store.Store, _ bool) error {
		changes, err := admin.RenameChanges(s, from, to, kind)
		if err != nil {
			return err
		}
		d, err := loadLayout(s)
		if err != nil {
			return err
		}
		if home, ok := d.Homes[from]; ok {
			delete(d.Homes, from)
			d.Homes[to] = home
		}
		// A link keeps its watermark, so that what was late stays so. Its position stays with its topic.
		for i, link := range d.Links {
			ends := strings.Split(link, ".")
			if at := slices.Index(ends, from); at >= 0 {
				ends[at] = to
				d.Links[i] = strings.Join(ends, ".")
				watermark, err := s.Get(store.Watermarks.Of(link))
				if err != nil {
					return err
				}
				changes = append(changes, store.Change{Key: store.Watermarks.Of(d.Links[i]), Value: watermark})
			}
		}
		return s.Commit(append(changes, d.change()))
	})
}

// Discard is admin.Discard for the dead letters as Gather numbers them.
func (k *State) Discard(ctx context.Context, filter admin.Filter) (int, error) {
	if err := k.prepareChange(ctx); err != nil {
		return 0, err
	}
	whole, _, err := k.merge(ctx)
	if err != nil {
		return 0, err
	}
	removals, count := make([][]uint64, k.Tasks()), 0
	if err := admin.EachLetter(whole, filter, func(merged uint64, _ *store.DeadLetter) error {
		task, number := repartition.LetterPlace(merged, k.Tasks())
		removals[task], count = append(removals[task], number), count+1
		return nil
	}); err != nil {
		return 0, err
	}
	return count, k.change(ctx, func(task int, s store.Store, _ bool) error {
		return admin.DiscardNumbers(s, removals[task])
	})
}
