package main

import (
	"bufio"
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/app/admin"
	"github.com/brume-edge/brume/host/internal/base/console"
	"github.com/brume-edge/brume/host/internal/state/store"
)

func (s *stateCLI) deadCommand() *cobra.Command {
	var flags letterFlags
	var discard bool
	cmd := s.verb("dead PIPELINE [NUMBER...]", "List or discard dead letters",
		func(ctx context.Context, args []string) error {
			filter, err := flags.forStore(args)
			if err != nil {
				return err
			}
			if !discard {
				return s.state.view(ctx, func(local *store.Local) error { return s.listLetters(local, filter) })
			}
			return s.state.edit(ctx, func(state editor) error {
				n, err := state.Discard(ctx, filter)
				if err == nil {
					s.say("dead letters: %s discarded", console.Count(int64(n)))
				}
				return err
			})
		})
	flags.addTo(cmd)
	cmd.Flags().BoolVar(&discard, "discard", false, "remove them for good, and list nothing")
	return cmd
}

func (s *stateCLI) listLetters(local *store.Local, filter admin.Filter) error {
	out := bufio.NewWriter(s.stdout)
	var text, line []byte
	err := admin.EachLetter(local, filter, func(number uint64, letter *store.DeadLetter) error {
		text = admin.AppendLetter(text[:0], number, letter)
		line = append(console.AppendPlainJSON(line[:0], text), '\n')
		_, err := out.Write(line)
		return err
	})
	return cmp.Or(err, out.Flush())
}

func (s *stateCLI) replayCommand() *cobra.Command {
	var flags letterFlags
	cmd := s.verb("replay PIPELINE [NUMBER...]", "Give dead letters to their nodes again",
		func(ctx context.Context, args []string) error {
			filter, err := flags.forStore(args)
			if err != nil {
				return err
			}
			return s.replay(ctx, filter)
		})
	flags.addTo(cmd)
	loadFlags(cmd, &s.build, &s.plugins)
	return cmd
}

func (s *stateCLI) replay(ctx context.Context, filter admin.Filter) error {
	var ready, partial, orphaned int64
	err := s.state.view(ctx, func(local *store.Local) error {
		return admin.EachLetter(local, filter, func(_ uint64, letter *store.DeadLetter) error {
			switch {
			case letter.Partial:
				partial++
			case s.kindOf(letter.Node) == "":
				orphaned++
			default:
				ready++
			}
			return nil
		})
	})
	if err != nil {
		return err
	}
	if partial > 0 {
		s.say("dead letters: %s left, as a timer or a record that was not read whole cannot be replayed",
			console.Count(partial))
	}
	if orphaned > 0 {
		s.say("dead letters: %s left, of nodes that are not in the pipeline; if one was renamed, run `%s OLD NEW`",
			console.Count(orphaned), s.app.StateCommand("rename", s.spec))
	}
	if ready == 0 {
		s.say("dead letters: none to replay")
		return nil
	}
	p, err := s.load(ctx)
	if err != nil {
		return err
	}
	p.Spec.State.Store = cmp.Or(p.Spec.State.Store, "local") // It has a store, whatever its inputs would choose.
	err = p.Replay(ctx, filter.Picks)
	status, started := p.Status()
	if !started || err != nil && status.Replayed == 0 {
		return err
	}
	s.say("dead letters: %s replayed, %s failed again",
		console.Count(status.Replayed), console.Count(status.DeadLetters))
	for _, out := range status.Outputs {
		if out.Records > 0 {
			s.say("%s has a backlog of %s, which the next run sends", out.Name, console.Count(out.Records))
		}
	}
	if all := (app.Totals{}).Plus(status); err == nil && all.DeadLetters+all.Lost+all.Cut > 0 {
		return &exitError{status: exitSetAside}
	}
	return err
}
