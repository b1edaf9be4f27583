package changelog

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/connector/kafka"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/decode"
)

// A record of a repartition topic has the new key, the payload, and one header. That holds this
// version, the sending task, and the time, key and metadata with which the record left the engine.
const (
	repartitionHeader  = "brume"
	repartitionVersion = 1
)

func appendHeader(dst []byte, sender int, out *stream.Outgoing) []byte {
	dst = wire.Int(wire.Uint(append(dst, repartitionVersion), uint64(sender)), out.Time)
	return record.AppendMeta(wire.Bytes(dst, out.Key), out.Meta)
}

// An unpacker reads the messages of a repartition topic, into memory that they share.
type unpacker struct {
	tasks      int
	meta, like record.Meta
	origins    stream.Origins
}

// unpack returns what a message carries, and which task sent it.
func (u *unpacker) unpack(m *record.Message) (c record.Carried, sender int, err error) {
	last := m.Meta[len(m.Meta)-1]
	if last.Name != repartitionHeader {
		return c, 0, wire.ErrMalformed
	}
	r := wire.NewReader(last.Value, repartitionVersion)
	from, first := r.Uint(), len(u.meta)
	out := stream.Outgoing{Payload: m.Payload, Time: r.Int(), Key: r.Bytes()}
	u.meta = record.ReadMeta(&r, u.meta, u.like)
	if out.Meta, u.like = slices.Clip(u.meta[first:]), u.meta[first:]; r.Err() != nil {
		return c, 0, r.Err()
	}
	if c, err = out.Carried(&u.origins); err == nil && (from >= uint64(u.tasks) || c.Kind > record.CarriedIdle) {
		err = wire.ErrMalformed
	}
	return c, int(from), err
}

// A linkOutput sends each record to the task that its key belongs to, and each watermark to all.
type linkOutput struct {
	writer *Writer
	topic  string
	// key names the fields that make the new key, if there is one.
	key    []string
	reader *decode.Reader
	row    []record.Value
}

// LinkOutput returns the task's sending end of a link, whose receiver keys records by the named fields or leaves their
// keys alone.
func (w *Writer) LinkOutput(link string, key []string) stream.Output {
	return &linkOutput{w, w.Repartition(link), key, decode.NewReader(key, 0), make([]record.Value, len(key))}
}

// Join implements stream.Joiner, and never declines.
func (s *linkOutput) Join(_ stream.Resume, records []stream.Outgoing) bool {
	w := s.writer
	built, headers := make([]kafka.Pending, 0, len(records)), make([]kgo.RecordHeader, len(records))
	var text []byte
	for i := range records {
		out := &records[i]
		start := len(text)
		text = appendHeader(text, w.task, out)
		headers[i] = kgo.RecordHeader{Key: repartitionHeader, Value: text[start:]}
		r := kafka.Pending{Record: kgo.Record{Topic: s.topic, Value: out.Payload, Headers: headers[i : i+1]}}
		if out.Kind() != record.CarriedRecord {
			for ; int(r.Partition) < w.Tasks; r.Partition++ {
				built = append(built, r)
			}
			continue
		}
		text, r.Key, r.Partition = s.route(text, out)
		built = append(built, r)
	}
	w.staged = append(w.staged, built)
	return true
}

// route returns a record's new key, which it may add to text, and its task. A record
// that has no such key stays with its sender, whose actor then says what is wrong with it.
func (s *linkOutput) route(text []byte, out *stream.Outgoing) (_, key []byte, task int32) {
	if key = out.Key; len(s.key) > 0 {
		start := len(text)
		err := s.reader.Read(&record.Record{Payload: out.Payload, Meta: out.Meta}, s.row)
		if err == nil {
			text, err = decode.AppendKey(text, s.key, s.row)
		}
		if err != nil {
			return text, nil, int32(s.writer.task)
		}
		key = text[start:]
	}
	return text, key, int32(kafka.Murmur2.Partition(key, s.writer.Tasks))
}

var errNeverStored = stream.Fatal(
	errors.New("records for a repartition topic are in the outbox, where no Brume puts them"))

func (*linkOutput) Open(context.Context, stream.Resume) (stream.Progress, error) {
	return stream.Progress{}, errNeverStored
}

func (*linkOutput) Write(context.Context, []stream.Outgoing) (stream.Progress, error) {
	return stream.Progress{}, errNeverStored
}

func (*linkOutput) Close(context.Context) error { return nil }
