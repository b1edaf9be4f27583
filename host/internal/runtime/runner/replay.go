package runner

import (
	"context"
	"slices"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format"
	"github.com/brume-edge/brume/host/internal/format/decode"
	"github.com/brume-edge/brume/host/internal/format/formats"
	"github.com/brume-edge/brume/host/internal/state/outbox"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// Letters are the dead letters whose numbers are above After, up to Through.
type Letters struct {
	After, Through uint64
	// NodeFor names the node that is to get a letter.
	NodeFor func(*store.DeadLetter) string
}

// A replay feeds dead letters to their nodes again. Each leaves the store in the commit
// that holds what came of it, which is a new dead letter if it fails again.
type replay struct {
	after, until uint64
	// pick chooses a letter, and may address it to another node.
	pick     func(number uint64, letter *store.DeadLetter) bool
	decoders map[decoderKey]*decode.Decoder
	batch    record.Batch
}

func (some *Letters) replay() *replay {
	pick := func(_ uint64, letter *store.DeadLetter) bool {
		letter.Node = some.NodeFor(letter)
		return true
	}
	return &replay{after: some.After, until: some.Through, pick: pick, decoders: map[decoderKey]*decode.Decoder{}}
}

type decoderKey struct {
	input  int
	format string
}

// replayMore replays the next letter, and ends the replay after the last.
func (l *loop) replayMore(ctx context.Context) error {
	var next *store.DeadLetter
	err := outbox.EachLetter(l.cfg.Store, l.replay.after, func(number uint64, _ int64, letter *store.DeadLetter) bool {
		if l.replay.after = number; number <= l.replay.until && !letter.Partial && l.replay.pick(number, letter) {
			// The letter points into the store, so it is copied by way of its stored form.
			_, next, _ = store.ParseDeadLetter(store.DeadLetterKey(number), letter.Append(nil))
		}
		return next == nil && number <= l.replay.until
	})
	if next == nil || err != nil {
		l.replay = nil
		return err
	}
	fed, err := l.feed(ctx, l.replay, next)
	if fed {
		l.pending.removeLetter(l.replay.after)
	}
	return err
}

// feed gives a letter to its node. It is false if the letter is partial, or its node has left the pipeline.
func (l *loop) feed(ctx context.Context, with *replay, letter *store.DeadLetter) (fed bool, err error) {
	p, node := l.cfg.Pipeline, letter.Node
	if letter.Partial {
		return false, nil
	} else if i := slices.IndexFunc(p.Inputs, func(in *pipeline.Input) bool { return in.Name == node }); i >= 0 {
		if err := l.decodeLetter(ctx, with, i, letter); err != nil {
			return false, CannotReplay{err}
		}
		err = l.engine.StepLetter(i, &with.batch, l.clock.now())
	} else if i := slices.IndexFunc(p.Actors, func(a *pipeline.Actor) bool { return a.Name == node }); i >= 0 {
		err = l.engine.Replay(i, letter, l.clock.now())
	} else if i := slices.IndexFunc(p.Outputs, func(o *pipeline.Output) bool { return o.Name == node }); i >= 0 {
		l.pending.Send(i, &record.Record{
			Payload: letter.Payload, Key: letter.Key, Meta: letter.Meta, Time: letter.Time,
		})
	} else {
		return false, nil
	}
	l.replayed++
	return true, l.stepped(l.stopwatch(), err)
}

// decodeLetter leaves an input's letter in with.batch.
func (l *loop) decodeLetter(ctx context.Context, with *replay, input int, letter *store.DeadLetter) (err error) {
	msg := record.Message{
		Payload: letter.Payload, Meta: letter.Meta, Origin: record.Origin{Source: &record.Source{Name: letter.Origin}},
	}
	if letter.Time != record.NoTime {
		msg.Time = letter.Time
	}
	as := l.cfg.Pipeline.Inputs[input].Format
	if letter.Replay != nil {
		// It was a row of a file, whose name may have been all that gave the format.
		msg.Payload, as = letter.Replay, formats.ForReplay(letter.Replay, as)
	}
	// A letter from a file has been converted already.
	msg.Origin.Source.Decoded = format.IsUTF8(msg.Payload)
	key := decoderKey{input, as.Name}
	if with.decoders[key] == nil {
		history := new(decode.History)
		if err := l.restoreHistory(letter.Node, history); err != nil {
			return err
		}
		if with.decoders[key], err = l.newDecoder(input, as, l.engine.Fields(input), history); err != nil {
			return err
		}
	}
	return with.decoders[key].Decode(ctx, []record.Message{msg}, l.clock.now(), &with.batch)
}
