package main

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/internal/cluster/mesh/certs"
)

func (c *cli) certsCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "certs NAME...",
		Short: "Make a site's certificates, or add some for more nodes",
		Args:  arguments,
		RunE:  func(_ *cobra.Command, names []string) error { return c.certs(dir, names) },
	}
	cmd.Flags().StringVar(&dir, "dir", "certs", "keep the certificates in this `folder`")
	return cmd
}

func (c *cli) certs(dir string, names []string) error {
	for _, name := range names {
		if err := certs.CheckName(name); err != nil {
			return &exitError{exitUsage, err}
		}
	}
	made, err := certs.Make(dir, names...)
	for _, name := range made {
		fmt.Fprintf(c.stdout, "%s.crt\n%[1]s.key\n", filepath.Join(dir, name))
	}
	if err != nil {
		return err
	}
	for _, name := range names {
		if !slices.Contains(made, name) {
			c.log.Info(name + " has a certificate already, which stays")
		}
	}
	c.log.Info("give each node ca.crt and its own two files, and keep ca.key off the nodes")
	return nil
}
