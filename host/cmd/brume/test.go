package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/base/console"
	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/tool/cases"
)

// A testRun is one `brume test`.
type testRun struct {
	*cli
	update bool
	only   string

	passed, failed, updated int
}

func (c *cli) testCommand() *cobra.Command {
	var opts app.Options
	t := &testRun{cli: c}
	cmd := &cobra.Command{
		Use:   "test PIPELINE...",
		Short: "Run the cases in NAME.test.toml through NAME.toml, with no broker",
		Args:  arguments,
		RunE: func(cmd *cobra.Command, files []string) error {
			a := c.newApp(opts)
			defer a.Close()
			return t.run(cmd.Context(), a, files)
		},
	}
	loadFlags(cmd, &opts.Build, &opts.PluginDirs)
	cmd.Flags().BoolVar(&t.update, "update", false, "rewrite the expectations to what comes out")
	cmd.Flags().StringVar(&t.only, "run", "", "run only the cases whose `name` contains this")
	return cmd
}

func (t *testRun) run(ctx context.Context, a *app.App, paths []string) error {
	files, err := t.load(a, paths)
	if err != nil {
		return err
	}
	var failures []error
	for _, f := range files {
		if failures = append(failures, t.runFile(ctx, a, f)); ctx.Err() != nil {
			return errors.New("stopped before all the cases had run")
		}
	}
	if err := errors.Join(failures...); err != nil {
		return err
	}
	summary := fmt.Sprintf("%d passed, %d failed", t.passed, t.failed)
	if t.update {
		summary += fmt.Sprintf(", %d updated", t.updated)
	}
	if fmt.Fprintln(t.stdout, summary); t.failed > 0 {
		return &exitError{status: exitFailed}
	}
	return nil
}

// load returns the files that have chosen cases, with only those.
func (t *testRun) load(a *app.App, paths []string) (files []*cases.File, err error) {
	var names []string
	seen := map[string]bool{} // *.toml names both a pipeline and its cases.
	for _, path := range paths {
		_, casesFile := cases.Paths(path)
		if seen[casesFile] {
			continue
		}
		seen[casesFile] = true
		f, loadErr := cases.Open(a.Connectors, path)
		if err = errors.Join(err, loadErr); loadErr != nil {
			continue
		}
		f.Cases = slices.DeleteFunc(f.Cases, func(c *cases.Case) bool {
			names = append(names, c.Name)
			return !strings.Contains(c.Name, t.only)
		})
		if len(f.Cases) > 0 {
			files = append(files, f)
		}
	}
	if err == nil && len(files) == 0 {
		err = usageError("no case has %q in its name%s", t.only, suggest.Hint(t.only, names))
	}
	return files, err
}

func (t *testRun) runFile(ctx context.Context, a *app.App, f *cases.File) error {
	runner, err := f.Start(ctx, a)
	if err != nil {
		return err
	}
	defer runner.Close()
	pipelineFile, _ := cases.Paths(f.Path)
	t.warnOfOldModules(pipelineFile)
	var stale []cases.Difference
	for _, c := range f.Cases {
		found, err := runner.Run(ctx, c)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		verdict, count := "ok", &t.passed
		switch {
		case err != nil, len(found) > 0 && !t.update:
			verdict, count = "FAIL", &t.failed
		case len(found) > 0:
			verdict, count, stale = "new", &t.updated, append(stale, found...)
		}
		*count++
		fmt.Fprintf(t.stdout, "%-4s %s\n", verdict, console.Plain(f.Path+": "+c.Name))
		for _, d := range found {
			fmt.Fprintln(t.stdout, d)
		}
		if err != nil {
			fmt.Fprintln(t.stdout, console.Lines(err.Error()))
		}
	}
	if stale == nil {
		return nil
	}
	return f.Update(stale)
}
