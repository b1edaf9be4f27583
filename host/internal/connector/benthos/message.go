package benthos

import (
	"context"
	"slices"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

// newMessage returns a Benthos message, which holds only the first of a repeated name in meta.
func newMessage(payload []byte, meta record.Meta) *service.Message {
	msg := service.NewMessage(payload)
	for _, h := range slices.Backward(meta) {
		if h.Value == nil {
			msg.MetaSetMut(h.Name, nil)
		} else {
			msg.MetaSetMut(h.Name, string(h.Value))
		}
	}
	return msg
}

// changedMeta compares a message's metadata with what it was made from. It returns
// the items of before that are untouched, with their order, repeats and marks, and
// the new ones by name. A name that was changed is among the new ones.
func changedMeta(msg *service.Message, before record.Meta) (unchanged, added record.Meta) {
	same := func(name string, value any) bool {
		old, had := before.Get(name)
		text, isText := value.(string)
		return had && (old == nil && value == nil || old != nil && isText && text == string(old))
	}
	_ = msg.MetaWalkMut(func(name string, value any) error { // It fails only if this does.
		if name != connector.KeyName && name != connector.TimeName && !same(name, value) {
			h := record.Header{Name: name}
			if value != nil {
				text, _ := msg.MetaGet(name)
				h.Value = append([]byte{}, text...)
			}
			added = append(added, h)
		}
		return nil
	})
	slices.SortFunc(added, func(a, b record.Header) int { return strings.Compare(a.Name, b.Name) })

	gone := func(h record.Header) bool {
		value, has := msg.MetaGetMut(h.Name)
		return h.Name != connector.KeyName && h.Name != connector.TimeName && (!has || !same(h.Name, value))
	}
	if !slices.ContainsFunc(before, gone) {
		return before, added
	}
	return slices.DeleteFunc(slices.Clone(before), gone), added
}

// appendPayload appends a message's bytes. Benthos would write nothing at all for a value with a NaN in it.
func appendPayload(dst []byte, msg *service.Message) ([]byte, error) {
	if msg.HasBytes() || !msg.HasStructured() {
		payload, err := msg.AsBytes()
		return append(dst, payload...), err
	}
	value, err := msg.AsStructured()
	if err != nil {
		return dst, err
	}
	return appendJSON(dst, value)
}

// A message takes along, in its context, what Benthos has no place for. That way
// nothing is lost between a stock component and a native one inside it.
type (
	incomingKey struct{}
	outgoingKey struct{}
)

func withIncoming(msg *service.Message, m *record.Message) *service.Message {
	return msg.WithContext(context.WithValue(context.Background(), incomingKey{}, m))
}

func incoming(msg *service.Message) *record.Message {
	if m, ok := msg.Context().Value(incomingKey{}).(*record.Message); ok {
		return m
	}
	return nil
}

func withOutgoing(msg *service.Message, rec *stream.Outgoing) *service.Message {
	return msg.WithContext(context.WithValue(context.Background(), outgoingKey{}, rec))
}

func outgoing(msg *service.Message) *stream.Outgoing {
	if rec, ok := msg.Context().Value(outgoingKey{}).(*stream.Outgoing); ok {
		return rec
	}
	return nil
}
