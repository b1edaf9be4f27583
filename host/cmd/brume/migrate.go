package main

import (
	"cmp"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/api"
	"github.com/brume-edge/brume/host/internal/base/console"
)

// A migrateCLI is one run of `brume migrate`.
type migrateCLI struct {
	*cli
	from, to       ctlCLI
	pipeline, toAs string
	maxPause       time.Duration
}

func (c *cli) migrateCommand() *cobra.Command {
	x := &migrateCLI{cli: c, from: ctlCLI{cli: c}, to: ctlCLI{cli: c}}
	cmd := &cobra.Command{
		Use:   "migrate PIPELINE",
		Short: "Move a running pipeline, with its state, to another host",
		Long: `Move a running pipeline, with its modules and state, to a host that was started with --accept.

PIPELINE is the pipeline's name. Each host's token comes from its token file, or else from $BRUME_TOKEN.
Whatever interrupts a move, one host owns the pipeline; run the same command again to finish it.`,
		Args: arguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			x.pipeline = args[0]
			return x.run(cmd.Context())
		},
	}
	flags := cmd.Flags()
	for name, side := range map[string]*ctlCLI{"from": &x.from, "to": &x.to} {
		role := map[string]string{"from": "source", "to": "target"}[name]
		flags.StringVar(&side.options.URL, name, "", "the "+role+"'s `URL`")
		flags.StringVar(&side.tokenFile, name+"-token-file", "", "read the "+role+"'s token from this `file`")
		flags.StringVar(&side.options.CAFile, name+"-ca", "", "trust the certificates in this PEM `file` for the "+role)
		_ = cmd.MarkFlagRequired(name) // It fails only for a flag that doesn't exist.
	}
	flags.StringVar(&x.toAs, "to-as", "", "the `URL` at which the source reaches the target, if not that of --to")
	flags.DurationVar(&x.maxPause, "max-pause", 10*time.Second,
		"have the source go on if it has been paused for this long")
	return cmd
}

func (x *migrateCLI) run(ctx context.Context) error {
	if x.maxPause <= 0 {
		return usageError("--max-pause must be more than 0")
	}
	if err := cmp.Or(connectSide(&x.from, "--from"), connectSide(&x.to, "--to")); err != nil {
		return err
	}
	left, fromErr := x.latest(ctx, x.from.host, client.Released, client.Left)
	arrived, err := x.latest(ctx, x.to.host, client.Arrived)
	switch {
	case err != nil:
		return explain(err, "--to")
	case left != nil:
		return x.finish(ctx, *left)
	case fromErr != nil && arrived != nil && arrived.Peer == x.from.options.URL &&
		!errors.As(fromErr, new(*client.Error)):
		return x.report(*arrived, "") // A source that has nothing left to run exits.
	case fromErr != nil:
		return explain(fromErr, "--from")
	}
	if _, err := x.from.host.Pipeline(ctx, x.pipeline); err != nil {
		return explain(err, "--from")
	}

	to := client.Destination{URL: cmp.Or(x.toAs, x.to.options.URL)}
	if file := x.to.options.CAFile; file != "" {
		text, err := os.ReadFile(file)
		if err != nil {
			return usageError("--to-ca: %w", err)
		}
		to.CA = certificatesOf(text)
	}
	invitation := client.Invitation{Pipeline: x.pipeline, From: x.from.options.URL}
	if to.Ticket, err = x.to.host.Invite(ctx, invitation); err != nil {
		return explain(err, "--to")
	}
	moved, err := x.from.host.Migrate(ctx, x.pipeline, client.Move{To: to, MaxPauseNS: int64(x.maxPause)})
	switch {
	case errors.As(err, new(*client.Error)):
		return explain(err, "--from")
	case err != nil:
		return fmt.Errorf("%w\n%s stays with its source unless that has released it; run this again to finish",
			err, x.pipeline)
	case moved.Migration.Stage == client.Released:
		return x.finish(ctx, moved.Migration)
	}
	return x.report(moved.Migration, fmt.Sprintf(": %s entries, %.1f MiB sent, paused for %.1f ms",
		console.Count(moved.Entries), float64(moved.Bytes)/(1<<20), float64(moved.PauseNS)/1e6))
}

func connectSide(side *ctlCLI, flag string) (err error) {
	if side.options.Token, err = side.token(side.options.URL); err != nil {
		return usageError("%s", strings.ReplaceAll(err.Error(), "--token-file", flag+"-token-file"))
	}
	if side.host, err = client.New(side.options); err != nil {
		return usageError("%s: %w", flag, err)
	}
	return nil
}

// certificatesOf leaves out whatever else a PEM file holds, such as a key.
func certificatesOf(text []byte) string {
	var certificates []byte
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	return string(certificates)
}

// latest returns the pipeline's migration on a host, if it is at one of the stages.
func (x *migrateCLI) latest(
	ctx context.Context, host *client.Client, stages ...client.Stage,
) (*client.Migration, error) {
	all, err := host.Migrations(ctx)
	for _, m := range all {
		if m.Pipeline == x.pipeline && slices.Contains(stages, m.Stage) {
			return &m, nil
		}
	}
	return nil, err
}

// finish carries the news of a release to the target, and its answer back.
func (x *migrateCLI) finish(ctx context.Context, released client.Migration) error {
	arrived, err := x.to.host.Release(ctx, released.ID)
	if answer, ok := errors.AsType[*client.Error](err); ok && answer.Status == http.StatusNotFound {
		return usageError("%s has gone from %s to %s; %s knows nothing of that",
			x.pipeline, x.from.options.URL, released.Peer, x.to.options.URL)
	} else if err != nil {
		return fmt.Errorf("%w\n%s has been released, and waits for its target to hear so; "+
			"the source keeps trying, or run this again", err, x.pipeline)
	}
	_, _ = x.from.host.Confirm(ctx, released.ID) // If the source does not hear, it asks the target itself.
	if arrived.Trouble == "" {
		if _, err := x.to.host.Pipeline(ctx, x.pipeline); err != nil { // It may have moved on since.
			return explain(err, "--to")
		}
	}
	return x.report(arrived, "")
}

func (x *migrateCLI) report(m client.Migration, figures string) error {
	if m.Trouble != "" {
		return fmt.Errorf("%s is now with %s, but has stopped there; put this right and restart that host:\n%s",
			x.pipeline, x.to.options.URL, m.Trouble)
	}
	fmt.Fprintf(x.stdout, "%s runs on %s%s\n", x.pipeline, x.to.options.URL, figures)
	return nil
}

// explain blames the command line for what the host of a flag refuses.
func explain(err error, flag string) error {
	switch answer, ok := errors.AsType[*client.Error](err); {
	case !ok || answer.Status/100 != 4 || answer.Status == http.StatusTooManyRequests:
		return err
	case answer.Status == http.StatusUnauthorized:
		return usageError("the host of %s wants another token; give %[1]s-token-file, or set $%s",
			flag, api.TokenVariable)
	}
	return usageError("%s: %w", flag, err)
}
