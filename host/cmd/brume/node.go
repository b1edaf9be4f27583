package main

import (
	"context"
	"os"
	"sync"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/internal/api"
	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/base/systemd"
	"github.com/brume-edge/brume/host/internal/cluster/mesh"
	"github.com/brume-edge/brume/host/internal/cluster/mesh/config"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

func (c *cli) nodeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "node FILE",
		Short: "Join a site's mesh, keep copies of its pipelines and run those that this node owns",
		Args:  arguments,
		RunE:  func(cmd *cobra.Command, args []string) error { return c.node(cmd.Context(), args[0]) },
	}
	cmd.AddCommand(c.certsCommand(), c.recoverCommand())
	return cmd
}

func (c *cli) node(ctx context.Context, file string) error {
	hangups := catchHangups()
	cfg, err := config.Load(file, os.LookupEnv)
	if err != nil {
		return err
	}
	a := c.newApp(app.Options{StateDir: cfg.State, Measure: cfg.API.Listen != ""})
	defer a.Close()
	node, err := mesh.Open(ctx, cfg, a)
	if err != nil {
		return err
	}
	defer node.Close()

	var beside sync.WaitGroup
	defer beside.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The API outlasts ctx, to answer while the pipelines are handed over.
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	var monitor mesh.Monitor
	if o := cfg.API; o.Listen != "" {
		options := api.Options{
			Listen: o.Listen, TLSCert: o.TLSCert, TLSKey: o.TLSKey,
			AllowPlainHTTP: o.AllowPlainHTTP, Mesh: meshAPI{node},
		}
		server, err := api.Listen(a, options, pipeline.State{})
		if err != nil {
			return err
		}
		monitor = server
		beside.Go(func() {
			defer server.Close()
			server.Serve(life)
		})
		c.log.Info("listening on " + server.URL())
	}
	if manager := systemd.Find(os.Getenv, c.log); manager != nil {
		beside.Go(func() { manager.Serve(ctx, func() { node.Status() }) })
	}
	beside.Go(func() { onEach(ctx, hangups, func() { c.reloadNode(ctx, node) }) })
	return node.Run(ctx, monitor)
}

func (c *cli) reloadNode(ctx context.Context, node *mesh.Member) {
	if err := node.Reload(ctx); err == nil {
		c.log.Info("reloaded: the mesh has this node's pipelines")
	} else if ctx.Err() == nil {
		c.log.Error("not reloaded", "error", err)
	}
}
