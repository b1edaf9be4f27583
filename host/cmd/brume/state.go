package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/internal/admin"
	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/manifest"
	"github.com/brume-edge/brume/host/internal/pipeline"
	"github.com/brume-edge/brume/host/internal/store"
)

// stateCLI is what the verbs of `brume state` share.
type stateCLI struct {
	*cli
	stateDir string

	// Set before a verb runs: the pipeline, whose variables need not be set, and the folder of its store.
	app  *app.App
	spec *pipeline.Pipeline
	dir  string
}

func (c *cli) stateCommand() *cobra.Command {
	s := &stateCLI{cli: c}
	cmd := s.showCommand("state")
	cmd.Short = "Show and change what a stopped pipeline has stored"
	cmd.PersistentFlags().StringVar(&s.stateDir, "state", "", "the `folder` that brume run was given")
	cmd.AddCommand(
		s.showCommand("show"), s.deadCommand(), s.replayCommand(), s.verifyCommand(),
		s.exportCommand(), s.importCommand(), s.dropCommand(), s.renameCommand(), s.keepCommand(),
	)
	return cmd
}

// verb returns a command whose first argument is the pipeline. run gets the others.
func (s *stateCLI) verb(use, short string, run func(ctx context.Context, args []string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: arguments, RunE: func(cmd *cobra.Command, args []string) error {
		s.app = app.New(app.Options{StateDir: s.stateDir, Log: s.log, Stdout: s.stdout, Stderr: s.console})
		defer s.app.Close()
		if err := s.locate(args[0]); err != nil {
			return misspeltVerb(cmd, args[0], err)
		}
		switch err := run(cmd.Context(), args[1:]); {
		case errors.Is(err, store.ErrInUse):
			return fmt.Errorf("the store in %s is in use by another Brume; stop the pipeline first", s.dir)
		case errors.As(err, new(admin.Refusal)):
			return &exitError{exitUsage, err}
		default:
			return err
		}
	}}
}

func misspeltVerb(cmd *cobra.Command, word string, err error) error {
	cmd.SuggestionsMinimumDistance = 2
	if verbs := cmd.SuggestionsFor(word); len(verbs) > 0 {
		return fmt.Errorf("%w\nDid you mean `%s %s`?", err, cmd.CommandPath(), verbs[0])
	}
	return err
}

// storeVerb is verb for those that work on the open store.
func (s *stateCLI) storeVerb(use, short string, run func(ctx context.Context, local *store.Local, args []string) error) *cobra.Command {
	return s.verb(use, short, func(ctx context.Context, args []string) error {
		return s.withStore(func(local *store.Local) error { return run(ctx, local, args) })
	})
}

// changeVerb is storeVerb for those that change the store.
func (s *stateCLI) changeVerb(use, short string, run func(ctx context.Context, local *store.Local, args []string) error) *cobra.Command {
	return s.storeVerb(use, short, func(ctx context.Context, local *store.Local, args []string) error {
		if err := run(ctx, local, args); err != nil {
			return err
		}
		return app.Detach(local, s.log)
	})
}

func (s *stateCLI) locate(file string) (err error) {
	if s.spec, err = loadOutline(file); err != nil {
		return err
	}
	needed := s.spec.Unresolved([]string{"name"})
	if s.stateDir == "" {
		needed = append(needed, s.spec.Unresolved([]string{"state", "dir"})...)
	}
	if len(needed) > 0 {
		return needed
	}
	if s.spec.State.Store == "memory" {
		return pipeline.Problems{s.spec.Problem([]string{"state", "store"}, "state is in memory, so there is no store")}
	}
	s.dir, err = s.app.StoreDir(s.spec)
	return err
}

func (s *stateCLI) withStore(use func(*store.Local) error) error {
	if !store.Exists(s.dir) {
		return fmt.Errorf("there is no store in %s; if the pipeline has run with its state elsewhere, give that folder with --state", s.dir)
	}
	local, err := store.Open(s.dir)
	if err != nil {
		return err
	}
	return errors.Join(use(local), local.Close())
}

// kindOf returns the kind of the pipeline file's node with that name, or "" if it has none.
func (s *stateCLI) kindOf(name string) manifest.Kind {
	kinds := map[string]manifest.Kind{}
	for _, in := range s.spec.Inputs {
		kinds[in.Name] = manifest.Input
	}
	for _, a := range s.spec.Actors {
		kinds[a.Name] = manifest.Actor
	}
	for _, out := range s.spec.Outputs {
		kinds[out.Name] = manifest.Output
	}
	return kinds[name]
}

func (s *stateCLI) say(format string, args ...any) { fmt.Fprintf(s.console, format+"\n", args...) }
