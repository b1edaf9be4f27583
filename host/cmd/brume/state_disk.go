package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/app/admin"
	"github.com/brume-edge/brume/host/internal/base/console"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// diskState is the storedState in a local store.
type diskState struct{ *stateCLI }

func (s diskState) view(_ context.Context, use func(*store.Local) error) error {
	if !store.Exists(s.dir) {
		return fmt.Errorf("there is no store in %s; "+
			"if the pipeline has run with its state elsewhere, give that folder with --state", s.dir)
	}
	local, err := store.Disk{Log: s.log}.Open(s.dir)
	if err != nil {
		return err
	}
	// Half a step in a mesh's copy is not this member's to undo, as the owner may have finished it.
	inMesh, _, err := store.First(local, store.Prefix(store.Mesh.Key()))
	if inMesh == nil && err == nil {
		err = store.RollBack(local, local.Commit)
	}
	if err == nil {
		err = use(local)
	}
	return errors.Join(err, local.Close())
}

func (s diskState) edit(ctx context.Context, use func(editor) error) error {
	return s.view(ctx, func(local *store.Local) error {
		if half, err := store.Unfinished(local); err != nil {
			return err
		} else if half {
			if err := cmp.Or(app.Detach(local, s.log), store.RollBack(local, local.Commit)); err != nil {
				return err
			}
		}
		if err := use(localEditor{local}); err != nil {
			return err
		}
		return app.Detach(local, s.log)
	})
}

func (s diskState) export(ctx context.Context, _ exportFlags, write func(*store.Local) error) error {
	return s.view(ctx, write)
}

func (s diskState) restore(ctx context.Context, flags importFlags, savepoint io.Reader) (int64, error) {
	if flags.partitioner != "" {
		return 0, usageError(
			`--partitioner is for a pipeline with store = "kafka"; leave it out, or set that under [state]`)
	}
	importer := admin.Importer{
		Purpose: admin.Purpose(flags.purpose), Replace: flags.replace, Connectors: s.app.Connectors,
	}
	entries, err := importer.Import(ctx, s.dir, savepoint)
	if errors.As(err, new(*store.DamageError)) {
		err = fmt.Errorf("%w; --replace discards it", err)
	}
	return entries, err
}

func (s diskState) describe(local *store.Local, sum *stateSummary) (string, error) {
	sum.File, sum.FileSize = local.Path(), local.Size()
	return console.Plain(fmt.Sprintf("%s: %s, id %s", sum.File, console.Size(sum.FileSize), sum.ID)), nil
}

func (diskState) place(path string) string { return path }
func (diskState) Close()                   {}

type localEditor struct{ *store.Local }

func (e localEditor) Drop(_ context.Context, node string) (*admin.Node, error) {
	return admin.Drop(e.Local, node)
}

func (e localEditor) Keep(_ context.Context, node string) error { return admin.Keep(e.Local, node) }

func (e localEditor) Rename(ctx context.Context, from, to string, kind manifest.Kind) error {
	return admin.Rename(ctx, e.Local, from, to, kind)
}

func (e localEditor) Discard(_ context.Context, filter admin.Filter) (int, error) {
	return admin.Discard(e.Local, filter)
}
