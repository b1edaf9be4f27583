// Brume runs stateful WebAssembly actors between inputs and outputs, as a pipeline file says.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	_ "time/tzdata" // Gateways and scratch images often have no zone files.

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host"
	"github.com/brume-edge/brume/host/internal/base/cgroup"
	"github.com/brume-edge/brume/host/internal/base/console"
	"github.com/brume-edge/brume/host/internal/config/pack"
)

// The exit statuses.
const (
	exitFailed   = 1
	exitUsage    = 2
	exitSetAside = 3
)

// An exitError carries a status. With no cause, nothing more is printed.
type exitError struct {
	status int
	cause  error
}

func (e *exitError) Error() string { return fmt.Sprint(e.cause) }
func (e *exitError) Unwrap() error { return e.cause }

// usageError blames the command line, or a file that it names.
func usageError(format string, args ...any) error {
	return &exitError{exitUsage, fmt.Errorf(format, args...)}
}

// cli is what the commands share.
type cli struct {
	console *console.Console
	stdout  io.Writer
	level   slog.LevelVar
	log     *slog.Logger
	// jsonLogs says that a program reads the log, so the last error goes there too.
	jsonLogs bool
	// parsed says that the command line is right, so a later error is not about usage.
	parsed bool
}

func main() { os.Exit(execute(os.Args[1:])) }

func execute(args []string) int {
	c := &cli{console: console.New(os.Stderr), stdout: os.Stdout}
	if console.Width(os.Stdout) > 0 {
		c.stdout = c.console.Above(os.Stdout)
	}
	c.log = slog.New(console.NewHandler(c.console, &c.level))
	defer c.startProfile()()
	paceCollector()
	limitCollector(cgroup.MemoryLimit())

	// A closed pipe must fail the write, so that the pipeline can stop in order.
	signal.Ignore(syscall.SIGPIPE)
	// A second signal ends the process at once, which loses nothing that was acknowledged.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	root := c.root()
	if pack.Marked() {
		if err := c.bindToPacked(root); err != nil {
			fmt.Fprintln(c.console, err)
			return exitFailed
		}
	}
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	status := exitFailed
	var exit *exitError
	switch {
	case errors.As(err, &exit):
		status, err = exit.status, exit.cause
	case host.IsInvalid(err):
		status = exitUsage
	case !c.parsed:
		status, err = exitUsage, fmt.Errorf("%s\nSee `%s --help`", strings.TrimSpace(err.Error()), cmd.CommandPath())
	}
	if err != nil && c.jsonLogs {
		c.log.Error(err.Error(), "status", status)
	} else if err != nil {
		for line := range strings.Lines(err.Error()) {
			fmt.Fprintln(c.console, console.Lines(strings.TrimSuffix(line, "\n")))
		}
	}
	return status
}

func (c *cli) root() *cobra.Command {
	var level, format string
	root := &cobra.Command{
		Use:   "brume",
		Short: "Run stateful WebAssembly actors between MQTT, Kafka and files",
		Long: `Brume runs stateful WebAssembly actors between MQTT, Kafka and files.

Records go to standard output, and logs to standard error. The exit status is
0 when done, 1 after a failure while running, 2 for wrong usage or a wrong
pipeline, and 3 when records were lost, a result was cut short, or the inputs
have ended but some records were set aside.`,
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if err := c.level.UnmarshalText([]byte(level)); err != nil {
				return fmt.Errorf("--log-level is %q; choose from debug, info, warn, error", level)
			}
			if c.jsonLogs = format == "json"; c.jsonLogs {
				c.log = slog.New(slog.NewJSONHandler(c.console, &slog.HandlerOptions{Level: &c.level}))
			} else if format != "text" {
				return fmt.Errorf("--log-format is %q; choose from text, json", format)
			}
			if err := cmd.ValidateRequiredFlags(); err != nil {
				return err
			}
			c.parsed = true
			return nil
		},
	}
	root.PersistentFlags().StringVar(&level, "log-level", "info",
		"log from this `level` up: debug, info, warn or error")
	root.PersistentFlags().StringVar(&format, "log-format", "text", "write logs in this `format`: text or json")
	root.AddCommand(
		c.browseCommand(),
		c.buildCommand(),
		c.checkCommand(),
		c.ctlCommand(),
		c.graphCommand(),
		c.inspectCommand(),
		c.listCommand(),
		c.migrateCommand(),
		c.newCommand(),
		c.nodeCommand(),
		c.packCommand(),
		c.peekCommand(),
		c.planCommand(),
		c.pushCommand(),
		c.runCommand(),
		c.simulateCommand(),
		c.splitCommand(),
		c.stateCommand(),
		c.testCommand(),
		c.versionCommand(),
	)
	return root
}
