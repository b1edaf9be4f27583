package decode

import (
	"bytes"
	"slices"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// maxCompared bounds the inherited members that are checked for repeated names.
// With more, a name may be written twice, and the last counts.
const maxCompared = 64

// maxRenames bounds the search for a free name.
const maxRenames = 8

// A builder makes one JSON object of a reading, the fields that it inherits and the
// fields from its topic. Where names clash the topic wins, and then the reading. What the
// payload has under a topic's name is kept under another, unless the two agree.
// All the JSON that it is given is valid.
type builder struct {
	outer, own, topic []member
	// text holds the members' names and the topic's values.
	text    record.Arena
	scratch []byte
	object  []byte
	// displaced is the first name that a topic has taken from a payload, and movedTo where that went.
	displaced, movedTo string
}

// displacedPrefix goes before the name of a payload's field that differs from the topic's.
const displacedPrefix = "payload_"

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
		if hidden := len(b.outer) <= maxCompared && (has(b.outer[i+1:], m.name) || has(b.own, m.name)); !hidden {
			b.writeFromPayload(m)
		}
	}
	for _, m := range b.own {
		b.writeFromPayload(m)
	}
	b.object = append(b.object, '}')
	return b.object
}

func (b *builder) writeFromPayload(m member) {
	level, clashes := find(b.topic, m.name)
	switch {
	case !clashes:
		b.write(m)
	case !agree(level, m.raw):
		b.scratch = append(append(b.scratch[:0], displacedPrefix...), m.name...)
		// A payload may have that name too. Past a few tries it is written twice.
		for tries := 0; tries < maxRenames &&
			(has(b.topic, b.scratch) || has(b.own, b.scratch) || has(b.outer, b.scratch)); tries++ {
			b.scratch = slices.Insert(b.scratch, 0, []byte(displacedPrefix)...)
		}
		if b.write(member{b.scratch, m.raw}); b.displaced == "" {
			b.displaced, b.movedTo = string(m.name), string(b.scratch)
		}
	}
}

// agree reports whether a JSON value says what a topic's level does, which is given as a JSON string.
func agree(level, raw []byte) bool {
	switch {
	case bytes.Equal(level, raw), bytes.Equal(level[1:len(level)-1], raw):
		return true
	case raw[0] != '"' || bytes.IndexByte(raw, '\\') < 0:
		return false
	}
	a, _ := json.ParseValue(level)
	b, _ := json.ParseValue(raw)
	return bytes.Equal(a.Bytes, b.Bytes)
}

func (b *builder) write(m member) {
	if len(b.object) > 1 {
		b.object = append(b.object, ',')
	}
	b.object = append(append(json.AppendString(b.object, m.name), ':'), m.raw...)
}

func find(members []member, name []byte) (raw []byte, ok bool) {
	for i := range members {
		if bytes.Equal(members[i].name, name) {
			return members[i].raw, true
		}
	}
	return nil, false
}

func has(members []member, name []byte) bool {
	_, ok := find(members, name)
	return ok
}
