package main

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/internal/tool/build"
	"github.com/brume-edge/brume/host/internal/wiring"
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
	cmd.Flags().StringVarP(&out, "output", "o", "",
		"write the module to this `file` (default: the folder's name and .wasm)")
	return cmd
}

// warnOfOldModules warns of a module that is older than its source. It leaves the file's problems to loading.
func (c *cli) warnOfOldModules(file string) {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() { // A pipe cannot be read again.
		return
	}
	spec, _ := wiring.Connectors().Parser(os.LookupEnv).Load(file)
	if spec == nil || spec.Pack != nil {
		return
	}
	for _, a := range spec.Actors {
		if a.Source == "" {
			continue
		}
		if newer := build.NewerSource(a.Source, a.Wasm); newer != "" {
			c.log.Warn(filepath.Base(a.Wasm)+" is older than its source; add --build to use the edit",
				"pipeline", spec.Name, "node", a.Name, "edited", newer)
		}
	}
}
