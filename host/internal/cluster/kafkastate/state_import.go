package kafkastate

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/brume-edge/brume/host/internal/app/admin"
	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/state/savepoint"
	"github.com/brume-edge/brume/host/internal/state/store"
)

const (
	// importCopy, in the state folder, holds the savepoint for as long as Kafka has neither the old state nor the new.
	importCopy = "importing.savepoint"
	// importStep is about how many bytes one transaction of an import holds.
	importStep = 1 << 20
)

// An Import says how to split a savepoint among the tasks.
type Import struct {
	Parts
	Topology *Topology
	// Rule is that of the producers, or nil to find it out.
	Rule *kafka.Partitioner
	// Replace allows that the changelog has state.
	Replace bool
}

// Import makes the changelog hold a savepoint and nothing else. It touches Kafka only once all of it has been checked
// and split on the disk. From then until it succeeds, hosts refuse to run.
func (k *State) Import(ctx context.Context, from io.Reader, how Import) (entries int64, err error) {
	// The savepoint comes first, since an export may still be writing it.
	importer := admin.Importer{Purpose: admin.Move, Replace: true}
	if entries, err = importer.Import(ctx, filepath.Join(k.scratch.Name(), "whole"), from); err != nil {
		return 0, err
	}
	resumed, err := k.admitImport(ctx, how)
	if err != nil {
		return 0, err
	}
	whole, err := k.open("whole", nil)
	if err != nil {
		return 0, err
	}
	split, err := k.open("split", func(w *store.Loader) error {
		return k.split(ctx, whole, how, func(task int, key, value []byte) error {
			if ctx.Err() != nil {
				return errors.New("interrupted; the state is as it was")
			}
			return w.Put(append(taskPrefix(task), key...), value)
		})
	})
	if err != nil {
		return 0, err
	}
	spare := filepath.Join(k.Dir, importCopy)
	if err := savepoint.WriteFile(spare, whole); err != nil {
		return 0, err
	}
	if err = k.client.SetImporting(ctx, true); err == nil {
		// A host that joins from now on finds the flag, but one may have joined since the first look.
		if err = k.client.CheckStopped(ctx); err != nil && !resumed && k.client.SetImporting(ctx, false) == nil {
			return 0, errors.Join(err, os.Remove(spare))
		}
	}
	if err == nil {
		err = k.fill(ctx, split, how.Topology)
	}
	if err != nil {
		return 0, fmt.Errorf("%w; hosts may refuse to run until you have finished with `%s --replace FILE`, "+
			"where FILE can be %s", err, k.StateCommand("import"), spare)
	}
	return entries, os.Remove(spare)
}

func taskPrefix(task int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(task)) }

// admitImport fails if an import is not allowed now, and says whether an earlier one was interrupted.
func (k *State) admitImport(ctx context.Context, how Import) (resumed bool, err error) {
	if store.Exists(k.Dir) { // The pipeline may still be running on it. Whether it is sound does not matter.
		if local, err := store.Open(k.Dir); err == nil {
			local.Close()
		} else if errors.Is(err, store.ErrInUse) {
			return false, err
		}
	}
	if err := k.client.Inspect(ctx, how.Topology.Topics); err != nil {
		return false, err
	}
	if problems := how.Topology.matches(k.client.Partitions); problems != nil {
		return false, problems
	}
	if err := k.client.CheckStopped(ctx); err != nil {
		return false, err
	}
	if resumed, err = k.client.Importing(ctx); resumed || err != nil || how.Replace ||
		k.client.Changelog.Partitions == 0 {
		return resumed, err
	}
	written, err := k.client.Written(ctx)
	if written > 0 {
		err = admin.InvalidChange(
			fmt.Sprintf("topic %s has state; add --replace to discard it, perhaps after an export", k.Topic()))
	}
	return false, err
}

// fill recreates the topics, which tells every host that its caches are stale, and then deletes the import flag.
func (k *State) fill(ctx context.Context, split store.Reader, topology *Topology) error {
	if err := k.client.FenceAll(ctx, k.client.Changelog.Partitions); err != nil {
		return err
	}
	if err := k.client.Recreate(ctx, topology.layout(k.client.Partitions).Links); err != nil {
		return err
	}
	for task := range k.Tasks() {
		if err := k.write(ctx, task, func(commit func([]store.Change) error) error {
			return copyTask(split, task, commit)
		}); err != nil {
			return fmt.Errorf("partition %d: %w", task, err)
		}
	}
	return k.client.SetImporting(ctx, false)
}

func copyTask(split store.Reader, task int, commit func([]store.Change) error) error {
	var changes []store.Change
	prefix, size := taskPrefix(task), 0
	err := store.Each(split, store.Prefix(prefix), func(key, value []byte) error {
		if size >= importStep {
			if err := commit(changes); err != nil {
				return err
			}
			changes, size = nil, 0
		}
		changes = append(changes, store.Change{Key: bytes.Clone(key[len(prefix):]), Value: bytes.Clone(value)})
		size += len(key) + len(value)
		return nil
	})
	if err != nil {
		return err
	}
	return commit(changes) // Each task has a manifest at least.
}
