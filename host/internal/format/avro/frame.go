package avro

import (
	"errors"
	"fmt"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format"
)

// A framer cuts a container file into records. A block stays in Stream.Data
// until all of it has been emitted, so a Mark's Offset is always a block's start.
// State counts the records of that block that were read, and Line those of the file.
type framer struct {
	header *Header
	// block is the one at the start of Stream.Data, if it has records left.
	block Block
}

func (f *framer) Head(s *format.Stream) (ok bool, err error) {
	f.header, err = ParseHeader(s.Data, s.Format.MaxDepth)
	if errors.Is(err, ErrShort) && (!s.EOF || len(s.Data) == 0) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	s.Source.Unit = "record"
	s.Consume(f.header.Size)
	return true, nil
}

func (f *framer) Cut(s *format.Stream) error {
	for !s.Full() {
		if f.block.Left > 0 {
			datum, err := f.block.Next()
			f.emit(s, datum, err)
			continue
		}
		if len(s.Data) == 0 {
			return nil
		}
		block, err := f.header.Block(s.Data)
		switch {
		case errors.Is(err, ErrShort):
			if s.EOF {
				f.unfinished(s)
			}
			return nil
		case err != nil && block.Size == 0:
			return fmt.Errorf("at byte %d, after record %d: %w", s.Offset, s.Line, err)
		case err != nil:
			// The next block can still be found, so only this one becomes a dead letter.
			f.block = block
			f.emit(s, s.Data[:block.Size], err)
		case block.Left == 0:
			s.Consume(block.Size)
		default:
			if err := f.resume(s, block); err != nil {
				return err
			}
		}
	}
	return nil
}

// resume starts on a block, past the records that an earlier reading delivered.
func (f *framer) resume(s *format.Stream, block Block) error {
	for range s.State {
		if _, err := block.Next(); err != nil || block.Left == 0 {
			return fmt.Errorf("the block at byte %d has changed since it was last read", s.Offset)
		}
	}
	f.block = block
	return nil
}

// unfinished rejects a last block that is cut short. The Mark stays before it, in case the file grows.
func (f *framer) unfinished(s *format.Stream) {
	taken := int64(len(s.Data)) + 1
	if s.Taken != taken {
		f.add(s, s.Data, ErrShort)
		s.After = format.Mark{Offset: s.Offset, Line: s.Line, State: s.State, Taken: taken}
	}
	s.Consume(len(s.Data))
}

func (f *framer) add(s *format.Stream, datum []byte, err error) {
	m := record.Message{
		Payload: datum, Layout: f.header.Schema, Meta: s.Meta,
		Origin: record.Origin{Source: s.Source, At: s.Line + 1},
	}
	if err != nil {
		m.Payload, m.Layout, m.Err = datum[:min(len(datum), s.Format.MaxSize)], nil, err
	}
	s.Messages = append(s.Messages, m)
}

func (f *framer) emit(s *format.Stream, datum []byte, err error) {
	f.add(s, datum, err)
	s.Line, s.Taken = s.Line+1, 0
	if s.State++; f.block.Left == 0 {
		s.Consume(f.block.Size)
		s.State = 0
	}
	s.After = format.Mark{Offset: s.Offset, Line: s.Line, State: s.State}
}
