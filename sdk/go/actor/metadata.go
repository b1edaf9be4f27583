package actor

import "iter"

// Metadata is a record's headers or user properties, in the encoding of
// sdk/abi.md. It can be stored in state and emitted again with [Emitter.WithMetadata].
type Metadata []byte

// Get returns the first item with that name.
func (m Metadata) Get(name string) (value string, ok bool) {
	for rest := m.items(); len(rest) > 0; {
		var n, v []byte
		if n, v, rest = cutItem(rest); string(n) == name {
			return string(v), true
		}
	}
	return "", false
}

// All yields the names and values in order. Names may repeat, and a null value is "".
func (m Metadata) All() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for rest := m.items(); len(rest) > 0; {
			var name, value []byte
			if name, value, rest = cutItem(rest); !yield(string(name), string(value)) {
				return
			}
		}
	}
}

// items returns what follows the count.
func (m Metadata) items() []byte { return m[min(4, len(m)):] }

func cutItem(b []byte) (name, value, rest []byte) {
	name, rest = cutStr(b[1:])
	value, rest = cutStr(rest)
	return name, value, rest
}

// WithLocalMeta is [Emitter.WithMeta] for an item that later actors can read, but outputs do not send.
func (e *Emitter) WithLocalMeta(name, value string) *Emitter {
	const local = 1
	flags := len(e.meta)
	e.WithMeta(name, value).meta[flags] = local
	return e
}
