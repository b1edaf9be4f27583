package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/internal/app/admin"
	"github.com/brume-edge/brume/host/internal/base/console"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/runtime/manifest"
	"github.com/brume-edge/brume/host/internal/state/savepoint"
	"github.com/brume-edge/brume/host/internal/state/store"
)

type exportFlags struct{ keepOne, setAside bool }

func (s *stateCLI) exportCommand() *cobra.Command {
	var flags exportFlags
	cmd := s.verb("export PIPELINE FILE", "Write a savepoint to a file, or with - to standard output",
		func(ctx context.Context, args []string) error {
			if args[0] == "-" && console.Width(os.Stdout) > 0 {
				return usageError("a savepoint is not text; name a file, or redirect standard output")
			}
			return s.state.export(ctx, flags, func(local *store.Local) error {
				return s.writeSavepoint(local, args[0])
			})
		})
	cmd.Flags().BoolVar(&flags.keepOne, "keep-one", false,
		"from Kafka: where several partitions have state for a key, take that of the lowest")
	cmd.Flags().BoolVar(&flags.setAside, "set-aside", false,
		"from Kafka: export the unread records of repartition topics as dead letters")
	return cmd
}

func (s *stateCLI) writeSavepoint(from store.Reader, file string) error {
	if file == "-" {
		return savepoint.Write(s.stdout, from)
	}
	err := savepoint.WriteFile(file, from)
	if err == nil {
		s.say("exported %s to %s", s.state.place(s.dir), file)
	}
	return err
}

type importFlags struct {
	purpose, partitioner string
	replace              bool
}

func (s *stateCLI) importCommand() *cobra.Command {
	var flags importFlags
	cmd := s.verb("import PIPELINE FILE", "Make the store hold a savepoint, from a file or with - from standard input",
		func(ctx context.Context, args []string) (err error) {
			if !slices.Contains([]admin.Purpose{admin.Restore, admin.Move, admin.Copy}, admin.Purpose(flags.purpose)) {
				return usageError("--as is %q; choose from restore, move, copy", flags.purpose)
			}
			file := os.Stdin
			if args[0] != "-" {
				if file, err = os.Open(args[0]); err != nil {
					return &exitError{exitUsage, err}
				}
				defer file.Close()
			}
			entries, err := s.state.restore(ctx, flags, file)
			if errors.As(err, new(pipeline.Problems)) || errors.As(err, new(*exitError)) {
				return err
			} else if err != nil {
				return fmt.Errorf("cannot import %s: %w", file.Name(), err)
			}
			s.say("imported %s entries into %s", console.Count(entries), s.state.place(s.dir))
			return nil
		})
	cmd.Flags().BoolVar(&flags.replace, "replace", false, "discard the store that is there")
	cmd.Flags().StringVar(&flags.purpose, "as", string(admin.Restore),
		"the `purpose`: restore; move, if the original never ran after the export and never will; "+
			"or copy, to run beside it")
	cmd.Flags().StringVar(&flags.partitioner, "partitioner", "",
		"into Kafka: the `rule` by which producers place keys, if their records do not show it: "+
			strings.Join(kafka.RuleNames, ", "))
	loadFlags(cmd, &s.build, &s.plugins)
	return cmd
}

func (s *stateCLI) dropCommand() *cobra.Command {
	return s.changeVerb("drop PIPELINE NODE", "Discard an input's position, an actor's state or an output's backlog",
		func(ctx context.Context, state editor, args []string) error {
			n, err := state.Drop(ctx, args[0])
			if err != nil {
				return err
			}
			s.say("dropped %s.%s: %s", n.Kind, n.Name, map[manifest.Kind]string{
				manifest.Input: "it will read as if it were new",
				manifest.Actor: fmt.Sprintf("%s keys, %s timers, %s held records",
					console.Count(n.Keys), console.Count(n.Timers), console.Count(n.Held)),
				manifest.Output: "a backlog of " + console.Count(n.Backlog),
			}[n.Kind])
			return nil
		})
}

func (s *stateCLI) renameCommand() *cobra.Command {
	return s.changeVerb("rename PIPELINE OLD NEW", "Give a node's data to its new name",
		func(ctx context.Context, state editor, args []string) error {
			from, to := args[0], args[1]
			if err := state.Rename(ctx, from, to, s.kindOf(to)); err != nil {
				return err
			}
			if s.say("renamed %s to %s", from, to); s.kindOf(to) == "" {
				s.say("%s has no node %s yet; rename it there too", s.spec.File, to)
			}
			return nil
		})
}

func (s *stateCLI) keepCommand() *cobra.Command {
	return s.changeVerb("keep PIPELINE NODE", "Let the next run use an actor's state, though the actor has changed",
		func(ctx context.Context, state editor, args []string) error {
			err := state.Keep(ctx, args[0])
			if err == nil {
				s.say("the next run will use the state of %s as it is", args[0])
			}
			return err
		})
}
