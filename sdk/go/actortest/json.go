package actortest

import (
	"encoding/json"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/brume-edge/brume/sdk/go/actor"
)

// failedReading matches the text that the host passes as null.
var failedReading = regexp.MustCompile(
	`^([+-]?(NaN|nan|NAN|[iI]nf|[iI]nfinity|INFINITY|nan\((ind|snan)\)|1\.#(IN.{0,4}|QNAN.{0,2}))|[+-]INF)$`)

// extract returns a field of a record, as the host would pass it.
func extract(r Record, name string, identifier bool) scalar {
	switch s, raw := findField(r, name); {
	case identifier && s.kind == actor.KindFloat:
		return scalar{kind: actor.KindJSON, text: raw}
	case !identifier && failedReading.MatchString(s.text):
		return scalar{kind: actor.KindNull}
	default:
		return s
	}
}

// findField returns a field and its JSON.
func findField(r Record, name string) (scalar, string) {
	if item, ok := strings.CutPrefix(name, "@"); ok {
		if value, ok := r.Meta[item]; ok {
			return scalar{kind: actor.KindString, text: value}, ""
		}
	}
	payload := strings.TrimSpace(r.Payload)
	if r.Tombstone || !json.Valid([]byte(payload)) {
		return scalar{}, ""
	}
	if payload[0] != '{' && name == "value" {
		return jsonScalar(payload), payload
	}
	if found := lookUp([]byte(payload), name); found != nil {
		return jsonScalar(string(found)), string(found)
	}
	return scalar{}, ""
}

// lookUp matches a name literally first, then as a path whose levels may themselves hold dots.
func lookUp(text json.RawMessage, name string) json.RawMessage {
	var members map[string]json.RawMessage
	var elements []json.RawMessage
	if json.Unmarshal(text, &elements) == nil {
		members = map[string]json.RawMessage{}
		for i, element := range elements {
			members[strconv.Itoa(i)] = element
		}
	} else if json.Unmarshal(text, &members) != nil {
		return nil
	}
	if found, ok := members[name]; ok {
		return found
	}
	for dot := strings.LastIndex(name, "."); dot >= 0; dot = strings.LastIndex(name[:dot], ".") {
		if found := lookUp(members[name[:dot]], name[dot+1:]); found != nil {
			return found
		}
	}
	return nil
}

// jsonScalar reads valid JSON as a field.
func jsonScalar(text string) scalar {
	var s string
	switch {
	case text == "null":
		return scalar{kind: actor.KindNull}
	case text == "true" || text == "false":
		return boolScalar(text == "true")
	case json.Unmarshal([]byte(text), &s) == nil:
		return scalar{kind: actor.KindString, text: s}
	}
	if n, ok := parseNumber(text); ok && (n.kind == actor.KindInt || strings.ContainsAny(text, ".eE")) {
		return n
	}
	return scalar{kind: actor.KindJSON, text: text}
}

// unfold encodes JSON as lists and tables.
func unfold(text string) (encoded []byte, ok bool) {
	if !json.Valid([]byte(text)) {
		return nil, false
	}
	for tokens := newDecoder(text); ; {
		token, err := tokens.Token()
		if err != nil {
			return encoded, true
		}
		switch t := token.(type) {
		case json.Delim:
			kinds := map[json.Delim]actor.Kind{'[': actor.KindList, '{': actor.KindTable, ']': kindEnd, '}': kindEnd}
			encoded = append(encoded, byte(kinds[t]))
		case string:
			encoded = scalar{kind: actor.KindString, text: t}.append(encoded)
		case json.Number:
			encoded = jsonScalar(string(t)).append(encoded)
		case bool:
			encoded = boolScalar(t).append(encoded)
		default:
			encoded = append(encoded, byte(actor.KindNull))
		}
	}
}

func newDecoder(text string) *json.Decoder {
	d := json.NewDecoder(strings.NewReader(text))
	d.UseNumber()
	return d
}

// sameJSON compares payloads as JSON if both are that, and otherwise as bytes.
func sameJSON(a, b string) bool {
	var x, y any
	return a == b || json.Valid([]byte(a)) && json.Valid([]byte(b)) &&
		newDecoder(a).Decode(&x) == nil && newDecoder(b).Decode(&y) == nil && sameTree(x, y)
}

func sameTree(a, b any) bool {
	switch x := a.(type) {
	case map[string]any:
		y, ok := b.(map[string]any)
		return ok && maps.EqualFunc(x, y, sameTree)
	case []any:
		y, ok := b.([]any)
		return ok && slices.EqualFunc(x, y, sameTree)
	case json.Number:
		y, _ := b.(json.Number)
		m, okX := new(big.Rat).SetString(string(x))
		n, okY := new(big.Rat).SetString(string(y))
		return okX && okY && m.Cmp(n) == 0
	}
	return a == b
}
