package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/tool/plan"
	"github.com/brume-edge/brume/host/internal/tool/plan/sample"
	"github.com/brume-edge/brume/host/internal/tool/plan/site"
)

type planFlags struct {
	site, out string
	samples   []string
	json      bool
	app       app.Options
}

func (c *cli) planCommand() *cobra.Command {
	var flags planFlags
	cmd := &cobra.Command{
		Use:   "plan PIPELINE",
		Short: "Choose where at a site each part of a pipeline runs",
		Long: `Choose where copies of a pipeline's nodes run, and how each stream is routed, for the
least delay within every node's bandwidth and capacity. The exit status is 1 if there is no plan.`,
		Example: "  brume plan press.toml --site plants.toml --sample sensors=day.jsonl --out groups.toml",
		Args:    arguments,
		RunE:    func(cmd *cobra.Command, args []string) error { return c.plan(cmd.Context(), args[0], flags) },
	}
	cmd.Flags().StringVar(&flags.site, "site", "", "the site `file`, with nodes, delays and streams")
	cmd.Flags().StringArrayVar(&flags.samples, "sample", nil, "measure the actors on `INPUT=FILE`, once for each input")
	cmd.Flags().StringVarP(&flags.out, "out", "o", "", "write the groups to this `file`, for brume split")
	cmd.Flags().BoolVar(&flags.json, "json", false, "print the plan as JSON")
	cmd.Flags().BoolVar(&flags.app.Build, "build", false, "compile each actor's source before running a sample")
	pluginsFlag(cmd, &flags.app.PluginDirs)
	return cmd
}

func (c *cli) plan(ctx context.Context, file string, flags planFlags) error {
	if flags.site == "" {
		return usageError(
			"--site is missing; name a file of the site's nodes, delays and streams, as in --site plants.toml")
	}
	spec, err := loadOutline(file)
	if err != nil {
		return err
	}
	s, problems := site.Load(flags.site, spec, os.LookupEnv)
	if s == nil {
		return problems
	}
	for _, read := range []string{file, flags.site} {
		if isSameFile(flags.out, read) {
			return usageError("--out would overwrite %s; name another file", read)
		}
	}
	measured, err := c.measureSamples(ctx, spec, flags)
	if err != nil {
		return err
	}
	p, err := plan.New(ctx, s, measured)
	if err != nil {
		return err
	}
	if flags.json {
		encoder := json.NewEncoder(c.stdout)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(p)
	} else {
		_, err = io.WriteString(c.stdout, p.Report())
	}
	switch {
	case err != nil:
		return err
	case !p.Found() && flags.out != "":
		return fmt.Errorf("there is no plan, so %s was not written", flags.out)
	case !p.Found():
		return &exitError{status: exitFailed}
	case flags.out != "":
		return os.WriteFile(flags.out, p.GroupsFile(), 0o666)
	}
	return nil
}

func isSameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

func (c *cli) measureSamples(
	ctx context.Context, spec *pipeline.Pipeline, flags planFlags,
) (map[string]plan.Measured, error) {
	if len(flags.samples) == 0 {
		return nil, nil
	}
	var inputs []string
	for _, in := range spec.Inputs {
		inputs = append(inputs, in.Name)
	}
	files := map[string]string{}
	for _, arg := range flags.samples {
		switch input, file, _ := strings.Cut(arg, "="); {
		case file == "":
			return nil, usageError("--sample is %q; write INPUT=FILE, as in %s=day.jsonl", arg, inputs[0])
		case !slices.Contains(inputs, input):
			return nil, usageError("--sample: %q names no input of %s%s", input, spec.File, suggest.Hint(input, inputs))
		case files[input] != "":
			return nil, usageError("--sample names %s twice; join the files into one", input)
		case isSameFile(flags.out, file):
			return nil, usageError("--out would overwrite %s; name another file", file)
		default:
			if _, err := os.Stat(file); err != nil {
				return nil, usageError("--sample: %w", err)
			}
			files[input] = file
		}
	}
	// The inputs and outputs stay shut, so only the actors need their variables.
	if err := spec.Unresolved([]string{"actor"}).Err(); err != nil {
		return nil, err
	}
	a := c.newApp(flags.app)
	defer a.Close()
	return sample.Measure(ctx, a, spec, files)
}
