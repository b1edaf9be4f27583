package runner

import (
	"context"
	"log/slog"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/decode"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
)

// lookAhead makes a first pass over the rows that a file input has yet to deliver, to learn how they are out of order.
// It returns nil if the input cannot be read twice.
func (in *reader) lookAhead(ctx context.Context) *engine.Lookahead {
	ahead := new(engine.Lookahead)
	if !in.awaited {
		return ahead
	}
	rereader, ok := in.input.(stream.Rereader)
	if !ok {
		return nil
	}
	// Whatever is wrong with the files, the second pass meets it at the same row, and reports it.
	quiet := slog.New(slog.DiscardHandler)
	first := rereader.Reread(quiet)
	defer first.Close(ctx)
	options := in.runner.decoding(in.index)
	options.Log, options.TimeOnly = quiet, true
	decoder, err := decode.New(options)
	if err != nil || first.Start(in.resume) != nil {
		return nil
	}
	var batch record.Batch
	for ctx.Err() == nil {
		now := in.runner.clock.now()
		delivery, err := first.Read(ctx)
		if err != nil || decoder.Decode(ctx, delivery.Messages, now, &batch) != nil {
			break
		}
		if ahead.Add(&batch, engine.Horizon(in.spec, now)); delivery.Release != nil {
			delivery.Release()
		}
	}
	return ahead
}
