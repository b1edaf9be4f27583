package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/tool/split"
)

func (c *cli) splitCommand() *cobra.Command {
	var o split.Options
	var opts app.Options
	var via string
	cmd := &cobra.Command{
		Use:   "split WORKFLOW",
		Short: "Cut a pipeline or a workflow into micro-workflows",
		Long: `Cut a pipeline, a Pegasus DAX file or a WfFormat file into micro-workflows. It writes plan.json
and pictures, and for a pipeline also a pipeline for each group and a compose file.`,
		Example: "  brume split press.toml --via mqtt://broker:1883 --out parts\n" +
			"  brume split montage.xml --auto 3 --out parts",
		Args: arguments,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			switch auto := cmd.Flags().Changed("auto"); {
			case auto && o.Groups != "":
				return usageError("--groups and --auto both choose the groups; give one")
			case auto && o.Auto < 1:
				return usageError("--auto is %d; give the number of groups, 1 or more", o.Auto)
			case o.Out == "":
				return usageError("--out is missing; name a folder for the parts, as in --out parts")
			}
			if o.Via, err = split.ParseBroker(via); err != nil {
				return usageError("--via: %w", err)
			}
			o.Workflow = args[0]
			a := c.newApp(opts)
			defer a.Close()
			result, err := split.Split(cmd.Context(), a, o)
			if err != nil {
				return err
			}
			if err := result.Write(); err != nil {
				return err
			}
			c.warnOfOldModules(o.Workflow)
			for _, warning := range result.Warnings {
				c.log.Warn(warning)
			}
			_, err = fmt.Fprintf(c.stdout, "%s\nin %s: %s\n", strings.Join(result.Summary, "\n"), o.Out,
				strings.Join(slices.Sorted(maps.Keys(result.Files)), ", "))
			return err
		},
	}
	cmd.Flags().StringVar(&o.Groups, "groups", "", "take the groups from this `file` (default: each node's group)")
	cmd.Flags().IntVar(&o.Auto, "auto", 0, "choose `K` balanced groups with little traffic between them")
	cmd.Flags().StringVar(&o.Actors, "actors", "", "make an imported workflow runnable with the actors in this `file`")
	cmd.Flags().StringVar(&via, "via", split.DefaultVia,
		"the `URL` of the broker between the parts, unless $BRUME_VIA is set where they run")
	cmd.Flags().StringVarP(&o.Out, "out", "o", "", "write to this `folder`")
	loadFlags(cmd, &opts.Build, &opts.PluginDirs)
	return cmd
}
