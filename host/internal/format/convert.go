package format

import (
	"context"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// A Converter appends one message as JSON, or one JSON document as a message.
// Two of them make a whole format for brokers and HTTP:
//
//	NewDecoder: format.Converter(toJSON).NewDecoder,
//	NewEncoder: format.Converter(fromJSON).NewEncoder,
type Converter func(dst, src []byte) ([]byte, error)

// NewDecoder returns a Decoder whose result is read like any JSON message.
func (toJSON Converter) NewDecoder(Input) (Decoder, error) {
	var doc []byte
	return func(_ context.Context, message []byte, yield func([]byte, record.Layout)) (err error) {
		if doc, err = toJSON(doc[:0], message); err == nil {
			yield(doc, nil)
		}
		return err
	}, nil
}

// NewEncoder returns an Encoder of messages. It takes every error for the record's own fault.
func (fromJSON Converter) NewEncoder(Output) (Encoder, error) {
	return Encoder{Message: func(_ context.Context, dst, doc []byte) ([]byte, error) {
		out, err := fromJSON(dst, doc)
		if err != nil {
			return dst, Unfit(err)
		}
		return out, nil
	}}, nil
}

// NewSequenceEncoder is NewEncoder for a format whose files are its messages, one after another.
func (fromJSON Converter) NewSequenceEncoder(o Output) (Encoder, error) {
	e, err := fromJSON.NewEncoder(o)
	e.File = func([]byte) (AppendFunc, error) { return e.Message, nil }
	return e, err
}
