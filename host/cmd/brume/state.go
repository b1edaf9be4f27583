package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/app/admin"
	"github.com/brume-edge/brume/host/internal/cluster/kafkastate"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// stateCLI is what the verbs of `brume state` share.
type stateCLI struct {
	*cli
	stateDir string
	// build and plugins are for the verbs that load the actors.
	build   bool
	plugins []string

	// Set before a verb runs: the pipeline, whose variables need not be set, and the folder of its store.
	app  *app.App
	spec *pipeline.Pipeline
	dir  string
	// kept is set if the state is in Kafka.
	kept *kafkastate.State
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
		if s.kept != nil {
			defer s.kept.Close()
		}
		switch err := run(cmd.Context(), args[1:]); {
		case errors.Is(err, store.ErrInUse):
			return fmt.Errorf("the store in %s is in use by another Brume; stop the pipeline first", s.dir)
		case errors.As(err, new(admin.InvalidChange)):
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

// storeVerb is verb for those that read the open store.
func (s *stateCLI) storeVerb(
	use, short string, run func(ctx context.Context, local *store.Local, args []string) error,
) *cobra.Command {
	return s.verb(use, short, func(ctx context.Context, args []string) error {
		return s.withStore(ctx, func(local *store.Local) error { return run(ctx, local, args) })
	})
}

// changeVerb is verb for those that change what the store holds.
func (s *stateCLI) changeVerb(
	use, short string, run func(ctx context.Context, state editor, args []string) error,
) *cobra.Command {
	return s.verb(use, short, func(ctx context.Context, args []string) error {
		return s.withEditor(ctx, func(state editor) error { return run(ctx, state, args) })
	})
}

func (s *stateCLI) withEditor(ctx context.Context, use func(editor) error) error {
	if s.kept != nil {
		return use(s.kept)
	}
	return s.withStore(ctx, func(local *store.Local) error {
		if err := use(localEditor{local}); err != nil {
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
	if s.dir, err = s.app.StoreDir(s.spec); err == nil && s.spec.State.InKafka() {
		s.kept, err = s.app.Kept(s.spec)
	}
	return err
}

// place says where the state is: in Kafka, or else at a path.
func (s *stateCLI) place(path string) string {
	if s.kept != nil {
		return "topic " + s.kept.Topic()
	}
	return path
}

func (s *stateCLI) withStore(ctx context.Context, use func(*store.Local) error) error {
	if s.kept != nil {
		return s.withGathered(ctx, use)
	}
	if !store.Exists(s.dir) {
		return fmt.Errorf("there is no store in %s; "+
			"if the pipeline has run with its state elsewhere, give that folder with --state", s.dir)
	}
	local, err := store.Open(s.dir)
	if err != nil {
		return err
	}
	return errors.Join(use(local), local.Close())
}

func (s *stateCLI) moduleFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&s.build, "build", false, "compile each actor's source first")
	pluginsFlag(cmd, &s.plugins)
}

// load returns the pipeline with its actors.
func (s *stateCLI) load(ctx context.Context) (*app.Pipeline, error) {
	s.app.Build, s.app.PluginDirs = s.build, append(s.plugins, s.app.PluginDirs...)
	return s.app.Load(ctx, s.spec.File)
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
