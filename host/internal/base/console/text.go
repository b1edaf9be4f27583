package console

import (
	"fmt"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// AppendPlainJSON is Plain for JSON on one line, which keeps its meaning.
func AppendPlainJSON(dst, json []byte) []byte {
	for _, r := range string(json) {
		if strconv.IsGraphic(r) {
			dst = utf8.AppendRune(dst, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			dst = fmt.Appendf(dst, `\u%04x`, unit)
		}
	}
	return dst
}

// Size writes a number of bytes in the unit that suits it.
func Size(bytes int64) string {
	if bytes < 1<<10 {
		return strconv.FormatInt(bytes, 10) + " B"
	}
	size, units := float64(bytes)/(1<<10), "KMGTPE"
	for size >= 1<<10 {
		size, units = size/(1<<10), units[1:]
	}
	return fmt.Sprintf("%.1f %ciB", size, units[0])
}
