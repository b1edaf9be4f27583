package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/api"
	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/base/console"
	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

// ctlCLI is what the verbs of `brume ctl` share.
type ctlCLI struct {
	*cli
	options                           client.Options
	tokenFile, stateDir, adaptersFile string
	urls                              []string
	asJSON                            bool

	// host is nil with --adapters. adapter is the host or the table.
	host    *client.Client
	adapter client.Adapter
}

// adapterVerbs need no more than the four adapter calls.
var adapterVerbs = []string{"operators", "latency", "parallelism"}

func (c *cli) ctlCommand() *cobra.Command {
	x := &ctlCLI{cli: c}
	cmd := &cobra.Command{
		Use:   "ctl",
		Short: "Watch and steer a running host",
		Long: `Watch and steer a host that was started with --listen.

PIPELINE is a pipeline's name, and may be left out if the host has only one.
OPERATOR and NODE are a name, or PIPELINE/NAME.`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			var verbs []string
			for _, verb := range cmd.Commands() {
				verbs = append(verbs, verb.Name())
			}
			return fmt.Errorf("ctl has no command %q%s", args[0], suggest.Hint(args[0], verbs))
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	flags := cmd.PersistentFlags()
	flags.StringSliceVar(&x.urls, "url", nil,
		"the host's `URL`, such as http://127.0.0.1:8080 (also $BRUME_URL); status takes several, for one table")
	flags.StringVar(&x.tokenFile, "token-file", "",
		"read the token from this `file`, not from $BRUME_TOKEN or the state folder; "+
			"a folder has a file for each host, named HOST:PORT or HOST")
	flags.StringVar(&x.stateDir, "state", "", "the `folder` that brume run was given, which has the generated token")
	flags.StringVar(&x.options.CAFile, "ca", "", "trust the certificates in this PEM `file`")
	flags.DurationVar(&x.options.Timeout, "timeout", 0,
		"give up on a call after this long (default 20s; "+
			"10m for swap, reload, rollback, repairs, savepoint, changes to a mesh and a rescale in Flink)")
	flags.StringVar(&x.adaptersFile, "adapters", "", "steer the operators in this TOML `file`, each at its own URL")
	flags.BoolVar(&x.asJSON, "json", false, "write JSON")
	cmd.AddCommand(
		x.verb("status [PIPELINE]", "Show every node's rates, latency and backlog", x.status),
		x.verb("operators [PIPELINE]", "List the operators", x.operators),
		x.verb("latency OPERATOR", "Show where an operator's time goes", x.latency),
		x.verb("errors [PIPELINE]", "Show the records that have failed lately", x.onPipeline(x.failures)),
		x.verb("state OPERATOR [KEY]", "Show a key's state", x.keyState),
		x.tapCommand(),
		x.verb("parallelism OPERATOR [N]", "Show or set an operator's number of instances", x.parallelism),
		x.verb("swap OPERATOR MODULE", "Put a module or script in the place of an operator's code, keeping its state",
			x.swap),
		x.pipelineVerb("pause", "Stop a pipeline between two batches", (*client.Client).Pause),
		x.pipelineVerb("resume", "Go on after a pause", (*client.Client).Resume),
		x.reloadCommand(),
		x.deadCommand(),
		x.replayCommand(),
		x.rollbackCommand(),
		x.savepointCommand(),
		x.meshCommand(),
	)
	cmd.AddCommand(x.editCommands()...)
	return cmd
}

func (x *ctlCLI) verb(use, short string, run verbFunc) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: arguments, RunE: func(cmd *cobra.Command, args []string) error {
		if err := x.connect(cmd.Name()); err != nil {
			return &exitError{exitUsage, err}
		}
		err := run(cmd.Context(), args)
		var refusal *client.Error
		switch {
		case !errors.As(err, &refusal) || refusal.Status/100 != 4:
			return err
		case refusal.Status == http.StatusUnauthorized && x.host != nil:
			return usageError("the host wants another token; "+
				"set $%s, or give --token-file, or the --state that it runs with", api.TokenVariable)
		case refusal.Status == http.StatusTooManyRequests:
			return err
		}
		return &exitError{exitUsage, err}
	}}
}

// onPipeline gives run the pipeline that the arguments name, or else the host's only one.
func (x *ctlCLI) onPipeline(run func(ctx context.Context, name string) error) verbFunc {
	return func(ctx context.Context, args []string) error {
		if len(args) > 0 {
			return run(ctx, args[0])
		}
		all, err := x.host.Pipelines(ctx)
		if err != nil {
			return err
		}
		var names []string
		for _, p := range all {
			names = append(names, p.Name)
		}
		if len(names) == 0 {
			return usageError("the host runs no pipeline; in a mesh, ask the owner, which `brume ctl mesh` names")
		} else if len(names) > 1 {
			return usageError("PIPELINE is missing; choose from %s", strings.Join(names, ", "))
		}
		return run(ctx, names[0])
	}
}

func (x *ctlCLI) connect(verb string) (err error) {
	switch {
	case x.options.Timeout < 0:
		return errors.New("--timeout must be more than 0")
	case x.adaptersFile == "":
	case !slices.Contains(adapterVerbs, verb):
		return fmt.Errorf("--adapters works with %s; %s needs --url", strings.Join(adapterVerbs, ", "), verb)
	case len(x.urls) > 0 || x.options.CAFile+x.tokenFile+x.stateDir != "":
		return errors.New("with --adapters, each operator's url, ca and token_env come from that file; " +
			"leave out --url, --ca, --token-file and --state")
	default:
		x.adapter, err = client.LoadController(x.adaptersFile, x.options.Timeout)
		return err
	}
	if len(x.urls) == 0 {
		x.urls = strings.FieldsFunc(os.Getenv("BRUME_URL"), func(r rune) bool { return r == ',' })
	}
	switch {
	case len(x.urls) == 0:
		return errors.New("which host? Give --url or set $BRUME_URL, such as http://127.0.0.1:8080")
	case len(x.urls) == 1:
		x.options.URL = x.urls[0]
		x.host, err = x.clientFor(x.options.URL)
		x.adapter = x.host
	case verb != "status":
		return fmt.Errorf("only status takes several hosts; give %s one --url", verb)
	}
	return err
}

func (x *ctlCLI) clientFor(address string) (_ *client.Client, err error) {
	options := x.options
	options.URL = address
	if options.Token, err = x.token(address); err != nil {
		return nil, err
	}
	return client.New(options)
}

// token sends this machine's generated token to another machine only if a flag says so.
func (x *ctlCLI) token(address string) (string, error) {
	path := tokenFileFor(x.tokenFile, address)
	if path == "" {
		if token := os.Getenv(api.TokenVariable); token != "" || x.stateDir == "" && !isLoopback(address) {
			return token, nil
		}
		a := x.newApp(app.Options{StateDir: x.stateDir})
		defer a.Close()
		var err error
		if path, err = api.TokenFile(a, pipeline.State{}); err != nil {
			return "", err
		}
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the token: %w; "+
			"set $%s, or give --token-file the path that the host logs when it starts", err, api.TokenVariable)
	}
	return string(text), nil
}

func isLoopback(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	ip, _ := netip.ParseAddr(u.Hostname())
	return ip.IsLoopback() || u.Hostname() == "localhost"
}

// pipelines describes the pipeline that args name, or else all.
func (x *ctlCLI) pipelines(ctx context.Context, args []string) ([]client.Pipeline, error) {
	if len(args) == 0 {
		return x.host.Pipelines(ctx)
	}
	p, err := x.host.Pipeline(ctx, args[0])
	return []client.Pipeline{p}, err
}

// locate resolves NAME or PIPELINE/NAME.
func (x *ctlCLI) locate(ctx context.Context, name string) (pipeline, node string, err error) {
	if pipeline, node, ok := strings.Cut(name, "/"); ok {
		return pipeline, node, nil
	}
	all, err := x.host.Pipelines(ctx)
	if err != nil {
		return "", "", err
	}
	var known, matches []string
	for _, p := range all {
		for _, row := range nodeRows(p) {
			if known = append(known, row[0]); row[0] == name {
				pipeline, matches = p.Name, append(matches, p.Name+"/"+name)
			}
		}
	}
	switch len(matches) {
	case 0:
		return "", "", usageError("the host has no node %q%s", name, suggest.Hint(name, known))
	case 1:
		return pipeline, name, nil
	}
	return "", "", usageError("several pipelines have a node %q; choose from %s", name, strings.Join(matches, ", "))
}

// show writes a value as JSON with --json, and otherwise the rows as a table. Both escape a terminal's control codes.
func show[T any](x *ctlCLI, value T, rows ...[]string) error {
	if x.asJSON {
		text, err := json.Marshal(value)
		if err == nil {
			_, err = x.stdout.Write(append(console.AppendPlainJSON(nil, text), '\n'))
		}
		return err
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = console.Plain(cell)
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	err := table.Flush()
	for line := range strings.Lines(text.String()) {
		if err == nil {
			_, err = fmt.Fprintln(x.stdout, strings.TrimRight(line, " \n"))
		}
	}
	return err
}

// sentence is a row with one cell.
func sentence(format string, args ...any) []string { return []string{fmt.Sprintf(format, args...)} }
