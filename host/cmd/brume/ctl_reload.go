package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/client"
)

func (x *ctlCLI) reloadCommand() *cobra.Command {
	var r client.Reload
	var renames []string
	var check bool
	cmd := x.verb("reload [PIPELINE]", "Have the host read a pipeline's file and modules again",
		x.onPipeline(func(ctx context.Context, name string) error {
			for _, text := range renames {
				from, to, ok := strings.Cut(text, "=")
				if !ok {
					return usageError("--rename is %q; write it as OLD=NEW", text)
				}
				r.Rename = append(r.Rename, client.Renaming{From: from, To: to})
			}
			if !check {
				return x.reload(ctx, name, r)
			}
			p, err := x.host.CheckReload(ctx, name, r)
			if err != nil {
				return err
			}
			return show(x, p, sentence("%s can be reloaded; nothing has changed", p.Name))
		}))
	flags := cmd.Flags()
	flags.StringSliceVar(&r.Keep, "keep", nil, "use the state of these `actors` as it is")
	flags.StringSliceVar(&r.Drop, "drop", nil, "discard what these `nodes` have stored")
	flags.StringSliceVar(&renames, "rename", nil, "give nodes' data to their new names, each as `OLD=NEW`")
	flags.BoolVar(&check, "check", false, "only say whether the reload would be refused")
	return cmd
}

func (x *ctlCLI) reload(ctx context.Context, name string, r client.Reload) error {
	p, err := x.host.ReloadWith(ctx, name, r)
	if err != nil {
		return err
	}
	return show(x, p, sentence("%s is %s", p.Name, p.State))
}

// editCommands returns the verbs that are a reload with one kind of edit.
func (x *ctlCLI) editCommands() []*cobra.Command {
	verb := func(use, short string, edit func(nodes []string) client.Reload) *cobra.Command {
		return x.verb(use, short, func(ctx context.Context, args []string) error {
			name, nodes, err := x.locateAll(ctx, args)
			if err != nil {
				return err
			}
			return x.reload(ctx, name, edit(nodes))
		})
	}
	return []*cobra.Command{
		verb("keep NODE...", "Reload, and use an actor's state though the actor has changed",
			func(nodes []string) client.Reload { return client.Reload{Keep: nodes} }),
		verb("drop NODE...", "Reload, and discard an input's position, an actor's state or an output's backlog",
			func(nodes []string) client.Reload { return client.Reload{Drop: nodes} }),
		verb("rename NODE NEW", "Reload, and give a node's data to its new name",
			func(nodes []string) client.Reload {
				return client.Reload{Rename: []client.Renaming{{From: nodes[0], To: nodes[1]}}}
			}),
	}
}

// locateAll resolves nodes of one pipeline, which the first of them names. The running version need not have them.
func (x *ctlCLI) locateAll(ctx context.Context, given []string) (pipeline string, nodes []string, _ error) {
	all, err := x.host.Pipelines(ctx)
	if len(all) == 1 && !strings.Contains(given[0], "/") {
		pipeline = all[0].Name
	} else if err == nil {
		pipeline, _, err = x.locate(ctx, given[0])
	}
	if err != nil {
		return "", nil, err
	}
	for _, name := range given {
		node := strings.TrimPrefix(name, pipeline+"/")
		if strings.Contains(node, "/") {
			return "", nil, usageError("%s is not of the pipeline %s; change one pipeline at a time", name, pipeline)
		}
		nodes = append(nodes, node)
	}
	return pipeline, nodes, nil
}
