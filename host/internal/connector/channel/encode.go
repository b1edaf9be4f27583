package channel

import (
	"bytes"
	"strconv"
	"unicode/utf8"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// Bounds on one message, and so on the memory that reading it takes.
const (
	maxMessage = 16 << 20
	maxItems   = 4096
	maxHeaders = 1 << 17
	// maxShared is the most of an origin that is taken from the one before.
	maxShared = 1 << 10
)

// The words that end an item's line.
const (
	wordRecord    = "|"
	wordTombstone = "tombstone"
	wordWatermark = "watermark"
	wordEnd       = "end"
)

// An item is one numbered thing on a channel: a record, a watermark or the end.
type item struct {
	record.Carried
	seq uint64
}

// appendItem appends a line that says how it differs from the item before, which for
// a message's first is empty but for its seq. Differences of times may wrap round.
func appendItem(dst []byte, it, before *item) []byte {
	dst = append(dst, '\n')
	if it.seq != before.seq+1 {
		dst = appendNumber(dst, "s=", int64(it.seq-before.seq))
	}
	if it.Port != before.Port {
		dst = appendText(append(dst, 'p'), []byte(it.Port))
	}
	if !same(it.Key, before.Key) {
		dst = appendText(append(dst, 'k'), it.Key)
	}
	if it.Time != before.Time {
		dst = appendNumber(dst, "t=", it.Time-before.Time)
	}
	if it.Arrival != before.Arrival {
		dst = appendNumber(dst, "a=", it.Arrival-before.Arrival)
	}
	switch {
	case it.Watermark == impliedWatermark(before, it.Time):
	case it.Watermark == record.NoTime:
		dst = append(dst, "w "...)
	default:
		dst = appendNumber(dst, "w=", it.Watermark-it.Time)
	}
	if origin, was := it.Origin.String(), before.Origin.String(); origin != was {
		shared := 0
		for shared < min(len(origin), len(was), maxShared) && origin[shared] == was[shared] {
			shared++
		}
		dst = appendText(appendIndexed(dst, 'o', shared), []byte(origin[shared:]))
	}
	dst = appendMeta(dst, it.Meta, before.Meta)
	switch {
	case it.Kind == record.CarriedWatermark:
		return append(dst, wordWatermark...)
	case it.Kind == record.CarriedEnd:
		return append(dst, wordEnd...)
	case it.Payload == nil:
		return append(dst, wordTombstone...)
	case bytes.IndexByte(it.Payload, '\n') >= 0:
		dst = appendNumber(dst, "n=", int64(len(it.Payload)))
	}
	return append(append(dst, wordRecord+" "...), it.Payload...)
}

// impliedWatermark is as far from time as the one before was from its own.
func impliedWatermark(before *item, time int64) int64 {
	if before.Watermark == record.NoTime {
		return record.NoTime
	}
	return before.Watermark + (time - before.Time)
}

// The flags of a header.
const (
	flagLocal = 1 << iota
	flagField
)

func appendMeta(dst []byte, meta, before record.Meta) []byte {
	if len(meta) != len(before) {
		dst = appendNumber(dst, "m=", int64(len(meta)))
	}
	for i, h := range meta {
		var was record.Header
		if i < len(before) {
			was = before[i]
		}
		if h.Name != was.Name || h.Local != was.Local || h.Field != was.Field {
			flags := byte('0')
			if h.Local {
				flags += flagLocal
			}
			if h.Field {
				flags += flagField
			}
			dst = appendText(appendIndexed(dst, 'h', i), append([]byte{flags}, h.Name...))
		}
		if !same(h.Value, was.Value) {
			dst = appendText(appendIndexed(dst, 'v', i), h.Value)
		}
	}
	return dst
}

func same(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) }

func appendNumber(dst []byte, prefix string, n int64) []byte {
	return append(strconv.AppendInt(append(dst, prefix...), n, 10), ' ')
}

func appendIndexed(dst []byte, letter byte, index int) []byte {
	if dst = append(dst, letter); index == 0 {
		return dst
	}
	return strconv.AppendInt(dst, int64(index), 10)
}

// appendText ends a word with its value, or with none for nil.
func appendText(dst, text []byte) []byte {
	if text == nil {
		return append(dst, ' ')
	}
	const hex = "0123456789ABCDEF"
	dst = append(dst, '=')
	readable := utf8.Valid(text)
	for _, c := range text {
		if c <= ' ' || c == '%' || c == 0x7F || c > 0x7F && !readable {
			dst = append(dst, '%', hex[c>>4], hex[c&15])
		} else {
			dst = append(dst, c)
		}
	}
	return append(dst, ' ')
}
