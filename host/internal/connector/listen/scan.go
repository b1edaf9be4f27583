package listen

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// scan hands the messages of one stream to the pipeline, until it ends.
func (in *socketInput) scan(m *meter) error {
	defer func() { in.room.Release(m.reset()) }()
	ignore := func(context.Context, error) error { return nil }
	scanner, err := in.scanner.Create(io.NopCloser(m), ignore, service.NewScannerSourceDetails())
	if err != nil {
		return err
	}
	defer scanner.Close(in.life)
	for {
		batch, ack, err := scanner.NextBatch(in.life)
		switch {
		case m.err != nil: // A scanner would pass the start of a message off as all of it.
			return m.err
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		_ = ack(in.life, nil) // It only leads to ignore.
		it := item{room: m.reset()}
		for _, msg := range batch {
			// Some senders, such as the socket output, give a line's end a datagram of its own.
			if cut := fromScanner(msg); len(cut.Payload) > 0 || in.network != "udp" {
				it.messages = append(it.messages, cut)
			}
		}
		if err := in.put(in.life, it); err != nil {
			return err
		}
	}
}

func fromScanner(msg *service.Message) record.Message {
	var values map[string]string
	_ = msg.MetaWalk(func(name, value string) error { // It fails only if this does.
		if values == nil {
			values = map[string]string{}
		}
		values[name] = value
		return nil
	})
	payload, err := msg.AsBytes()
	if payload == nil {
		payload = []byte{}
	}
	return record.Message{Payload: payload, Meta: localMeta(values), Err: err}
}

// A meter bounds the bytes that a scanner may read for one message, and takes room for a large one.
type meter struct {
	inbox    *inbox
	src      io.Reader
	deadline func(time.Time) error

	read, room int64
	// err is what has cut the stream short.
	err error
}

func (m *meter) Read(p []byte) (n int, err error) {
	switch {
	case m.err != nil:
		return 0, m.err
	case m.read > m.inbox.maxSize+smallSize: // What passes max_size by less becomes a dead letter.
		err = errors.New(m.inbox.tooLarge("a message").why)
	case m.read > smallSize && m.room == 0:
		if err = m.inbox.room.Acquire(m.inbox.life, m.inbox.maxSize); err == nil {
			m.room = m.inbox.maxSize
			err = m.deadline(time.Now().Add(readTimeout)) // Others may be waiting for the room.
		}
	}
	if err == nil {
		n, err = m.src.Read(p[:min(len(p), smallSize)])
		m.read += int64(n)
	}
	if !errors.Is(err, io.EOF) {
		m.err = err
	}
	return n, err
}

// reset starts on the next message, and returns the room that the last has taken.
func (m *meter) reset() (room int64) {
	if room, m.room, m.read = m.room, 0, 0; room > 0 {
		_ = m.deadline(time.Time{}) // It fails only if the next read does.
	}
	return room
}
