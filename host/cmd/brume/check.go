package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host"
)

func (c *cli) checkCommand() *cobra.Command {
	var opts host.Options
	cmd := &cobra.Command{
		Use:   "check PIPELINE...",
		Short: "Check everything in pipelines, short of connecting",
		Args:  arguments,
		RunE: func(cmd *cobra.Command, files []string) error {
			h := c.newHost(opts)
			defer h.Close()
			pipelines, err := loadAll(cmd.Context(), h, files)
			for i, p := range pipelines {
				if p != nil {
					p.Close()
					c.warnOfOldModules(files[i])
					fmt.Fprintln(c.console, files[i]+": ok")
				}
			}
			return err
		},
	}
	loadFlags(cmd, &opts.Build, &opts.PluginDirs)
	return cmd
}
