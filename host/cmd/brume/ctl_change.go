package main

import (
	"context"
	"io"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/state/savepoint"
)

func (x *ctlCLI) parallelism(ctx context.Context, args []string) (err error) {
	if len(args) == 2 && args[1] == "auto" && x.host != nil {
		return x.autoscale(ctx, args[0])
	}
	result := client.OperatorParallelism{Operator: args[0]}
	if len(args) == 1 {
		result.Parallelism, err = x.adapter.Parallelism(ctx, args[0])
	} else if result.Parallelism, err = strconv.Atoi(args[1]); err != nil || result.Parallelism < 1 {
		err = usageError("N is %q; give a whole number from 1 up", args[1])
	} else {
		err = x.adapter.SetParallelism(ctx, args[0], result.Parallelism)
	}
	if err != nil {
		return err
	}
	return show(x, result, sentence("%d", result.Parallelism))
}

func (x *ctlCLI) autoscale(ctx context.Context, given string) error {
	name, operator, err := x.locate(ctx, given)
	if err != nil {
		return err
	}
	now, err := x.host.Autoscale(ctx, name, operator)
	if err != nil {
		return err
	}
	return show(x, client.OperatorParallelism{Operator: given, Parallelism: now.Parallelism},
		sentence("%d (auto)", now.Parallelism))
}

func (x *ctlCLI) swap(ctx context.Context, args []string) error {
	if info, err := os.Stat(args[1]); err == nil && info.Size() > app.MaxModule {
		return usageError("%s is too large; a module may have at most %s", args[1], pipeline.FormatSize(app.MaxModule))
	}
	wasm, err := os.ReadFile(args[1])
	if err != nil {
		return &exitError{exitUsage, err}
	}
	name, operator, err := x.locate(ctx, args[0])
	if err != nil {
		return err
	}
	swapped, err := x.host.Swap(ctx, name, operator, wasm)
	switch {
	case err != nil:
		return err
	case swapped.Running:
		return show(x, swapped,
			sentence("%s now runs %.8s, after a pause of %s", operator, swapped.SHA256, roughTime(swapped.PauseNS)))
	}
	return show(x, swapped, sentence("%s takes %.8s with its next record, unless that traps", operator, swapped.SHA256))
}

func (x *ctlCLI) pipelineVerb(
	verb, short string, call func(*client.Client, context.Context, string) (client.Pipeline, error),
) *cobra.Command {
	return x.verb(verb+" [PIPELINE]", short, x.onPipeline(func(ctx context.Context, name string) error {
		p, err := call(x.host, ctx, name)
		if err != nil {
			return err
		}
		return show(x, p, sentence("%s is %s", p.Name, p.State))
	}))
}

func (x *ctlCLI) savepointCommand() *cobra.Command {
	var file string
	cmd := x.verb("savepoint [PIPELINE]", "Copy a running pipeline's store to a file, for brume state import",
		x.onPipeline(func(ctx context.Context, name string) error {
			save := func(r io.Reader) error { return savepoint.CopyFile(file, r) }
			if err := x.host.Savepoint(ctx, name, save); err != nil {
				return err
			}
			return show(x, map[string]string{"pipeline": name, "file": file}, sentence("saved %s to %s", name, file))
		}))
	cmd.Flags().StringVarP(&file, "output", "o", "", "write this `file`")
	_ = cmd.MarkFlagRequired("output") // It fails only for an unknown flag.
	return cmd
}
