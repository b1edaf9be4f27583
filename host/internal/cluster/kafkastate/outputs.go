package kafkastate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/brume-edge/brume/host/internal/cluster/kafkastate/changelog"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// output returns what a task delivers an output's records to: as a rule, an instance of its own.
func (h *Runner) output(i, task int, writer *changelog.Writer) (stream.Output, pipeline.Problems) {
	spec := *h.cfg.Spec.Outputs[i]
	can := h.cfg.capabilities(&spec)
	switch option := can.Option(connector.ClientID); {
	case spec.Component.Name == kafka.Name:
		one, problems := h.cfg.NewOutput(&spec)
		other, more := h.cfg.NewOutput(&spec)
		if problems != nil || more != nil {
			return nil, append(problems, more...)
		}
		return writer.Output(one, other), nil
	case can.Sharing == connector.InTurn:
		return &fileUser{sharedFile: h.files[i]}, nil
	case option != "":
		// A broker allows one connection for each id.
		if id, _ := spec.Component.Options[option].(string); id != "" {
			spec.Component.Options = maps.Clone(spec.Component.Options)
			spec.Component.Options[option] = fmt.Sprintf("%s-%d", id, task)
		}
	}
	return h.cfg.NewOutput(&spec)
}

// A sharedFile is a file or standard output, to which all of a host's tasks append in turn.
// No position is stored for it, since the next owner of a task may have another file.
type sharedFile struct {
	output stream.Output
	// turn is full while a task uses the output, and guards open.
	turn chan struct{}
	open bool
}

type fileUser struct {
	*sharedFile
	resume stream.Resume
}

func (u *fileUser) Open(ctx context.Context, resume stream.Resume) (stream.Progress, error) {
	u.resume, u.resume.Position, u.resume.Runs, u.resume.Durable = resume, nil, nil, false
	return u.Write(ctx, nil)
}

func (u *fileUser) Write(ctx context.Context, records []stream.Outgoing) (progress stream.Progress, err error) {
	select {
	case u.turn <- struct{}{}:
		defer func() { <-u.turn }()
	case <-ctx.Done():
		return progress, ctx.Err()
	}
	if !u.open {
		_, err = u.output.Open(ctx, u.resume)
	}
	if err == nil && len(records) > 0 {
		records = slices.Clone(records)
		for i := range records {
			records[i].Run = cmp.Or(records[i].Run, u.resume.StoreID) // The file was opened with another task's ID.
		}
		progress, err = u.output.Write(ctx, records)
	}
	u.open = err == nil || u.open && errors.As(err, new(*stream.Refusal))
	return stream.Progress{Through: progress.Through}, err
}

func (u *fileUser) Close(context.Context) error { return nil }
