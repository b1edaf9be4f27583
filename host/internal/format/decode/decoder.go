// Package decode turns an input's messages into records, and reads fields from records.
package decode

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format"
	"github.com/brume-edge/brume/host/internal/format/formats"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// Options are an input's options that concern decoding.
type Options struct {
	Format record.Format
	// Each names an array whose elements become the records.
	Each string
	// Key names the fields that make the key. With none, every key is empty.
	Key []string
	// Time names the field with the event time. See record.NewTimeParser for the other two.
	Time, TimeFormat string
	TimeZone         *time.Location
	// MoreTime names further fields, whose text follows that of Time after a space.
	MoreTime []string
	// History, if set, goes on from an earlier Decoder of the input.
	History *History
	// Fields are extracted into each batch's Values.
	Fields []string
	// TimeOnly says that only the records' times are needed. A message that would be a reject may then be a record,
	// and a time may be too early by the batch's Slack.
	TimeOnly bool
	// CacheDir keeps a registry's schemas between runs. If it is empty, they are kept in memory.
	CacheDir string
	Log      *slog.Logger
}

// A Decoder decodes the messages of one input. It serves one goroutine.
type Decoder struct {
	opts   Options
	opaque bool
	// hasEmpty says that a message of no bytes is decoded too.
	hasEmpty bool
	// text says that messages are text in charset.
	text    bool
	charset format.Charset
	times   *record.TimeParser
	// reader reads fields, which are opts.Fields and then any others that the key and time need.
	reader     *Reader
	fields     []string
	keyAt      []int
	timeAt     int
	moreTimeAt []int

	history *History
	changes clockChanges
	joined  record.Value
	// local lists the batch's times that are near a change of the clocks.
	local []localTime
	// stop is why the input cannot go on.
	stop error

	// The batch being filled, and its time of arrival.
	batch *record.Batch
	now   int64

	key       []byte
	keyValues []record.Value
	shaper    shaper
	rows      rows
	skimmer   *skimmer
}

// New checks the options and returns a Decoder. It uses no network.
func New(opts Options) (*Decoder, error) {
	opts.Format.MaxSize = cmp.Or(opts.Format.MaxSize, record.DefaultMaxSize)
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	d := &Decoder{opts: opts, fields: slices.Clone(opts.Fields), keyValues: make([]record.Value, len(opts.Key))}
	var err error
	if d.times, err = record.NewTimeParser(opts.TimeFormat, opts.TimeZone); err != nil {
		return nil, err
	}
	for _, name := range opts.Key {
		d.keyAt = append(d.keyAt, d.place(name))
	}
	if opts.Time != "" {
		d.timeAt = d.place(opts.Time)
	}
	for _, name := range opts.MoreTime {
		d.moreTimeAt = append(d.moreTimeAt, d.place(name))
	}
	d.history, d.changes.zone = cmp.Or(opts.History, new(History)), cmp.Or(opts.TimeZone, time.UTC)
	d.reader = NewReader(d.fields, opts.Format.MaxDepth)
	d.shaper.each = json.NewExtractor([]string{opts.Each}, opts.Format.MaxDepth)
	if len(opts.MoreTime) == 0 {
		d.skimmer = newSkimmer(opts)
	}
	d.rows.yield = d.addRow

	spec, err := formats.Lookup(opts.Format.Name)
	if err != nil {
		return nil, err
	}
	d.text, d.hasEmpty, d.charset = spec.Text, spec.HasEmpty, format.CharsetOf(opts.Format)
	if d.opaque = spec.Opaque; d.opaque && opts.Each != "" {
		return nil, fmt.Errorf("each cannot look inside format %q; remove one of them", spec.Name)
	}
	if spec.NewDecoder != nil {
		d.rows.decode, err = spec.NewDecoder(format.Input{Format: opts.Format, CacheDir: opts.CacheDir, Log: opts.Log})
		if err != nil {
			return nil, err
		}
	}
	return d, nil
}

// place returns where a field is in the reader's rows, and adds it if need be.
func (d *Decoder) place(field string) int {
	if i := slices.Index(d.fields, field); i >= 0 {
		return i
	}
	d.fields = append(d.fields, field)
	return len(d.fields) - 1
}

// Decode resets the batch and fills it with the records in msgs, and with rejects
// for what cannot be decoded. The batch points into the messages' bytes and its own
// memory, so it stays valid while other batches are decoded.
//
// Decode waits while a schema registry that it needs is down. It fails if ctx ends meanwhile,
// and with a stream.Fatal error at a time that needs time_format to be read rightly.
func (d *Decoder) Decode(ctx context.Context, msgs []record.Message, now int64, into *record.Batch) error {
	into.Reset()
	into.Width = len(d.opts.Fields)
	d.batch, d.now, d.local, d.stop = into, now, d.local[:0], nil
	for i := range msgs {
		records, rejects := len(into.Records), len(into.Rejects)
		err := d.message(ctx, &msgs[i])
		if err == nil {
			continue
		}
		if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
			return ctx.Err()
		}
		d.undo(records, rejects)
		d.reject(&msgs[i], err)
	}
	if d.opts.TimeOnly && d.changes.zone != time.UTC {
		d.noteSlack()
	}
	d.placeLocalTimes()
	return d.stop
}

func (d *Decoder) reject(msg *record.Message, cause error) {
	d.batch.Rejects = append(d.batch.Rejects, record.Reject{Message: *msg, Cause: cause, Before: len(d.batch.Records)})
}

// rejectPart rejects one of a message's several records, as a message of its own.
func (d *Decoder) rejectPart(msg *record.Message, payload []byte, layout record.Layout, cause error) {
	part := *msg
	part.Payload, part.Layout = payload, layout
	d.reject(&part, cause)
}

func (d *Decoder) message(ctx context.Context, msg *record.Message) error {
	switch {
	case msg.Err != nil:
		return msg.Err
	case len(msg.Payload) > d.opts.Format.MaxSize:
		return fmt.Errorf("the message has %d bytes, more than the limit of %d; raise max_size if that is right",
			len(msg.Payload), d.opts.Format.MaxSize)
	case msg.Layout != nil:
		return d.row(msg, msg.Payload, msg.Layout)
	}
	if source := msg.Origin.Source; d.text && (source == nil || !source.Decoded) {
		var err error
		if msg, err = d.toUTF8(msg); err != nil {
			return err
		}
	}
	switch {
	case msg.Payload == nil || len(msg.Payload) == 0 && !d.hasEmpty || d.opaque:
		return d.add(msg, msg.Payload, nil, opaque)
	case d.rows.decode == nil:
		return d.document(msg, msg.Payload)
	}
	return d.decodeRows(ctx, msg)
}

// toUTF8 returns msg, or a copy if its payload had to be converted. Compressed bytes are not yet text.
func (d *Decoder) toUTF8(msg *record.Message) (*record.Message, error) {
	if len(msg.Payload) == 0 || bytes.HasPrefix(msg.Payload, []byte("\x1f\x8b")) {
		return msg, nil
	}
	text, err := d.charset.Decode(msg.Payload)
	if err != nil || len(text) == len(msg.Payload) && &text[0] == &msg.Payload[0] {
		return msg, err
	}
	converted := *msg
	converted.Payload = text
	return &converted, nil
}

// undo cuts the batch back. A message that is rejected whole must not also leave records.
func (d *Decoder) undo(records, rejects int) {
	b := d.batch
	b.Records, b.Values, b.Rejects = b.Records[:records], b.Values[:records*b.Width], b.Rejects[:rejects]
	for len(d.local) > 0 && d.local[len(d.local)-1].record >= records {
		d.local = d.local[:len(d.local)-1]
	}
}

// A treatment says whether a payload must be valid.
type treatment bool

const (
	validated treatment = true
	opaque    treatment = false
)

// add appends one record to the batch, unless it fails.
func (d *Decoder) add(msg *record.Message, payload []byte, layout record.Layout, how treatment) error {
	b := d.batch
	records, values := len(b.Records), len(b.Values)
	b.Records = slices.Grow(b.Records, 1)[:records+1]
	rec := &b.Records[records]
	rec.Payload, rec.Layout, rec.Key, rec.Meta, rec.Origin = payload, layout, nil, msg.Meta, msg.Origin
	rec.Time, rec.Arrival, rec.Seq, rec.Watermark = cmp.Or(msg.Time, d.now), d.now, 0, 0
	// The fields that only the key and time need spill into the next record's row.
	b.Values = slices.Grow(b.Values, len(d.fields))
	row := b.Values[values : values+len(d.fields)]

	var err error
	if how == validated {
		err = d.reader.read(rec, row, true)
	} else {
		d.readOpaque(rec, row)
	}
	if err == nil {
		err = d.setKeyAndTime(rec, row)
	}
	if err == nil {
		b.Values = b.Values[:values+b.Width]
		return nil
	}
	if missing, ok := errors.AsType[*MissingError](err); ok {
		err = missing.explain(rec)
	}
	b.Records = b.Records[:records]
	return err
}

// readOpaque reads what fields it can from a record whose payload must stay as it is.
func (d *Decoder) readOpaque(rec *record.Record, row []record.Value) {
	// A payload that is not JSON just has no fields.
	_ = d.reader.Read(rec, row)
	for _, header := range rec.Meta {
		if !header.Field {
			continue
		}
		for i, field := range d.fields {
			if field == header.Name {
				row[i] = record.TextValue(header.Value)
			}
		}
	}
}

func (d *Decoder) setKeyAndTime(rec *record.Record, row []record.Value) (err error) {
	if len(d.keyAt) == 1 && row[d.keyAt[0]].Kind == record.Text && len(row[d.keyAt[0]].Bytes) <= record.MaxKey {
		// The engine runs on another core, and reads keys that lie together faster than those within payloads.
		rec.Key = d.batch.Arena.Copy(row[d.keyAt[0]].Bytes)
	} else if len(d.keyAt) > 0 {
		for i, at := range d.keyAt {
			d.keyValues[i] = row[at]
		}
		if d.key, err = AppendKey(d.key[:0], d.opts.Key, d.keyValues); err != nil {
			return err
		}
		rec.Key = d.batch.Arena.Copy(d.key)
	}
	if d.opts.Time == "" {
		return nil
	}
	return d.setTime(rec, row)
}
