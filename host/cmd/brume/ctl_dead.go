package main

import (
	"bufio"
	"context"
	"encoding/json"
	"strings"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/base/console"
)

// lettersAtOnce is the largest page that a host gives.
const lettersAtOnce = 1000

// letterVerb returns a verb that takes a pipeline, unless the host has only one, and then a choice of dead letters.
func (x *ctlCLI) letterVerb(
	verb, short string, run func(ctx context.Context, pipeline string, filter client.LetterFilter) error,
) *cobra.Command {
	var flags letterFlags
	cmd := x.verb(verb+" [PIPELINE] [NUMBER...]", short, func(ctx context.Context, args []string) error {
		named := 0
		if len(args) > 0 && strings.Trim(args[0], "0123456789") != "" {
			named = 1
		}
		filter, err := flags.forHost(args[named:])
		if err != nil {
			return err
		}
		return x.onPipeline(func(ctx context.Context, name string) error {
			return run(ctx, name, filter)
		})(ctx, args[:named])
	})
	flags.addTo(cmd)
	return cmd
}

func (x *ctlCLI) deadCommand() *cobra.Command {
	var discard bool
	cmd := x.letterVerb("dead", "List or discard dead letters and late records",
		func(ctx context.Context, name string, filter client.LetterFilter) error {
			if !discard {
				return x.listLetters(ctx, name, filter)
			}
			done, err := x.host.Discard(ctx, name, filter)
			if err != nil {
				return err
			}
			x.warnOfElsewhere(done.Elsewhere)
			return show(x, done, sentence("dead letters: %s discarded", console.Count(done.Discarded)))
		})
	cmd.Flags().BoolVar(&discard, "discard", false, "remove them for good, and list nothing")
	return cmd
}

func (x *ctlCLI) listLetters(ctx context.Context, name string, filter client.LetterFilter) error {
	out := bufio.NewWriter(x.stdout)
	var line []byte
	for q := (client.LetterQuery{LetterFilter: filter, Limit: lettersAtOnce}); ; {
		page, err := x.host.DeadLetters(ctx, name, q)
		if err != nil {
			return err
		}
		for _, letter := range page.Letters {
			text, err := json.Marshal(letter)
			if err != nil {
				return err
			}
			line = append(console.AppendPlainJSON(line[:0], text), '\n')
			_, _ = out.Write(line) // Flush has the error.
		}
		if err := out.Flush(); err != nil || page.Next == 0 {
			x.warnOfElsewhere(page.Elsewhere)
			return err
		}
		q.Cursor = page.Next
	}
}

func (x *ctlCLI) replayCommand() *cobra.Command {
	return x.letterVerb("replay", "Give dead letters to their nodes again",
		func(ctx context.Context, name string, filter client.LetterFilter) error {
			done, err := x.host.Replay(ctx, name, filter)
			if err != nil {
				return err
			}
			x.warnOfElsewhere(done.Elsewhere)
			rows := [][]string{sentence("dead letters: %s replayed, %s failed again",
				console.Count(done.Replayed), console.Count(done.FailedAgain))}
			if done.Left > 0 {
				rows = append(rows, sentence("dead letters: %s left, as they are of a timer, of a record that was not "+
					"read whole, or of a node that is not in the pipeline", console.Count(done.Left)))
			}
			if err = show(x, done, rows...); err == nil && done.FailedAgain > 0 {
				return &exitError{status: exitSetAside}
			}
			return err
		})
}

func (x *ctlCLI) warnOfElsewhere(partitions int) {
	if partitions > 0 {
		x.log.Warn(
			"that covers only this host's partitions; run it on the other hosts too, which `brume ctl status` lists",
			"partitions_elsewhere", partitions)
	}
}
