package protobuf

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format"
	"github.com/brume-edge/brume/host/internal/format/registry"
)

// maxValues bounds a message, defaults included, since a value of one byte takes tens of them in memory.
const maxValues = 1 << 20

func newDecoder(in format.Input) (format.Decoder, error) {
	own, ownType, err := load(in.Format)
	if err != nil {
		return nil, err
	}
	schemas, err := registry.New(language, in.Format, in.CacheDir)
	if err != nil {
		return nil, err
	}
	var doc []byte
	return func(ctx context.Context, message []byte, yield func([]byte, record.Layout)) (err error) {
		s, t := own, ownType
		// No bare message starts with a zero.
		switch framed := registry.IsFramed(message); {
		case framed && schemas != nil:
			if s, message, err = schemas.Unframe(ctx, message, in.Log); err == nil {
				t, message, err = cutPlace(message, s.own())
			}
		case framed:
			err = errors.New("the message begins with a schema's id; set schema_registry")
		case own == nil:
			err = registry.ErrNotFramed
		}
		if err == nil {
			doc, err = s.toJSON(doc[:0], message, t, cmp.Or(in.Format.MaxDepth, record.DefaultMaxDepth))
		}
		if err == nil {
			yield(doc, nil)
		}
		return err
	}, nil
}

func (s *schema) toJSON(dst, message []byte, t protoreflect.MessageDescriptor, maxDepth int) ([]byte, error) {
	c := checker{maxDepth: maxDepth}
	known, err := c.message(message, t, 1)
	if err == nil && known == 0 && len(message) > 0 {
		err = errors.New("it has none of that type's fields")
	}
	m := dynamicpb.NewMessage(t)
	if err == nil {
		// An entry of a map is a level of its own to the library.
		options := proto.UnmarshalOptions{DiscardUnknown: true, Resolver: s.types, RecursionLimit: 2 * maxDepth}
		err = options.Unmarshal(message, m)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the message as %s: %w", t.FullName(), err)
	}
	return s.appendMessage(dst, m)
}

// A checker bounds a message before it is built. It also finds the signs of another type of message, which the
// library would read as a record of zeros.
type checker struct{ maxDepth, values int }

// message returns how many of the fields in data the type has.
func (c *checker) message(data []byte, t protoreflect.MessageDescriptor, depth int) (known int, _ error) {
	if depth > c.maxDepth {
		return 0, fmt.Errorf("it is nested more than %d deep; raise max_depth if that is right", c.maxDepth)
	}
	for c.values += 1 + t.Fields().Len(); len(data) > 0 && c.values <= maxValues; {
		number, wire, size := protowire.ConsumeField(data)
		if size < 0 {
			return 0, errors.New("it is not Protobuf, or is cut short; check format")
		}
		if field := t.Fields().ByNumber(number); field != nil {
			_, _, tag := protowire.ConsumeTag(data)
			if err := c.field(data[tag:size], field, wire, depth); err != nil {
				return 0, err
			}
			known++
		}
		data = data[size:]
	}
	if c.values > maxValues {
		return 0, fmt.Errorf("it has more than %d values", maxValues)
	}
	return known, nil
}

func (c *checker) field(data []byte, field protoreflect.FieldDescriptor, wire protowire.Type, depth int) (err error) {
	want, least := wireType(field.Kind())
	switch {
	case wire == protowire.BytesType && want != wire && field.IsList():
		c.values += len(data) / least
	case wire != want:
		return fmt.Errorf("its field %d does not have the type of %s; check schema and message",
			field.Number(), field.FullName())
	case field.Kind() == protoreflect.MessageKind:
		data, _ = protowire.ConsumeBytes(data)
		_, err = c.message(data, field.Message(), depth+1)
	case field.Kind() == protoreflect.GroupKind:
		data, _ = protowire.ConsumeGroup(field.Number(), data)
		_, err = c.message(data, field.Message(), depth+1)
	default:
		c.values++
	}
	return err
}

// wireType returns how a kind of value is sent, and the fewest bytes that it takes.
func wireType(kind protoreflect.Kind) (_ protowire.Type, least int) {
	switch kind {
	case protoreflect.FloatKind, protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind:
		return protowire.Fixed32Type, 4
	case protoreflect.DoubleKind, protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		return protowire.Fixed64Type, 8
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType, 1
	case protoreflect.GroupKind:
		return protowire.StartGroupType, 1
	}
	return protowire.VarintType, 1
}
