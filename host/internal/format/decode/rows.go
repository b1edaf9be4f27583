package decode

import (
	"bytes"
	"context"
	"errors"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// rows is a Decoder's state for formats whose messages are not JSON.
type rows struct {
	// decode is the format's Decoder, if it has one.
	decode format.Decoder
	// yield is Decoder.addRow, bound once so that no message allocates a closure.
	yield func([]byte, record.Layout)

	// The message being decoded, how many rows it has given, and what makes it a dead letter.
	message *record.Message
	count   int
	err     error

	converted []byte
}

func (d *Decoder) decodeRows(ctx context.Context, msg *record.Message) error {
	r := &d.rows
	r.message, r.count, r.err = msg, 0, nil
	payload, err := d.unwrap(msg.Payload)
	if err != nil {
		return err
	}
	if err := r.decode(ctx, payload, r.yield); err != nil {
		return err
	}
	return r.err
}

// unwrap unpacks a gzipped payload, and drops the NULs after one that is text.
func (d *Decoder) unwrap(payload []byte) ([]byte, error) {
	if isGzip(payload) {
		// Binary data may begin like gzip by chance.
		if unpacked, err := d.unpack(payload); err == nil {
			payload = unpacked
		} else if d.isText() || !errors.Is(err, errBadGzip) {
			return nil, err
		}
	}
	if bytes.HasSuffix(payload, []byte{0}) && d.isText() {
		payload = json.TrimNULs(payload)
	}
	return payload, nil
}

func (d *Decoder) addRow(row []byte, layout record.Layout) {
	r := &d.rows
	r.count++
	switch {
	case r.err != nil:
	case r.count > maxRecords:
		r.err = errTooMany
	case layout != nil:
		records, rejects := len(d.batch.Records), len(d.batch.Rejects)
		if err := d.row(r.message, row, layout); err != nil {
			d.undo(records, rejects)
			d.rejectPart(r.message, row, layout, err)
		}
	case len(row) > 0:
		// Only a layout can make a message of one row, so a fault in JSON rejects the whole message.
		r.err = d.document(r.message, d.batch.Arena.Copy(row))
	}
}

func (d *Decoder) row(msg *record.Message, row []byte, layout record.Layout) error {
	if d.opts.Each == "" && !hasTopicFields(msg.Meta) {
		return d.add(msg, row, layout, validated)
	}
	doc, err := layout.AppendJSON(d.rows.converted[:0], row)
	if err != nil {
		return err
	}
	d.rows.converted = doc
	return d.reshape(msg, doc)
}
