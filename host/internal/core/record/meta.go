package record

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
