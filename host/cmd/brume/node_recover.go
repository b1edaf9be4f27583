package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/cluster/mesh"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/config"
)

func (c *cli) recoverCommand() *cobra.Command {
	var sure bool
	cmd := &cobra.Command{
		Use:   "recover FILE",
		Short: "Make a stopped node the only member, when the majority of its mesh is gone for good",
		Args:  arguments,
		RunE: func(_ *cobra.Command, args []string) error {
			if !sure {
				return usageError("if the other nodes still run, or ever come back, " +
					"both sides will run the pipelines; if they cannot, add --others-are-gone")
			}
			return c.recover(args[0])
		},
	}
	cmd.Flags().BoolVar(&sure, "others-are-gone", false,
		"confirm that no other node will run again with its present disk")
	return cmd
}

func (c *cli) recover(file string) error {
	cfg, err := config.Load(file, os.LookupEnv)
	if err != nil {
		return err
	}
	a := c.newApp(app.Options{StateDir: cfg.State})
	defer a.Close()
	dropped, err := mesh.Recover(cfg, a)
	if err == nil {
		c.log.Info(cfg.Name+" is now the only member; start it, and add nodes with `brume ctl mesh add`",
			"dropped", strings.Join(dropped, ","))
	}
	return err
}
