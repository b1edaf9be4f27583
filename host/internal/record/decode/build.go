package decode

import (
	"bytes"

	"github.com/brume-edge/brume/host/internal/record"
	"github.com/brume-edge/brume/host/internal/record/json"
)

// maxCompared bounds the inherited members that are checked for repeated names.
// With more, a name may be written twice, and the last counts.
const maxCompared = 64

// A builder makes one JSON object of a reading, the fields that it inherits and the
// fields from its topic. Where names clash the topic wins, and then the reading.
// All the JSON that it is given is valid.
type builder struct {
	outer, own, topic []member
	// text holds the members' names and the topic's values.
	text    record.Arena
	scratch []byte
	object  []byte
}

type member struct{ name, raw []byte }

var valueField = []byte(json.ValueField)

// begin starts on a new message.
func (b *builder) begin(meta record.Meta) {
	b.text.Reset()
	b.topic = b.topic[:0]
	for _, header := range meta {
		if header.Field {
			b.scratch = json.AppendString(append(b.scratch[:0], header.Name...), header.Value)
			both := b.text.Copy(b.scratch)
			b.topic = append(b.topic, member{both[:len(header.Name)], both[len(header.Name):]})
		}
	}
}

// inherit notes the other members of each object on the way to path, outermost first.
func (b *builder) inherit(object []byte, path string) {
	var inner []byte
	var rest string
	// An array has no members, and so nothing to inherit.
	_ = json.Members(object, func(name, raw []byte) error {
		switch n := len(name); {
		case string(name) == path:
		case n < len(path) && path[n] == '.' && path[:n] == string(name) && (raw[0] == '{' || raw[0] == '['):
			inner, rest = raw, path[n+1:]
		default:
			b.outer = append(b.outer, member{b.text.Copy(name), raw})
		}
		return nil
	})
	if inner != nil {
		b.inherit(inner, rest)
	}
}

// build returns the object for a reading. It is valid until the next call.
func (b *builder) build(reading []byte) []byte {
	if reading[0] == '{' && len(b.outer)+len(b.topic) == 0 {
		return reading
	}
	b.own = b.own[:0]
	if reading[0] != '{' {
		b.own = append(b.own, member{valueField, reading})
	} else {
		_ = json.Members(reading, func(name, raw []byte) error {
			b.own = append(b.own, member{b.text.Copy(name), raw})
			return nil
		})
	}
	b.object = append(b.object[:0], '{')
	for _, m := range b.topic {
		b.write(m)
	}
	for i, m := range b.outer {
		hidden := len(b.outer) <= maxCompared && (has(b.outer[i+1:], m.name) || has(b.own, m.name))
		if !hidden && !has(b.topic, m.name) {
			b.write(m)
		}
	}
	for _, m := range b.own {
		if !has(b.topic, m.name) {
			b.write(m)
		}
	}
	b.object = append(b.object, '}')
	return b.object
}

func (b *builder) write(m member) {
	if len(b.object) > 1 {
		b.object = append(b.object, ',')
	}
	b.object = append(append(json.AppendString(b.object, m.name), ':'), m.raw...)
}

func has(members []member, name []byte) bool {
	for i := range members {
		if bytes.Equal(members[i].name, name) {
			return true
		}
	}
	return false
}
