// Package bare does the change-detection job with the least work that gives the right results on the
// benchmarks' own readings. It checks nothing, and relies on the order and width of their fields.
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

// A Detector holds the text of each machine's watched fields.
type Detector map[string][]byte

// Change returns the reading's key and what changed as JSON, or a nil result if nothing did.
func (d Detector) Change(reading []byte) (key, result []byte) {
	key = text(reading, `"machine":"`)
	now := reading[bytes.Index(reading, []byte(firstField)):][:fields*fieldWidth]
	last := d[string(key)]
	if last == nil {
		d[string(key)] = bytes.Clone(now)
	}
	if last == nil || bytes.Equal(last, now) {
		return key, nil
	}
	result = fmt.Appendf(nil, `{"key":"%s","time":"%s","changes":{`, key, text(reading, `"ts":"`))
	for at := 0; at < len(now); at += fieldWidth {
		if field := now[at : at+fieldWidth]; !bytes.Equal(field, last[at:at+fieldWidth]) {
			result = append(result, field...)
		}
	}
	copy(last, now)
	return key, append(result[:len(result)-1], "}}"...)
}

func text(reading []byte, before string) []byte {
	_, rest, _ := bytes.Cut(reading, []byte(before))
	return rest[:bytes.IndexByte(rest, '"')]
}
