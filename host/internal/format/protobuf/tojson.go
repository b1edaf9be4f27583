package protobuf

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// appendMessage differs from protojson in that 64-bit integers are numbers, and NaN is null.
func (s *schema) appendMessage(dst []byte, m protoreflect.Message) (_ []byte, err error) {
	t := m.Descriptor()
	fields := t.Fields()
	switch file := t.ParentFile().Path(); {
	case file == "google/protobuf/timestamp.proto" && fields.Len() == 2:
		return json.AppendTime(dst, time.Unix(m.Get(fields.Get(0)).Int(), m.Get(fields.Get(1)).Int())), nil
	case file == "google/protobuf/wrappers.proto" && fields.Len() == 1:
		return s.appendValue(dst, fields.Get(0), m.Get(fields.Get(0)))
	case isStandard(file):
		doc, err := protojson.MarshalOptions{UseProtoNames: true, Resolver: s.types}.Marshal(m.Interface())
		if err != nil {
			return nil, err
		}
		return json.AppendCompact(dst, doc)
	}
	dst = append(dst, '{')
	for i := range fields.Len() {
		// A sender leaves out a zero, which is a reading all the same.
		if field := fields.Get(i); m.Has(field) || !field.HasPresence() || field.HasDefault() {
			dst = append(json.AppendString(dst, []byte(field.TextName())), ':')
			if dst, err = s.appendField(dst, field, m.Get(field)); err != nil {
				return nil, err
			}
			dst = append(dst, ',')
		}
	}
	return closed(dst, '}'), nil
}

// closed ends an object or array, each of whose parts is followed by a comma.
func closed(dst []byte, bracket byte) []byte {
	if dst[len(dst)-1] == ',' {
		dst = dst[:len(dst)-1]
	}
	return append(dst, bracket)
}

func (s *schema) appendField(
	dst []byte, field protoreflect.FieldDescriptor, v protoreflect.Value,
) (_ []byte, err error) {
	switch {
	case field.IsList():
		dst = append(dst, '[')
		for i := range v.List().Len() {
			if dst, err = s.appendValue(dst, field, v.List().Get(i)); err != nil {
				return nil, err
			}
			dst = append(dst, ',')
		}
		return closed(dst, ']'), nil
	case field.IsMap():
		// The order is fixed, so that a replay gives the same bytes.
		entries := map[string]protoreflect.Value{}
		for key, value := range v.Map().Range {
			entries[key.String()] = value
		}
		dst = append(dst, '{')
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			dst = append(json.AppendString(dst, []byte(key)), ':')
			if dst, err = s.appendValue(dst, field.MapValue(), entries[key]); err != nil {
				return nil, err
			}
			dst = append(dst, ',')
		}
		return closed(dst, '}'), nil
	}
	return s.appendValue(dst, field, v)
}

func (s *schema) appendValue(dst []byte, field protoreflect.FieldDescriptor, v protoreflect.Value) ([]byte, error) {
	switch field.Kind() {
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return s.appendMessage(dst, v.Message())
	case protoreflect.StringKind:
		return json.AppendString(dst, []byte(v.String())), nil
	case protoreflect.BytesKind:
		return json.AppendBytes(dst, v.Bytes()), nil
	case protoreflect.BoolKind:
		return strconv.AppendBool(dst, v.Bool()), nil
	case protoreflect.FloatKind:
		return json.AppendFloat(dst, record.Widen(float32(v.Float()))), nil
	case protoreflect.DoubleKind:
		return json.AppendFloat(dst, v.Float()), nil
	case protoreflect.EnumKind:
		if named := field.Enum().Values().ByNumber(v.Enum()); named != nil {
			return json.AppendString(dst, []byte(named.Name())), nil
		}
		return strconv.AppendInt(dst, int64(v.Enum()), 10), nil
	case protoreflect.Uint32Kind, protoreflect.Uint64Kind, protoreflect.Fixed32Kind, protoreflect.Fixed64Kind:
		return strconv.AppendUint(dst, v.Uint(), 10), nil
	}
	return strconv.AppendInt(dst, v.Int(), 10), nil
}
