// Package raw is the format of bytes that are passed on as they are.
package raw

import (
	"bytes"
	"context"
	"errors"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format"
)

// Format declares the format.
var Format = format.Spec{
	Name:        record.FormatRaw,
	Help:        "Bytes that are passed on as they are. In a file, each line is a record.",
	ContentType: "application/octet-stream",
	Opaque:      true,
	NewFramer:   func() format.Framer { return new(framer) },
	NewEncoder:  newEncoder,
}

type framer struct{ done bool }

func (*framer) Head(*format.Stream) (bool, error) { return true, nil }

func (f *framer) Cut(s *format.Stream) error {
	switch {
	case !s.Whole:
		for !s.Full() {
			line, ok := s.NextLine()
			if !ok {
				break
			}
			s.Emit(line)
		}
	case !s.EOF:
		s.DropIfOversized(len(s.Data))
	case !f.done:
		f.done = true
		s.Emit(format.Extent{Size: len(s.Data), Used: len(s.Data), Open: true})
	}
	return nil
}

func newEncoder(o format.Output) (e format.Encoder, err error) {
	if len(o.Fields) > 0 || o.IDField != "" {
		return e, errors.New(`format = "raw" has no fields; remove fields and id_field, or choose another format`)
	}
	e.File = func([]byte) (format.AppendFunc, error) { return appendLine, nil }
	return e, nil
}

func appendLine(_ context.Context, dst, doc []byte) ([]byte, error) {
	return append(append(dst, bytes.TrimSuffix(doc, []byte("\n"))...), '\n'), nil
}
