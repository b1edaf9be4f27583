package record

import "github.com/brume-edge/brume/host/internal/base/wire"

// Meta is a record's metadata, in order. A name may repeat. Records share it,
// so it is copied before any change.
type Meta []Header

// A Header is one item of metadata.
type Header struct {
	Name string
	// Value is nil for a null value, which differs from an empty one.
	Value []byte
	// Local marks what an input says about a message, such as mqtt_topic. Actors
	// and outputs can read it, but it is not sent on as a header or user property.
	Local bool
	// Field marks a local header that is also a field, such as a named topic level.
	Field bool
}

// Get returns the first value with that name. Inputs put local headers first,
// so a sender cannot pass a header off as one.
func (m Meta) Get(name string) (value []byte, ok bool) {
	for i := range m {
		if m[i].Name == name {
			return m[i].Value, true
		}
	}
	return nil, false
}

const (
	localHeader = 1 << iota
	fieldHeader
)

// AppendMeta appends metadata as it is stored.
func AppendMeta(dst []byte, meta Meta) []byte {
	dst = wire.Uint(dst, uint64(len(meta)))
	for i := range meta {
		h := &meta[i]
		var flags byte
		if h.Local {
			flags |= localHeader
		}
		if h.Field {
			flags |= fieldHeader
		}
		dst = wire.Bytes(wire.String(append(dst, flags), h.Name), h.Value)
	}
	return dst
}

// ReadMeta reads what AppendMeta wrote, onto the end of dst. It takes names
// from like where they match, which spares a string for each header of a stream.
func ReadMeta(r *wire.Reader, dst, like Meta) Meta {
	for i := range r.Count() {
		flags, name := r.Uint(), r.Bytes()
		h := Header{Value: r.Bytes(), Local: flags&localHeader != 0, Field: flags&fieldHeader != 0}
		if i < len(like) && like[i].Name == string(name) {
			h.Name = like[i].Name
		} else {
			h.Name = string(name)
		}
		dst = append(dst, h)
	}
	return dst
}
