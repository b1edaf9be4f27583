package cases

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/brume-edge/brume/host/internal/connector/benthos"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/decode"
	"github.com/brume-edge/brume/host/internal/format/formats"
	"github.com/brume-edge/brume/host/internal/format/framing"
	"github.com/brume-edge/brume/host/internal/runtime/engine"
)

// An input is what outlasts a restart outside the store: how far its source has got.
type input struct {
	// partitions are all those that the case uses, and sent counts the messages by source.
	partitions []string
	sent       map[string]int64
	ended      bool
	history    decode.History

	simulator stream.Input
	// unread is the rest of the simulator's last delivery.
	unread []record.Message
}

func (w *world) feed(ctx context.Context, f *feed) error {
	spec, format := w.spec.Inputs[f.input], f.format
	if formats.Of(format).Binary && f.messages == nil {
		format = jsonFormat(format) // An Avro file's messages bring their schema.
	}
	options := spec.Decoding()
	options.Format, options.Fields, options.Log = format, w.engine.Fields(f.input), w.app.Log
	options.History = &w.inputs[f.input].history
	decoder, err := decode.New(options)
	if err != nil {
		return err
	}
	var batch record.Batch
	step := func(messages []record.Message) error {
		if err := decoder.Decode(ctx, messages, w.now, &batch); err != nil {
			return err
		}
		if err := w.engine.Step(f.input, &batch, w.now); err != nil {
			return err
		}
		return errors.Join(ctx.Err(), w.commit())
	}
	if f.count > 0 {
		return w.simulate(ctx, f, step)
	}
	if spec.AnyOrder {
		options.History, options.TimeOnly = nil, true
		first, err := decode.New(options)
		if err != nil {
			return err
		}
		var ahead engine.Lookahead
		err = f.read(func(messages []record.Message) error {
			for i := range messages {
				messages[i].Meta, messages[i].Time = f.meta, f.timestamp
			}
			err := first.Decode(ctx, messages, w.now, &batch)
			ahead.Add(&batch, engine.Horizon(spec, w.now))
			return err
		})
		if err != nil {
			return err
		}
		w.engine.LookAhead(f.input, &ahead)
	}
	err = f.read(func(messages []record.Message) error {
		for i := range messages {
			w.inputs[f.input].stamp(&messages[i], f)
		}
		return step(messages)
	})
	for err == nil && w.engine.Holds(f.input) {
		err = w.engine.Release(f.input, w.now)
	}
	return err
}

// stamp gives a message an origin that doesn't depend on where in the file the case is.
func (in *input) stamp(m *record.Message, f *feed) {
	if in.sent == nil {
		in.sent = map[string]int64{}
	}
	before := in.sent[f.source.Name]
	in.sent[f.source.Name]++
	m.Meta, m.Time = f.meta, f.timestamp
	switch {
	case f.offset != "":
		m.Origin, m.Meta = record.Origin{Source: f.source, At: before}, slices.Clone(f.meta)
		i := slices.IndexFunc(m.Meta, func(h record.Header) bool { return h.Name == f.offset })
		m.Meta[i].Value = strconv.AppendInt(nil, before, 10)
	case f.file == "":
		m.Origin = record.Origin{Source: f.source, At: before + 1}
	}
}

// read passes on the feed's messages in batches. Text is cut as a file is.
func (f *feed) read(deliver func([]record.Message) error) error {
	for payloads := range slices.Chunk(f.messages, stream.MaxMessages) {
		messages := make([]record.Message, len(payloads))
		for i, payload := range payloads {
			messages[i].Payload = payload
		}
		if err := deliver(messages); err != nil {
			return err
		}
	}
	var content io.Reader = strings.NewReader(f.text)
	if f.file != "" {
		file, err := os.Open(f.file)
		if err != nil {
			return err
		}
		defer file.Close()
		if content = file; strings.EqualFold(filepath.Ext(f.file), ".gz") {
			if content, err = gzip.NewReader(file); err != nil {
				return fmt.Errorf("%s: %w", f.file, err)
			}
		}
	} else if f.text == "" {
		return nil
	}
	frames, err := framing.NewReader(content, framing.Options{
		Format: f.format, ByName: f.byName, Name: filepath.Base(f.file),
	})
	for err == nil {
		var batch *framing.Batch
		if batch, err = frames.Read(); err == io.EOF { //nolint:errorlint // A wrapped EOF is a file cut short.
			return nil
		} else if err == nil {
			err = deliver(batch.Messages)
			batch.Release()
		}
	}
	return err
}

func (w *world) simulate(ctx context.Context, f *feed, deliver func([]record.Message) error) error {
	in := &w.inputs[f.input]
	if in.simulator == nil {
		spec := *w.spec.Inputs[f.input]
		spec.Component.Options = maps.Clone(spec.Component.Options)
		w.standIn(&spec).Generate(spec.Component.Options, w.now)
		made, problems := benthos.New(w.spec, benthos.Options{Connectors: w.connectors}).Input(&spec)
		if problems != nil {
			return problems
		}
		if err := made.Start(stream.Resume{}); err != nil {
			return err
		}
		in.simulator = made
	}
	for left := f.count; left > 0; {
		if len(in.unread) == 0 {
			delivery, err := in.simulator.Read(ctx)
			if errors.Is(err, io.EOF) {
				return fmt.Errorf(
					"the simulator ended %d readings short; lower count here, or raise it in the pipeline", left)
			} else if err != nil {
				return err
			}
			in.unread = delivery.Messages
		}
		n := min(left, int64(len(in.unread)))
		if err := deliver(in.unread[:n]); err != nil {
			return err
		}
		in.unread, left = in.unread[n:], left-n
	}
	return nil
}
