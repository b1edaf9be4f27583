package main

import (
	"context"
	"os"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host"
	"github.com/brume-edge/brume/host/internal/base/systemd"
	"github.com/brume-edge/brume/host/internal/cluster/fleet"
	"github.com/brume-edge/brume/host/internal/cluster/fleet/registry"
)

func followFlags(cmd *cobra.Command, source *host.Source) {
	cmd.Flags().StringArrayVar(&source.Trust, "trust", nil,
		"with oci://HOST/REPO:TAG as PIPELINE, run the releases that a public key in this PEM `file` has signed")
	cmd.Flags().DurationVar(&source.Poll, "poll", fleet.DefaultPoll, "look for a new release this often")
	cmd.Flags().DurationVar(&source.Trial, "trial", fleet.DefaultTrial,
		"go back from a new release that fails within this long")
}

// findSource sets the source's address, if run was given one in place of files.
func findSource(cmd *cobra.Command, args []string, source *host.Source) error {
	unsuited, place := []string{"watch", "build", "plugins"}, "files"
	switch {
	case !slices.ContainsFunc(args, registry.IsAddress):
		unsuited, place = []string{"trust", "poll", "trial"}, "a registry's tag, written oci://HOST/REPO:TAG"
	case len(args) > 1:
		return usageError("a process that follows a tag runs nothing else; start one for each")
	case source.Poll <= 0 || source.Trial <= 0:
		return usageError("--poll and --trial must be above 0, such as 5m")
	default:
		source.Address = args[0]
	}
	if i := slices.IndexFunc(unsuited, cmd.Flags().Changed); i >= 0 {
		return usageError("--%s is for pipelines that come from %s", unsuited[i], place)
	}
	return nil
}

// follow runs a source's releases, and beside them reloads and systemd's notifications.
func (c *cli) follow(ctx context.Context, h *host.Host, source host.Source, ready <-chan struct{}) error {
	f, err := h.Follow(source)
	if err != nil {
		return err
	}
	defer f.Close()
	var beside sync.WaitGroup
	defer beside.Wait()
	life, stop := context.WithCancel(ctx)
	defer stop()
	hangups := catchHangups()
	beside.Go(func() {
		onEach(life, hangups, func() {
			if err := f.Reload(life); err != nil && life.Err() == nil {
				c.log.Error("not reloaded", "error", err)
			}
		})
	})
	if manager := systemd.Find(os.Getenv, c.log); manager != nil {
		beside.Go(func() { notify(life, manager, ready, f.Pipelines) })
	}
	if err = f.Run(ctx); err != nil && ctx.Err() != nil {
		c.log.Error(err.Error())
		err = nil // A run that a signal has stopped does not count as failed.
	}
	return c.conclude(ctx, f.Pipelines(), err)
}
