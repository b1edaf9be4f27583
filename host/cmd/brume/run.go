package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host"
	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/base/console"
	"github.com/brume-edge/brume/host/internal/base/systemd"
)

func (c *cli) runCommand() *cobra.Command {
	var opts host.Options
	var watch bool
	var source host.Source
	cmd := &cobra.Command{
		Use:   "run PIPELINE...",
		Short: "Run pipelines until their inputs end, or until a signal",
		Args: func(cmd *cobra.Command, files []string) error {
			if opts.Accept && len(files) == 0 {
				return nil
			}
			return arguments(cmd, files)
		},
		RunE: func(cmd *cobra.Command, files []string) error {
			if err := findSource(cmd, files, &source); err != nil {
				return err
			}
			return c.run(cmd.Context(), opts, watch, files, source)
		},
	}
	loadFlags(cmd, &opts.Build, &opts.PluginDirs)
	followFlags(cmd, &source)
	cmd.Flags().StringVar(&opts.StateDir, "state", "", "keep state in this `folder`")
	cmd.Flags().BoolVar(&opts.Final, "final", false, "close every window when the inputs end, though state is on disk")
	cmd.Flags().BoolVar(&watch, "watch", false, "reload a pipeline when its file or modules change, as SIGHUP does")
	cmd.Flags().StringVar(&opts.Listen, "listen", "",
		"serve the API, metrics and dashboard at this `address`, such as 127.0.0.1:8080")
	cmd.Flags().StringVar(&opts.TLSCert, "tls-cert", "", "serve with the certificate in this PEM `file`")
	cmd.Flags().StringVar(&opts.TLSKey, "tls-key", "", "serve with the private key in this PEM `file`")
	cmd.Flags().BoolVar(&opts.AllowPlainHTTP, "allow-plain-http", false, "listen off loopback without TLS")
	cmd.Flags().BoolVar(&opts.Accept, "accept", false,
		"take pipelines that brume migrate moves here; PIPELINE may then be left out")
	cmd.Flags().StringArrayVar(&opts.AllowDirs, "allow-dir", nil,
		"let those use the files in this `folder`; relative paths start at the first")
	cmd.Flags().StringSliceVar(&opts.AllowVars, "allow-var", nil, "let those read the variables with these `names`")
	cmd.Flags().StringArrayVar(&opts.AllowCommands, "allow-command", nil,
		"let those run this `program`, with any arguments")
	return cmd
}

func (c *cli) run(ctx context.Context, opts host.Options, watch bool, files []string, source host.Source) error {
	if opts.Listen == "" && (opts.TLSCert != "" || opts.TLSKey != "" || opts.AllowPlainHTTP) {
		return usageError("--tls-cert, --tls-key and --allow-plain-http need --listen")
	}
	if opts.Accept && opts.Listen == "" {
		return usageError("--accept needs --listen")
	}
	if !opts.Accept && len(opts.AllowDirs)+len(opts.AllowVars)+len(opts.AllowCommands) > 0 {
		return usageError("--allow-dir, --allow-var and --allow-command need --accept")
	}
	for _, dir := range opts.AllowDirs {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return usageError("--allow-dir %s is not a folder; make it first", dir)
		}
	}
	ready := make(chan struct{})
	opts.Ready = func() { close(ready) }
	h := c.newHost(opts)
	defer h.Close()
	if source.Address != "" {
		return c.follow(ctx, h, source, ready)
	}
	pipelines, err := loadAll(ctx, h, files)
	if err != nil {
		return err
	}
	for _, file := range files {
		c.warnOfOldModules(file)
	}

	if err = c.runBeside(ctx, h, pipelines, watch, ready); !chans.Closed(ready) {
		return err
	}
	return c.conclude(ctx, pipelines, err)
}

// conclude sums up pipelines that have ended with err, and returns the run's error.
func (c *cli) conclude(ctx context.Context, pipelines []*host.Pipeline, err error) error {
	for _, p := range pipelines {
		stats := p.Stats()
		if p.Moved() { // What it had not finished went with it.
			stats.Waiting, stats.Backlog = nil, 0
		}
		if stats.Elapsed > 0 {
			c.summarize(p.Name(), stats)
		}
	}
	// What is set aside is safe, so a run that was told to stop has ended well. What is lost is not.
	if err == nil && slices.ContainsFunc(pipelines, func(p *host.Pipeline) bool {
		s := p.Stats()
		return s.Lost+s.Cut > 0 || s.SetAside > 0 && ctx.Err() == nil && !p.Moved()
	}) {
		return &exitError{status: exitSetAside}
	}
	return err
}

// runBeside runs the pipelines, and beside them reloads, systemd's notifications and the progress line.
func (c *cli) runBeside(
	ctx context.Context, h *host.Host, pipelines []*host.Pipeline, watch bool, ready <-chan struct{},
) error {
	var beside sync.WaitGroup
	defer beside.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	reload := func(p *host.Pipeline) {
		if err := p.Reload(ctx); err != nil && ctx.Err() == nil {
			c.log.Error("not reloaded", "pipeline", p.Name(), "error", err)
		}
	}
	hangups := catchHangups()
	beside.Go(func() {
		onEach(ctx, hangups, func() {
			for _, p := range pipelines {
				reload(p)
			}
		})
	})
	for _, p := range pipelines {
		if watch {
			beside.Go(func() { p.Watch(ctx, func() { reload(p) }) })
		}
	}
	if manager := systemd.Find(os.Getenv, c.log); manager != nil {
		beside.Go(func() { notify(ctx, manager, ready, func() []*host.Pipeline { return pipelines }) })
	}
	defer c.showStatus(func() string { return progress(pipelines) })()
	err := h.Run(ctx, pipelines...)
	if err != nil && ctx.Err() != nil {
		c.log.Error(err.Error())
		return nil // A run that a signal has stopped does not count as failed.
	}
	return err
}

// notify keeps systemd informed, from when ready is closed until ctx ends.
func notify(ctx context.Context, manager *systemd.Manager, ready <-chan struct{}, pipelines func() []*host.Pipeline) {
	select {
	case <-ctx.Done():
	case <-ready:
		manager.Serve(ctx, func() {
			for _, p := range pipelines() {
				p.Stats() // It waits for the engine to answer.
			}
		})
	}
}

// progress describes the pipelines whose inputs have a known size.
func progress(pipelines []*host.Pipeline) string {
	var parts []string
	for _, p := range pipelines {
		if s := p.Stats(); s.Elapsed > 0 && s.Progress >= 0 {
			parts = append(parts, fmt.Sprintf("%s %s  %s in, %s out, %s/s",
				p.Name(), console.Bar(s.Progress), console.Count(s.In), console.Count(s.Out), rate(s)))
		}
	}
	return strings.Join(parts, " | ")
}

func records(n int64) string {
	if n == 1 {
		return "1 record"
	}
	return console.Count(n) + " records"
}

func rate(s host.Stats) string {
	return console.Count(int64(float64(s.In) / max(s.Elapsed.Seconds(), 1e-6)))
}

func (c *cli) summarize(name string, s host.Stats) {
	log := c.log.With("pipeline", name)
	for _, note := range s.Notes {
		if note.Count == 1 && note.Name == "errors" {
			note.Name = "error"
		}
		log.Info(console.Count(note.Count)+" "+note.Name, "node", note.Node)
	}
	if waiting := strings.Join(s.Waiting, ", "); waiting != "" && s.InMemory {
		log.Info("open windows and timers in " + waiting + " end with this run, since state is in memory; " +
			"give --state to keep them")
	} else if waiting != "" {
		log.Info("windows and timers stay open for the next run in " + waiting +
			"; --final closes them when the inputs end")
	}
	if s.Backlog > 0 {
		log.Warn(records(s.Backlog) + " not delivered yet, which the next run sends if state is on disk")
	}
	if s.Lost > 0 {
		log.Warn(records(s.Lost) + " lost")
	}
	if s.Cut > 0 {
		log.Warn("results cut short or missed at an actor's limit: " + console.Count(s.Cut))
	}
	log.Info(fmt.Sprintf("%s in, %s out, %s set aside, in %s (%s a second)",
		records(s.In), console.Count(s.Out), console.Count(s.SetAside), s.Elapsed.Round(time.Millisecond), rate(s)))
}
