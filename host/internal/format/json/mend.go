package json

import (
	"bytes"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// TrimNULs drops the NULs that end a message which was sent as a C string or a whole buffer.
func TrimNULs(message []byte) []byte {
	trimmed := bytes.TrimRight(message, "\x00 \t\r\n")
	if i := bytes.IndexByte(message[len(trimmed):], 0); i >= 0 && len(trimmed) > 0 {
		return message[:len(trimmed)+i]
	}
	return message
}

// AppendMended appends doc without trailing NULs, and with null for each NaN or infinity outside its strings.
// It mends nothing else, so the result may still not be JSON.
func AppendMended(dst, doc []byte) []byte {
	doc = TrimNULs(doc)
	var s scanner
	for len(doc) > 0 {
		end := bytes.IndexAny(doc, "\"{}[]:, \t\r\n")
		switch {
		case doc[0] == '"':
			if end, _ = s.text(doc, 0); end == failed {
				return append(dst, doc...)
			}
		case end < 0:
			end = len(doc)
		case end == 0:
			end = 1
		}
		if record.IsNotFinite(doc[:end]) {
			dst = append(dst, "null"...)
		} else {
			dst = append(dst, doc[:end]...)
		}
		doc = doc[end:]
	}
	return dst
}

// isMendable reports whether doc is JSON, at least once it is mended.
func isMendable(doc []byte) bool { return Valid(doc) || Valid(AppendMended(nil, doc)) }
