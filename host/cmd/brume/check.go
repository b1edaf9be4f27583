package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/internal/app"
)

func (c *cli) checkCommand() *cobra.Command {
	var opts app.Options
	var reload bool
	cmd := &cobra.Command{
		Use:   "check PIPELINE...",
		Short: "Check everything in pipelines, short of connecting",
		Args:  arguments,
		RunE: func(cmd *cobra.Command, files []string) error {
			a := c.newApp(opts)
			defer a.Close()
			var failures []error
			for _, file := range files {
				failures = append(failures, c.check(cmd.Context(), a, file, reload || opts.StateDir != ""))
			}
			return errors.Join(failures...)
		},
	}
	loadFlags(cmd, &opts.Build, &opts.PluginDirs)
	cmd.Flags().BoolVar(&reload, "reload", false,
		"also check that a reload or a start would accept the stored state; the pipeline may be running")
	cmd.Flags().StringVar(&opts.StateDir, "state", "", "the `folder` that brume run was given; implies --reload")
	return cmd
}

func (c *cli) check(ctx context.Context, a *app.App, file string, stored bool) error {
	p, err := a.Load(ctx, file)
	if err != nil {
		return err
	}
	defer p.Close()
	c.warnOfOldModules(file)
	verdict := "ok"
	if stored {
		dir, err := p.CheckStored()
		if errors.As(err, new(*app.Undecided)) {
			return fmt.Errorf("%w\nwhile the pipeline runs, settle that as part of the reload: "+
				"give `brume ctl reload` your choices as --keep, --drop and --rename OLD=NEW", err)
		} else if err != nil {
			return err
		}
		verdict = "ok, and fits the state in " + dir
	}
	fmt.Fprintln(c.console, file+": "+verdict)
	return nil
}
