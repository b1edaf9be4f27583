package decode

import (
	"context"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// A table is a Decoder's state for CSV and Avro.
type table struct {
	// cut finds the rows in a message. It is nil for other formats.
	cut func(ctx context.Context, payload []byte, row func([]byte, record.Layout)) error
	// onRow is Decoder.tableRow, bound once so that no message allocates a closure.
	onRow func([]byte, record.Layout)

	// The message being cut, and its rows so far.
	message *record.Message
	rows    int

	converted []byte
}

// rows decodes a message that holds rows.
func (d *Decoder) rows(ctx context.Context, msg *record.Message) error {
	d.table.message, d.table.rows = msg, 0
	if err := d.table.cut(ctx, msg.Payload, d.table.onRow); err != nil {
		return err
	}
	if d.table.rows > maxRecords {
		return errTooMany
	}
	return nil
}

func (d *Decoder) tableRow(row []byte, layout record.Layout) {
	if d.table.rows++; d.table.rows > maxRecords {
		return
	}
	msg := d.table.message
	records, rejects := len(d.batch.Records), len(d.batch.Rejects)
	if err := d.row(msg, row, layout); err != nil {
		d.undo(records, rejects)
		d.rejectPart(msg, row, layout, err)
	}
}

func (d *Decoder) row(msg *record.Message, row []byte, layout record.Layout) error {
	if d.opts.Each == "" && !hasTopicFields(msg.Meta) {
		return d.add(msg, row, layout, validated)
	}
	doc, err := layout.AppendJSON(d.table.converted[:0], row)
	if err != nil {
		return err
	}
	d.table.converted = doc
	return d.reshape(msg, doc)
}
