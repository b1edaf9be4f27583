package framing

import (
	"errors"
	"fmt"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/avro"
)

// An avroCutter cuts a container file into its data. A block stays in Reader.data
// until all of it has been emitted, so a Mark's Offset is always a block's start.
// State counts the records of that block that were read, and Line those of the file.
type avroCutter struct {
	header *avro.Header
	// block is the one at the start of Reader.data, if it has records left.
	block avro.Block
}

func newAvroCutter(Options) cutter { return new(avroCutter) }

func (c *avroCutter) head(r *Reader) (ok bool, err error) {
	c.header, err = avro.ParseHeader(r.data, r.options.Format.MaxDepth)
	if errors.Is(err, avro.ErrShort) && (!r.eof || len(r.data) == 0) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	r.source.Unit = "record"
	r.consume(c.header.Size)
	return true, nil
}

func (c *avroCutter) cut(r *Reader) error {
	for !r.full() {
		if c.block.Left > 0 {
			datum, err := c.block.Next()
			c.emit(r, datum, err)
			continue
		}
		if len(r.data) == 0 {
			return nil
		}
		block, err := c.header.Block(r.data)
		switch {
		case errors.Is(err, avro.ErrShort):
			if r.eof {
				c.unfinished(r)
			}
			return nil
		case err != nil && block.Size == 0:
			return fmt.Errorf("at byte %d, after record %d: %w", r.offset, r.line, err)
		case err != nil:
			// The next block can still be found, so only this one is set aside.
			c.block = block
			c.emit(r, r.data[:block.Size], err)
		case block.Left == 0:
			r.consume(block.Size)
		default:
			if err := c.resume(r, block); err != nil {
				return err
			}
		}
	}
	return nil
}

// resume starts on a block, past the records that an earlier reading delivered.
func (c *avroCutter) resume(r *Reader, block avro.Block) error {
	for range r.state {
		if _, err := block.Next(); err != nil || block.Left == 0 {
			return fmt.Errorf("the block at byte %d has changed since it was last read", r.offset)
		}
	}
	c.block = block
	return nil
}

// unfinished sets aside a last block that is cut short. The Mark stays before it, in case the file grows.
func (c *avroCutter) unfinished(r *Reader) {
	taken := int64(len(r.data)) + 1
	if r.taken != taken {
		c.add(r, r.data, avro.ErrShort)
		r.batch.Mark = Mark{Offset: r.offset, Line: r.line, State: r.state, Taken: taken}
	}
	r.consume(len(r.data))
}

func (c *avroCutter) add(r *Reader, datum []byte, err error) {
	m := record.Message{
		Payload: datum, Layout: c.header.Schema, Meta: r.options.Meta,
		Origin: record.Origin{Source: r.source, At: r.line + 1},
	}
	if err != nil {
		m.Payload, m.Layout, m.Err = datum[:min(len(datum), r.maxSize)], nil, err
	}
	r.batch.Messages = append(r.batch.Messages, m)
}

func (c *avroCutter) emit(r *Reader, datum []byte, err error) {
	c.add(r, datum, err)
	r.line, r.taken = r.line+1, 0
	if r.state++; c.block.Left == 0 {
		r.consume(c.block.Size)
		r.state = 0
	}
	r.batch.Mark = Mark{Offset: r.offset, Line: r.line, State: r.state}
}
