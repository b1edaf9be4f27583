package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/tool/peek"
)

func (c *cli) peekCommand() *cobra.Command {
	var count int
	var wait time.Duration
	var force bool
	var options app.Options
	cmd := &cobra.Command{
		Use:   "peek PIPELINE INPUT",
		Short: "Show how an input's first records are understood",
		Long: `Show how an input's first records are understood: their fields, key and time,
or why they are rejected. It stores nothing, runs no actor or output, and takes
nothing from a running pipeline. The exit status is 3 if it shows a reject.`,
		Args: arguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			if count < 1 || wait <= 0 {
				return usageError("--count and --wait must be more than 0")
			}
			spec, err := loadOutline(args[0])
			if err != nil {
				return err
			}
			a := c.newApp(options)
			defer a.Close()
			p, err := peek.New(a, spec, args[1], force)
			if err != nil {
				return usageError("%w", err)
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), wait)
			defer cancel()
			shown, err := p.Show(ctx, c.stdout, count)
			switch {
			case err != nil:
				return err
			case shown.Rejects > 0:
				return &exitError{status: exitSetAside}
			case shown.Records == 0 && shown.Ended:
				return fmt.Errorf("input.%s has no records", args[1])
			case shown.Records == 0 && cmd.Context().Err() == nil:
				return fmt.Errorf("input.%s gave no record in %v; check its options, or raise --wait", args[1], wait)
			}
			return nil
		},
	}
	cmd.Flags().IntVarP(&count, "count", "n", 5, "stop after this `number` of records and rejects")
	cmd.Flags().DurationVar(&wait, "wait", 10*time.Second, "stop after this `duration`")
	cmd.Flags().BoolVar(&force, "force", false,
		"also read an input that may take messages from a running pipeline, such as a program")
	cmd.Flags().StringVar(&options.StateDir, "state", "", "the `folder` that brume run was given, for its certificate")
	return cmd
}
