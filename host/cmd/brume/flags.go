package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host"
	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/wiring"
)

// A verbFunc runs a subcommand of ctl or state.
type verbFunc func(ctx context.Context, args []string) error

// arguments accepts the arguments that a command's Use line lists: NAME, [OPTIONAL], or MANY... at the end.
func arguments(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	for i, name := range names {
		if i >= len(args) && !strings.HasPrefix(name, "[") {
			return fmt.Errorf("%s is missing", strings.TrimSuffix(name, "..."))
		}
	}
	if len(args) > len(names) && !strings.Contains(cmd.Use, "...") {
		return fmt.Errorf("%q is one argument too many", args[len(names)])
	}
	return nil
}

// loadFlags adds the flags of the commands that load pipelines.
func loadFlags(cmd *cobra.Command, build *bool, plugins *[]string) {
	cmd.Flags().BoolVar(build, "build", false, "compile each actor's source first")
	pluginsFlag(cmd, plugins)
}

func pluginsFlag(cmd *cobra.Command, dirs *[]string) {
	cmd.Flags().StringArrayVar(dirs, "plugins", nil,
		"look for NAME.wasm in this `folder` when an actor has use = \"NAME\" (also $BRUME_PLUGINS)")
}

func (c *cli) newHost(opts host.Options) *host.Host {
	opts.Log, opts.Stdout, opts.Stderr = c.log, c.stdout, c.console
	return host.New(opts)
}

func (c *cli) newApp(opts app.Options) *app.App {
	opts.Log, opts.Stdout, opts.Stderr = cmp.Or(opts.Log, c.log), c.stdout, c.console
	return wiring.NewApp(opts)
}

// loadAll reports the problems of all the files together.
func loadAll(ctx context.Context, h *host.Host, files []string) ([]*host.Pipeline, error) {
	var pipelines []*host.Pipeline
	var failures []error
	for _, file := range files {
		p, err := h.Load(ctx, file)
		pipelines, failures = append(pipelines, p), append(failures, err)
	}
	return pipelines, errors.Join(failures...)
}

// loadOutline reads a pipeline for a command that doesn't run it, and so needs none of its variables.
func loadOutline(file string) (*pipeline.Pipeline, error) {
	return outlineOf(wiring.Connectors().Parser(os.LookupEnv).Load(file))
}

func outlineOf(p *pipeline.Pipeline, problems pipeline.Problems) (*pipeline.Pipeline, error) {
	return p, slices.DeleteFunc(problems, func(p pipeline.Problem) bool { return p.Unset }).Err()
}
