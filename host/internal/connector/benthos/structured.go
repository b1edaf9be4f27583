package benthos

import (
	"bytes"
	stdjson "encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/brume-edge/brume/host/internal/format/json"
)

const maxGuessedMembers = 128

// decodeJSON returns valid JSON as the values that Benthos would decode it to. Numbers keep their digits.
func decodeJSON(raw []byte) (any, error) {
	switch raw[0] {
	case '{':
		return decodeObject(raw, nil)
	case '[':
		list := []any{}
		err := json.Elements(raw, func(raw []byte) error {
			item, err := decodeJSON(raw)
			list = append(list, item)
			return err
		})
		return list, err
	case '"':
		text, err := json.ParseValue(raw)
		return string(text.Bytes), err
	case 't', 'f':
		return raw[0] == 't', nil
	case 'n':
		return nil, nil
	}
	return stdjson.Number(raw), nil
}

// decodeObject validates an object and decodes the members in only, or all of them
// if that is nil. only maps a name to itself, which spares a copy for each record.
func decodeObject(raw []byte, only map[string]string) (map[string]any, error) {
	room := 0
	if only == nil { // A guess, but growing a map costs more than counting.
		room = min(bytes.Count(raw, []byte(`":`)), maxGuessedMembers)
	}
	object := make(map[string]any, room)
	err := json.Members(raw, func(written, raw []byte) (err error) {
		if name, wanted := only[string(written)]; wanted {
			object[name], err = decodeJSON(raw)
		} else if only == nil {
			object[string(written)], err = decodeJSON(raw)
		}
		return err
	})
	return object, err
}

// appendJSON writes a value as Benthos would, except that NaN and the infinities become null.
func appendJSON(dst []byte, value any) (_ []byte, err error) {
	switch v := value.(type) {
	case nil:
		return append(dst, "null"...), nil
	case string:
		return json.AppendString(dst, []byte(v)), nil
	case bool:
		return strconv.AppendBool(dst, v), nil
	case int64:
		return strconv.AppendInt(dst, v, 10), nil
	case float64:
		return json.AppendFloat(dst, v), nil
	case float32:
		if v-v != 0 {
			return append(dst, "null"...), nil
		}
	case stdjson.Number:
		return append(dst, v...), nil
	case []any:
		dst = append(dst, '[')
		for i := 0; i < len(v) && err == nil; i++ {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst, err = appendJSON(dst, v[i])
		}
		return append(dst, ']'), err
	case map[string]any:
		return appendObject(dst, v)
	}
	var text bytes.Buffer
	encoder := stdjson.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(value)
	return append(dst, bytes.TrimSpace(text.Bytes())...), err
}

func appendObject(dst []byte, object map[string]any) (_ []byte, err error) {
	names := slices.AppendSeq(make([]string, 0, len(object)), maps.Keys(object))
	slices.Sort(names)
	dst = append(dst, '{')
	for i := 0; i < len(names) && err == nil; i++ {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(json.AppendString(dst, []byte(names[i])), ':')
		dst, err = appendJSON(dst, object[names[i]])
	}
	return append(dst, '}'), err
}
