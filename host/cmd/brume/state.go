package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/app/admin"
	"github.com/brume-edge/brume/host/internal/cluster/fleet"
	"github.com/brume-edge/brume/host/internal/cluster/fleet/registry"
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

	// These are set before a verb runs. The pipeline's variables need not be set, and dir is its state folder.
	app   *app.App
	spec  *pipeline.Pipeline
	dir   string
	state storedState
}

// storedState is what a pipeline has stored, on the disk or in Kafka.
type storedState interface {
	// view calls use with all of the state as one store, to read.
	view(ctx context.Context, use func(*store.Local) error) error
	edit(ctx context.Context, use func(editor) error) error
	// export is view for a savepoint, which must be able to take the state's place.
	export(ctx context.Context, flags exportFlags, write func(*store.Local) error) error
	restore(ctx context.Context, flags importFlags, savepoint io.Reader) (entries int64, err error)
	// describe fills in where the state is, and returns that as a heading.
	describe(*store.Local, *stateSummary) (string, error)
	// place names the state in a message. A store on the disk goes by path.
	place(path string) string
	Close()
}

// An editor changes a pipeline's state.
type editor interface {
	Drop(ctx context.Context, node string) (*admin.Node, error)
	Keep(ctx context.Context, node string) error
	Rename(ctx context.Context, from, to string, kind manifest.Kind) error
	Discard(context.Context, admin.Filter) (int, error)
}

func (c *cli) stateCommand() *cobra.Command {
	s := &stateCLI{cli: c}
	cmd := s.showCommand("state")
	cmd.Short = "Show and change what a stopped pipeline has stored"
	cmd.PersistentFlags().StringVar(&s.stateDir, "state", "", "the `folder` that brume run was given")
	cmd.AddCommand(
		s.showCommand("show"), s.deadCommand(), s.replayCommand(), s.verifyCommand(), s.salvageCommand(),
		s.exportCommand(), s.importCommand(), s.dropCommand(), s.renameCommand(), s.keepCommand(),
	)
	return cmd
}

// verb returns a command whose first argument is the pipeline. run gets the others.
func (s *stateCLI) verb(use, short string, run verbFunc) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: arguments, RunE: func(cmd *cobra.Command, args []string) error {
		s.app = s.newApp(app.Options{StateDir: s.stateDir})
		defer s.app.Close()
		if err := s.locate(args[0]); err != nil {
			return misspeltVerb(cmd, args[0], err)
		}
		defer s.state.Close()
		switch err := run(cmd.Context(), args[1:]); {
		case errors.Is(err, store.ErrInUse):
			return fmt.Errorf("the store in %s is in use by another Brume; stop the pipeline first%s",
				s.dir, s.onRunningHost(cmd, args[1:]))
		case errors.As(err, new(admin.InvalidChange)):
			return &exitError{exitUsage, err}
		default:
			return err
		}
	}}
}

// onRunningHost returns the end of a sentence that names the same work in `brume ctl`, or "" if that cannot do it.
func (s *stateCLI) onRunningHost(cmd *cobra.Command, args []string) string {
	name, verb := s.spec.Name, cmd.Name()
	var words []string
	switch verb {
	case "state", "show":
		if words = []string{"status", name}; len(args) > 1 {
			words = []string{"state", name + "/" + args[0], args[1]}
		}
	case "dead", "replay":
		words = append([]string{verb, name}, args...)
		cmd.Flags().Visit(func(flag *pflag.Flag) {
			switch {
			case cmd.LocalNonPersistentFlags().Lookup(flag.Name) == nil || flag.Name == "build" ||
				flag.Name == "plugins":
			case flag.Value.Type() == "bool" && flag.Value.String() == "true":
				words = append(words, "--"+flag.Name)
			default:
				words = append(words, "--"+flag.Name+"="+flag.Value.String())
			}
		})
	case "keep", "drop", "rename":
		words = append([]string{verb, name + "/" + args[0]}, args[1:]...)
	case "export":
		words = []string{"savepoint", name, "-o", args[0]}
		if args[0] == "-" {
			words[3] = "FILE"
		}
	default:
		return ""
	}
	for i, word := range words {
		words[i] = app.ShellWord(word)
	}
	return fmt.Sprintf(", or if it runs with --listen, use `brume ctl %s`", strings.Join(words, " "))
}

func misspeltVerb(cmd *cobra.Command, word string, err error) error {
	cmd.SuggestionsMinimumDistance = 2
	if verbs := cmd.SuggestionsFor(word); len(verbs) > 0 {
		return fmt.Errorf("%w\nDid you mean `%s %s`?", err, cmd.CommandPath(), verbs[0])
	}
	return err
}

// changeVerb is verb for those that change what the store holds.
func (s *stateCLI) changeVerb(
	use, short string, run func(ctx context.Context, state editor, args []string) error,
) *cobra.Command {
	return s.verb(use, short, func(ctx context.Context, args []string) error {
		return s.state.edit(ctx, func(state editor) error { return run(ctx, state, args) })
	})
}

func (s *stateCLI) locate(file string) (err error) {
	if registry.IsAddress(file) {
		s.spec, err = outlineOf(fleet.Parse(s.app, file))
	} else {
		s.spec, err = loadOutline(file)
	}
	if err != nil {
		return err
	}
	needed := s.spec.Unresolved([]string{"name"})
	if s.stateDir == "" {
		needed = append(needed, s.spec.Unresolved([]string{"state", "dir"})...)
	}
	if len(needed) > 0 {
		return needed
	}
	if s.dir, err = s.app.StoreDir(s.spec); err != nil {
		return err
	}
	switch s.spec.State.Store {
	case "memory":
		return pipeline.Problems{s.spec.Problem([]string{"state", "store"}, "state is in memory, so there is no store")}
	case "kafka":
		state, err := kafkastate.OpenState(s.app, s.spec, s.dir)
		s.state = kafkaState{s, state}
		return err
	default:
		s.state = diskState{s}
		return nil
	}
}

// load returns the pipeline with its actors.
func (s *stateCLI) load(ctx context.Context) (*app.Pipeline, error) {
	s.app.Build, s.app.PluginDirs = s.build, append(s.plugins, s.app.PluginDirs...)
	if registry.IsAddress(s.spec.File) {
		spec, problems := fleet.Parse(s.app, s.spec.File)
		return s.app.Assemble(ctx, spec, problems)
	}
	return s.app.Load(ctx, s.spec.File)
}

// kindOf returns the kind of the pipeline file's node with that name, or "" if it has none.
func (s *stateCLI) kindOf(name string) manifest.Kind {
	return app.KindOf(s.spec, name)
}

func (s *stateCLI) say(format string, args ...any) { fmt.Fprintf(s.console, format+"\n", args...) }
