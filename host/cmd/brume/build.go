package main

import (
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/internal/build"
)

func (c *cli) buildCommand() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:   "build [DIR]",
		Short: "Compile an actor in Go, Rust or C to a module",
		Args:  arguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			source := append(args, ".")[0]
			if out == "" {
				dir, err := filepath.Abs(source)
				if err != nil {
					return err
				}
				out = filepath.Base(dir) + ".wasm"
			}
			return build.Module(cmd.Context(), source, out, c.console)
		},
	}
	cmd.Flags().StringVarP(&out, "output", "o", "", "write the module to this `file` (default: the folder's name and .wasm)")
	return cmd
}
