package stream

import (
	"strconv"
	"strings"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/core/record"
)

// Origins makes the origins that a channel carries as text. Nearly every record has
// its own, so it takes their memory in blocks. The zero value is ready.
type Origins struct {
	text    strings.Builder
	sources []record.Source
}

const originBlock, sourceBlock = 4 << 10, 64

// Join returns the origin whose text is start and then rest.
func (o *Origins) Join(start string, rest []byte) record.Origin {
	size := len(start) + len(rest)
	if size == 0 {
		return record.Origin{}
	}
	if size > o.text.Cap()-o.text.Len() {
		o.text.Reset()
		o.text.Grow(max(size, originBlock))
	}
	o.text.WriteString(start)
	o.text.Write(rest)
	if len(o.sources) == 0 {
		o.sources = make([]record.Source, sourceBlock)
	}
	source := &o.sources[0]
	source.Name, o.sources = o.text.String()[o.text.Len()-size:], o.sources[1:]
	return record.Origin{Source: source}
}

// appendOrigin is wire.String of the origin's text, without making a string for each record.
func appendOrigin(dst []byte, o record.Origin) []byte {
	if o.Source == nil || o.Source.Unit == "" {
		return wire.String(dst, o.String())
	}
	text := append(append(make([]byte, 0, 256), o.Source.Name...), ' ')
	text = append(append(text, o.Source.Unit...), ' ')
	return wire.Bytes(dst, strconv.AppendInt(text, o.At, 10))
}
