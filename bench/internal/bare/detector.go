// Package bare has the parts of the programs that Brume is compared with.
package bare

import (
	"bytes"
	"fmt"
)

// The watched fields stand side by side, and are all as wide as the first.
const (
	fields     = 6
	firstField = `"bm05":`
	fieldWidth = len(firstField + "0,")
)

// A Detector does the change-detection job with the least work that is right for the benchmarks'
// own readings. It validates nothing, and holds the text of each machine's watched fields.
type Detector map[string][]byte

// Change returns what the reading changed, as JSON, or nil.
func (d Detector) Change(reading []byte) []byte {
	key := text(reading, `"machine":"`)
	now := reading[bytes.Index(reading, []byte(firstField)):][:fields*fieldWidth]
	last := d[string(key)]
	if last == nil {
		d[string(key)] = bytes.Clone(now)
	}
	if last == nil || bytes.Equal(last, now) {
		return nil
	}
	result := fmt.Appendf(nil, `{"key":"%s","time":"%s","changes":{`, key, text(reading, `"ts":"`))
	for at := 0; at < len(now); at += fieldWidth {
		if field := now[at : at+fieldWidth]; !bytes.Equal(field, last[at:at+fieldWidth]) {
			result = append(result, field...)
		}
	}
	copy(last, now)
	return append(result[:len(result)-1], "}}"...)
}

func text(reading []byte, before string) []byte {
	_, rest, _ := bytes.Cut(reading, []byte(before))
	return rest[:bytes.IndexByte(rest, '"')]
}
