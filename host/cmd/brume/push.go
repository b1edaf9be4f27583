package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/base/console"
	"github.com/brume-edge/brume/host/internal/cluster/fleet"
	"github.com/brume-edge/brume/host/internal/cluster/fleet/registry"
	"github.com/brume-edge/brume/host/internal/cluster/fleet/release"
)

func (c *cli) pushCommand() *cobra.Command {
	var keyFile string
	var trust []string
	var opts app.Options
	cmd := &cobra.Command{
		Use:   "push PIPELINE oci://HOST/REPO:TAG",
		Short: "Publish a pipeline and its files as a signed release",
		Long: `Publish a pipeline, with its modules, scripts, schemas and tables, as a signed
release for the gateways that follow the tag. Its digest goes to standard output.

PIPELINE may be another oci:// address, whose release is then promoted.
Logins come from Docker's config file.`,
		Args: arguments,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var p fleet.Publisher
			if p.To, err = registry.ParseAddress(args[1]); err != nil {
				return &exitError{exitUsage, err}
			}
			if keyFile == "" {
				return usageError(
					"--key is missing; make one with `openssl genpkey -algorithm ed25519 -out release.pem`")
			}
			if p.Key, err = release.ReadKey(keyFile); err != nil {
				return usageError("--key: %w", err)
			}
			if p.Trust, err = release.ReadKeys(trust...); err != nil {
				return usageError("--trust: %w", err)
			}
			pushed, err := c.push(cmd.Context(), p, args[0], opts)
			if err != nil {
				return err
			}
			fmt.Fprintf(c.console, "%s: pushed %s as release %s, with %s new bytes\n",
				p.To, pushed.Name, pushed.Release, console.Count(pushed.Sent))
			_, err = fmt.Fprintln(c.stdout, pushed.Digest)
			return err
		},
	}
	cmd.Flags().StringVar(&keyFile, "key", "", "sign with the Ed25519 or P-256 private key in this PEM `file`")
	cmd.Flags().StringArrayVar(&trust, "trust", nil,
		"also promote a release that a public key in this PEM `file` has signed")
	loadFlags(cmd, &opts.Build, &opts.PluginDirs)
	return cmd
}

func (c *cli) push(ctx context.Context, p fleet.Publisher, from string, opts app.Options) (fleet.Pushed, error) {
	if registry.IsAddress(from) {
		source, err := registry.ParseAddress(from)
		if err != nil {
			return fleet.Pushed{}, &exitError{exitUsage, err}
		}
		return p.Promote(ctx, source)
	}
	a := c.newApp(opts)
	defer a.Close()
	packed, err := a.Pack(ctx, from)
	if err != nil {
		return fleet.Pushed{}, err
	}
	if spec, _ := a.Connectors.Parser(func(string) (string, bool) { return "", false }).Load(from); spec != nil {
		if err := fleet.CheckState(spec).Err(); err != nil {
			return fleet.Pushed{}, err
		}
	}
	c.warnOfOldModules(from)
	return p.Publish(ctx, packed)
}
