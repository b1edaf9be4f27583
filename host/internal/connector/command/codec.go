package command

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
)

// A codec tells one message from the next on a pipe.
type codec struct {
	frame func(message []byte) []byte
	split bufio.SplitFunc
}

const (
	lines     = "lines"
	prefixed  = "length_prefixed_uint32_be"
	netstring = "netstring"
)

var codecs = map[string]codec{
	lines: {func(m []byte) []byte { return fmt.Appendf(nil, "%s\n", m) }, splitLine},
	prefixed: {
		func(m []byte) []byte { return append(binary.BigEndian.AppendUint32(nil, uint32(len(m))), m...) },
		splitPrefixed,
	},
	netstring: {func(m []byte) []byte { return fmt.Appendf(nil, "%d:%s,", len(m), m) }, splitNetstring},
}

// splitLine takes no line that the program's end has cut short.
func splitLine(data []byte, _ bool) (int, []byte, error) { return bufio.ScanLines(data, false) }

func splitPrefixed(data []byte, _ bool) (int, []byte, error) {
	if len(data) < 4 || uint64(binary.BigEndian.Uint32(data)) > uint64(len(data)-4) {
		return 0, nil, nil
	}
	end := 4 + int(binary.BigEndian.Uint32(data))
	return end, data[4:end], nil
}

func splitNetstring(data []byte, _ bool) (int, []byte, error) {
	digits, rest, found := bytes.Cut(data, []byte(":"))
	if !found {
		return 0, nil, nil
	}
	switch size, err := strconv.ParseUint(string(digits), 10, 31); {
	case err == nil && len(rest) <= int(size):
		return 0, nil, nil
	case err == nil && rest[size] == ',':
		return len(digits) + int(size) + 2, rest[:size], nil
	}
	return 0, nil, errors.New("its answer is not a netstring, such as 5:hello,")
}
