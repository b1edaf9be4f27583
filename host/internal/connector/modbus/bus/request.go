// Package bus asks Modbus devices for their bits and registers, over TCP or a serial line. It cannot write to them.
//
// It follows the Modbus Application Protocol 1.1b3, Messaging on TCP/IP 1.0b, and Modbus over Serial Line 1.02.
package bus

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// A Table is one of a device's four address spaces. Its value is the code of the function that reads it.
type Table uint8

// The tables. The first two hold bits, and the others registers of 16 bits.
const (
	Coil Table = iota + 1
	Discrete
	Holding
	Input
)

func (t Table) String() string { return [...]string{"", "coil", "discrete", "holding", "input"}[t] }

// HasBits reports whether each address holds one bit.
func (t Table) HasBits() bool { return t <= Discrete }

// MaxCount is the most addresses that one request may cover.
func (t Table) MaxCount() int {
	if t.HasBits() {
		return 2000
	}
	return 125
}

// A Span is a run of addresses in one table.
type Span struct {
	Table        Table
	Start, Count int
}

// End is the address after the last.
func (s Span) End() int { return s.Start + s.Count }

// size is the number of bytes that its values take in an answer.
func (s Span) size() int {
	if s.Table.HasBits() {
		return (s.Count + 7) / 8
	}
	return 2 * s.Count
}

// A request is a function code and its two arguments, which is all that a read or an echo has.
type request [5]byte

func newRequest(function byte, first, second uint16) request {
	r := request{function}
	binary.BigEndian.PutUint16(r[1:], first)
	binary.BigEndian.PutUint16(r[3:], second)
	return r
}

func (s Span) request() request { return newRequest(byte(s.Table), uint16(s.Start), uint16(s.Count)) }

// exceptionFlag is set in the function code of an answer that holds an Exception.
const exceptionFlag = 0x80

// values returns the bytes of the span from an answer, which starts with its function code.
func (s Span) values(answer []byte) ([]byte, error) {
	switch size := s.size(); {
	case len(answer) == 2 && answer[0] == byte(s.Table)|exceptionFlag:
		if e := Exception(answer[1]); e != targetSilent {
			return nil, e
		}
		return nil, fmt.Errorf("%w: %w", ErrNoAnswer, targetSilent)
	case len(answer) != 2+size || answer[0] != byte(s.Table) || int(answer[1]) != size:
		return nil, fmt.Errorf("%w that fits the request", ErrNoAnswer)
	}
	return answer[2:], nil
}

// ErrNoAnswer is in the error for a request that was sent, and got neither values nor an Exception from the device.
var ErrNoAnswer = errors.New("no answer")

// An Exception is a device's or a gateway's reason for not doing as it was asked.
type Exception uint8

// The exceptions that callers tell apart.
const (
	IllegalAddress Exception = 0x02
	acknowledge    Exception = 0x05
	busy           Exception = 0x06
	noPath         Exception = 0x0A
	targetSilent   Exception = 0x0B
)

func (e Exception) Error() string {
	meanings := [256]string{
		0x01: "illegal function", IllegalAddress: "illegal data address", 0x03: "illegal data value",
		0x04: "device failure", acknowledge: "still working", busy: "the device is busy", 0x08: "memory parity error",
		noPath: "the gateway has no path to the unit", targetSilent: "the unit did not answer the gateway",
	}
	if meanings[e] == "" {
		return fmt.Sprintf("exception %d", uint8(e))
	}
	return fmt.Sprintf("%s (exception %d)", meanings[e], uint8(e))
}

// IsRefusal reports whether err is the device's objection to what was asked, so that another request may succeed.
func IsRefusal(err error) bool {
	e, ok := errors.AsType[Exception](err)
	return ok && e != acknowledge && e != busy && e != noPath && e != targetSilent
}
