// Package split cuts a workflow into micro-workflows, and a pipeline into parts that run by themselves.
package split

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/config/pack"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/tool/split/workflow"
)

// maxProblems bounds the problems that are reported of an imported workflow.
const maxProblems = 200

// Options say what to split, and how.
type Options struct {
	// Workflow is a pipeline, DAX or WfFormat file.
	Workflow string
	// Groups is a groups file, and Auto a number of groups to choose. With neither, the nodes name their groups.
	Groups string
	Auto   int
	// Actors is the file that makes an imported workflow a pipeline.
	Actors string
	Via    Broker
	// Out is the folder that the files are meant for.
	Out string
}

// A Result is all that a split gives. Nothing is on disk until Write.
type Result struct {
	MicroWorkflows []MicroWorkflow
	// Files holds the contents by name.
	Files map[string][]byte
	// Summary describes the groups, and Warnings what the user must know before running them.
	Summary, Warnings []string

	out string
	// sources are the files that it was made from.
	sources []string
}

// Split reads a workflow and cuts it. An error that is the files' fault is pipeline.Problems.
func Split(ctx context.Context, a *app.App, o Options) (*Result, error) {
	out, err := filepath.Abs(o.Out)
	if err != nil {
		return nil, err
	}
	r := &Result{Files: map[string][]byte{}, out: out, sources: []string{o.Workflow, o.Groups, o.Actors}}
	raw, problems := pipeline.ReadFile(o.Workflow, "workflow", workflow.MaxFileSize)
	switch {
	case problems != nil:
	case len(bytes.TrimSpace(raw)) == 0:
		problems = fault(o.Workflow, "the file is empty; name a pipeline, a DAX file or a WfFormat file")
	case pack.IsExecutable(raw):
		problems = fault(o.Workflow, "it is an executable; name the pipeline's TOML file")
	case workflow.IsImported(o.Workflow, raw):
		problems = r.splitImported(ctx, a, o, raw)
	case o.Actors != "":
		problems = fault(o.Workflow, "a pipeline has its actors already; remove --actors")
	default:
		problems = r.splitPipeline(ctx, a, o, raw)
	}
	if problems = problems.Sorted(); len(problems) > 0 {
		return nil, problems
	}
	return r, nil
}

func (r *Result) splitImported(ctx context.Context, a *app.App, o Options, raw []byte) pipeline.Problems {
	g, problems := workflow.Import(o.Workflow, raw)
	if g == nil {
		return problems
	}
	if problems = append(problems, cycleProblems(g, o.Workflow)...); len(problems) > maxProblems {
		problems = append(problems[:maxProblems],
			fault(o.Workflow, "%d more problems are not listed", len(problems)-maxProblems)...)
	}
	if o.Groups == "" && o.Auto == 0 {
		return append(problems, fault(o.Workflow, "this workflow names no groups; add --groups FILE or --auto K")...)
	}
	c, more := chosenCut(g, o)
	if problems = append(problems, more...); len(problems) > 0 {
		return problems
	}
	if r.describe(c); o.Actors == "" {
		return nil
	}
	return r.addActors(ctx, a, o, c)
}

func (r *Result) splitPipeline(ctx context.Context, a *app.App, o Options, raw []byte) pipeline.Problems {
	src, problems := loadSource(ctx, a, o.Workflow, raw)
	if src == nil {
		return problems
	}
	var c *cut
	var more pipeline.Problems
	if o.Groups == "" && o.Auto == 0 {
		c, more = src.ownCut()
	} else {
		c, more = chosenCut(src.graph(), o)
	}
	if problems = append(problems, more...); len(problems) > 0 {
		return problems
	}
	r.describe(c)
	return r.addParts(src, c, o.Via)
}

// chosenCut is the cut that the command line asks for.
func chosenCut(g *workflow.Graph, o Options) (*cut, pipeline.Problems) {
	switch {
	case o.Groups != "":
		return readGroups(g, o.Groups)
	case o.Auto > len(g.Vertices):
		return nil, fault(o.Workflow, "--auto %d asks for more groups than its %d vertices can fill",
			o.Auto, len(g.Vertices))
	}
	return autoCut(g, o.Auto), nil
}

// describe adds the plan and the pictures.
func (r *Result) describe(c *cut) {
	r.MicroWorkflows, r.Summary = c.microWorkflows(), c.summary()
	p := c.picture()
	r.Files["plan.json"], r.Files["plan.md"] = planJSON(r.MicroWorkflows), p.markdown()
	r.Files["before.dot"], r.Files["after.dot"] = p.before(dot), p.after(dot)
}

func (r *Result) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(r.Warnings, text) {
		r.Warnings = append(r.Warnings, text)
	}
}

func fault(file, format string, args ...any) pipeline.Problems {
	return pipeline.Problems{{File: file, Message: fmt.Sprintf(format, args...)}}
}

// A namer hands out names that are fit for nodes and files, and differ by more than case.
type namer map[string]bool

func (n namer) name(wanted, suffix string) string {
	base := plainName(wanted)
	name := base + suffix
	for i := 2; n[strings.ToLower(name)]; i++ {
		name = fmt.Sprintf("%.56s-%d%s", base, i, suffix)
	}
	n[strings.ToLower(name)] = true
	return name
}

// plainName returns the nearest name that pipeline.CheckName allows.
func plainName(name string) string {
	return fmt.Sprintf("%.64s", strings.Map(func(r rune) rune {
		if pipeline.CheckName(string(r)) != nil {
			return '_'
		}
		return r
	}, cmp.Or(name, "_")))
}
