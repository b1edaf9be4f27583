package sparkplug

import "google.golang.org/protobuf/encoding/protowire"

// The wire types. A field's key is its number<<3 | its type.
const (
	varint    = uint64(protowire.VarintType)
	fixed32   = uint64(protowire.Fixed32Type)
	fixed64   = uint64(protowire.Fixed64Type)
	delimited = uint64(protowire.BytesType)
)

// fields steps through a Protocol Buffers message.
type fields struct {
	rest []byte
	// The field that next has read. It has a number or data, by its type.
	key, number uint64
	data        []byte
	// broken is set if next stopped before the end.
	broken bool
}

func (f *fields) next() bool {
	if len(f.rest) == 0 {
		return false
	}
	n := 1
	if f.key = uint64(f.rest[0]); f.key >= 0x80 {
		f.key, n = protowire.ConsumeVarint(f.rest)
	}
	if f.broken = n < 0 || f.key < 1<<3; f.broken {
		return false
	}
	switch f.rest = f.rest[n:]; f.key & 7 {
	case varint:
		f.number, n = protowire.ConsumeVarint(f.rest)
	case fixed64:
		f.number, n = protowire.ConsumeFixed64(f.rest)
	case fixed32:
		var bits uint32
		bits, n = protowire.ConsumeFixed32(f.rest)
		f.number = uint64(bits)
	case delimited:
		f.data, n = protowire.ConsumeBytes(f.rest)
	default:
		n = -1
	}
	if f.broken = n < 0; f.broken {
		return false
	}
	f.rest = f.rest[n:]
	return true
}
