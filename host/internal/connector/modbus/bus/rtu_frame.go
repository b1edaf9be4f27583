package bus

import (
	"bytes"
	"encoding/binary"
)

// An RTU frame is the unit, a request or an answer, and a checksum.
const (
	rtuOverhead = 3
	maxRTUFrame = 256
)

// echoFunction is Diagnostics, whose sub-function 0 sends the request back.
const echoFunction = 0x08

func rtuFrame(unit byte, r request) []byte {
	frame := append(append(make([]byte, 0, rtuOverhead+len(r)), unit), r[:]...)
	return binary.LittleEndian.AppendUint16(frame, checksum(frame))
}

// checksum is CRC-16/MODBUS. That of a whole frame is 0.
func checksum(data []byte) uint16 {
	crc := uint16(0xFFFF)
	for _, b := range data {
		crc ^= uint16(b)
		for range 8 {
			crc = crc>>1 ^ 0xA001*(crc&1)
		}
	}
	return crc
}

// answerSize returns the size of the frame that starts with these three bytes, or 0 if no answer starts so.
func answerSize(head []byte) int {
	switch function := head[1] &^ exceptionFlag; {
	case function != echoFunction && (function < byte(Coil) || function > byte(Input)):
		return 0
	case function != head[1]:
		return rtuOverhead + 2
	case function == echoFunction:
		return rtuOverhead + len(request{})
	}
	return rtuOverhead + 2 + int(head[2])
}

// cutFrame returns the first whole answer in data, if there is one, and what is left to look at. It goes by lengths
// and checksums, since USB adapters and the kernel blur the silences between frames, and so it passes over noise.
//
// A frame that starts like the request or like expected is waited for, so that its data is not searched for others.
// The request itself counts as a frame, since some adapters hear what they send.
func cutFrame(data, sent, expected []byte) (frame, rest []byte) {
	for i := 0; i+3 <= len(data); i++ {
		from := data[i:]
		size := answerSize(from)
		switch {
		case size > 0 && size <= len(from) && checksum(from[:size]) == 0:
			return from[:size], from[size:]
		case len(sent) > 0 && bytes.HasPrefix(from, sent):
			return from[:len(sent)], from[len(sent):]
		case bytes.HasPrefix(sent, from), size > len(from) && bytes.Equal(from[:3], expected):
			return nil, from
		}
	}
	return nil, data[max(0, len(data)-maxRTUFrame):]
}
