package csv

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format"
)

// maxLayouts bounds the headers that a messageReader remembers, and maxRemembered the size of each.
const (
	maxLayouts    = 64
	maxRemembered = 64 << 10
)

// A messageReader cuts a broker's messages into rows. It serves one goroutine.
type messageReader struct {
	options options
	layouts map[string]*Dialect
	key     []byte
}

// newDecoder returns a decoder of messages that each hold whole rows, below their
// own header unless the option columns is set. It also reads what Dialect.Message returns.
func newDecoder(in format.Input) (format.Decoder, error) {
	return newMessageReader(optionsOf(in.Format)).rows, nil
}

func newMessageReader(o options) *messageReader {
	return &messageReader{options: o, layouts: map[string]*Dialect{}}
}

// rows calls yield for each reading in payload, which is UTF-8.
// Messages with the same header share a Layout, whose Extractor checks the rows.
func (m *messageReader) rows(_ context.Context, payload []byte, yield func(row []byte, layout record.Layout)) error {
	head, err := detect(payload, m.options, false)
	if errors.Is(err, ErrNoRows) {
		// A lone row of text is more likely a reading than a header with nothing under it.
		if row := bytes.TrimSpace(payload); len(row) > 0 && len(m.options.columns) == 0 {
			return fmt.Errorf("the message has no row below its header %.60q; "+
				"if that is data, name its cells with columns = [...]", row)
		}
		return nil
	} else if err != nil {
		return err
	}
	body := head.body
	body.layout = m.layout(head.shape)
	for rest := payload[head.size:]; len(rest) > 0; {
		row, _, _ := body.layout.Cut(rest, false)
		rest = skipBreak(rest[len(row):])
		switch row = body.trim(row); body.classify(row) {
		case readingRow:
			yield(row, body.layout)
		case headerRow:
			body.layout = m.layout(body.adopt(row))
		case strayRow, unsureRow:
			return body.unsure(row)
		case skippedRow:
		}
	}
	return nil
}

func (m *messageReader) layout(s shape) *Dialect {
	m.key = s.appendStatement(m.key[:0])
	layout := m.layouts[string(m.key)]
	if layout == nil {
		if len(m.layouts) == maxLayouts {
			clear(m.layouts)
		}
		if layout = newLayout(s); len(m.key) <= maxRemembered {
			m.layouts[string(m.key)] = layout
		}
	}
	return layout
}
