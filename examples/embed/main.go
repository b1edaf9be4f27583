// Embed is a program with Brume inside. It adds an actor and a Benthos processor, and runs a pipeline with both.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/brume-edge/brume/host"
	"github.com/brume-edge/brume/sdk/go/actor"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: embed PIPELINE")
		os.Exit(2)
	}
	if err := run(os.Args[1], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(file string, stdout io.Writer) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	h := host.New(host.Options{
		Actors: map[string]func() actor.Actor{"strokes": newStrokes},
		Stdout: stdout,
	})
	defer h.Close()
	p, err := h.Load(ctx, file)
	if err != nil {
		return err
	}
	return h.Run(ctx, p)
}
