package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

func (c *cli) graphCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:   "graph PIPELINE",
		Short: "Draw a pipeline as Mermaid or DOT",
		Args:  arguments,
		RunE: func(_ *cobra.Command, args []string) error {
			draw, ok := map[string]func(*pipeline.Pipeline) string{
				"mermaid": (*pipeline.Pipeline).Mermaid,
				"dot":     (*pipeline.Pipeline).DOT,
			}[format]
			if !ok {
				return usageError("--format is %q; choose from mermaid, dot", format)
			}
			p, err := loadOutline(args[0])
			if err != nil {
				return err
			}
			_, err = io.WriteString(c.stdout, draw(p))
			return err
		},
	}
	cmd.Flags().StringVar(&format, "format", "mermaid", "mermaid or dot")
	return cmd
}
