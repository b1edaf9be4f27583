package main

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/tool/reference"
	"github.com/brume-edge/brume/host/internal/tool/scaffold"
	"github.com/brume-edge/brume/host/internal/wiring"
)

func (c *cli) newCommand() *cobra.Command {
	var lang string
	cmd := &cobra.Command{
		Use:   "new NAME",
		Short: "Start a project with an actor, a pipeline and tests",
		Args:  arguments,
		RunE: func(_ *cobra.Command, args []string) error {
			dir := args[0]
			name, source, err := scaffold.Write(dir, lang, reference.JSONSchema(wiring.Connectors()))
			if errors.As(err, new(scaffold.UsageError)) {
				return usageError("%w", err)
			} else if err != nil {
				return err
			}
			fmt.Fprintf(c.stdout, "The actor is in %s. Next:\n\n", filepath.Join(dir, source))
			if filepath.Clean(dir) != "." {
				fmt.Fprintf(c.stdout, "  cd %s\n", app.ShellWord(dir))
			}
			build := "--build "
			if lang == "js" {
				build = ""
			}
			_, err = fmt.Fprintf(c.stdout, "  brume test %s%s.toml\n  brume run %[1]s%[2]s.toml\n", build, name)
			return err
		},
	}
	cmd.Flags().StringVar(&lang, "lang", "go", "write the actor in this `language`: js, go, rust or c")
	return cmd
}
