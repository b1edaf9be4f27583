package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/internal/actor/abi"
)

// version is set by the linker in a release.
var version string

func (c *cli) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  arguments,
		RunE: func(*cobra.Command, []string) error {
			built := "(devel)"
			if info, ok := debug.ReadBuildInfo(); ok {
				built = cmp.Or(info.Main.Version, built)
			}
			_, err := fmt.Fprintf(c.stdout, "brume %s, module ABI %d, %s, %s/%s\n",
				cmp.Or(version, built), abi.Version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return err
		},
	}
}
