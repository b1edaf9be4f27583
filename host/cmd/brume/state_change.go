package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/internal/admin"
	"github.com/brume-edge/brume/host/internal/console"
	"github.com/brume-edge/brume/host/internal/manifest"
	"github.com/brume-edge/brume/host/internal/store"
	"github.com/brume-edge/brume/host/internal/store/savepoint"
)

func (s *stateCLI) exportCommand() *cobra.Command {
	return s.storeVerb("export PIPELINE FILE", "Write a savepoint to a file, or with - to standard output",
		func(_ context.Context, local *store.Local, args []string) error {
			if args[0] == "-" {
				if console.Width(os.Stdout) > 0 {
					return usageError("a savepoint is not text; name a file, or redirect standard output")
				}
				return savepoint.Write(s.stdout, local)
			}
			err := savepoint.WriteFile(args[0], local)
			if err == nil {
				s.say("exported %s to %s", s.dir, args[0])
			}
			return err
		})
}

func (s *stateCLI) importCommand() *cobra.Command {
	var purpose string
	var replace bool
	cmd := s.verb("import PIPELINE FILE", "Make the store hold a savepoint, from a file or with - from standard input", func(ctx context.Context, args []string) (err error) {
		if !slices.Contains([]admin.Purpose{admin.Restore, admin.Move, admin.Copy}, admin.Purpose(purpose)) {
			return usageError("--as is %q; choose from restore, move, copy", purpose)
		}
		file := os.Stdin
		if args[0] != "-" {
			if file, err = os.Open(args[0]); err != nil {
				return &exitError{exitUsage, err}
			}
			defer file.Close()
		}
		entries, err := admin.Import(ctx, s.dir, file, admin.Purpose(purpose), replace)
		if errors.As(err, new(*store.DamageError)) {
			err = fmt.Errorf("%w; --replace discards it", err)
		}
		if err != nil {
			return fmt.Errorf("cannot import %s: %w", file.Name(), err)
		}
		s.say("imported %s entries into %s", console.Count(entries), s.dir)
		return nil
	})
	cmd.Flags().BoolVar(&replace, "replace", false, "discard the store that is there")
	cmd.Flags().StringVar(&purpose, "as", string(admin.Restore),
		"the `purpose`: restore; move, if the original never ran after the export and never will; or copy, to run beside it")
	return cmd
}

func (s *stateCLI) dropCommand() *cobra.Command {
	return s.changeVerb("drop PIPELINE NODE", "Discard an input's position, an actor's state or an output's backlog",
		func(_ context.Context, local *store.Local, args []string) error {
			n, err := admin.Drop(local, args[0])
			if err != nil {
				return err
			}
			s.say("dropped %s.%s: %s", n.Kind, n.Name, map[manifest.Kind]string{
				manifest.Input:  "it will read as if it were new",
				manifest.Actor:  fmt.Sprintf("%s keys, %s timers, %s held records", console.Count(n.Keys), console.Count(n.Timers), console.Count(n.Held)),
				manifest.Output: "a backlog of " + console.Count(n.Backlog),
			}[n.Kind])
			return nil
		})
}

func (s *stateCLI) renameCommand() *cobra.Command {
	return s.changeVerb("rename PIPELINE OLD NEW", "Give a node's data to its new name", func(ctx context.Context, local *store.Local, args []string) error {
		from, to := args[0], args[1]
		if err := admin.Rename(ctx, local, from, to, s.kindOf(to)); err != nil {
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
		func(_ context.Context, local *store.Local, args []string) error {
			err := admin.Keep(local, args[0])
			if err == nil {
				s.say("the next run will use the state of %s as it is", args[0])
			}
			return err
		})
}
