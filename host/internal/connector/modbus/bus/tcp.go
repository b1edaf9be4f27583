package bus

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// A TCP frame starts with a transaction number, a protocol number of 0, the length of the rest, and the unit.
const (
	tcpHeader = 7
	maxAnswer = 253
)

type tcpState struct {
	transaction uint16
	frame       [tcpHeader + maxAnswer]byte
}

var errNotModbus = errors.New("what came back is not Modbus TCP; check the port, " +
	`or write "rtu+tcp://" for a converter that passes on serial frames`)

// exchangeTCP closes the connection after any failure. That leaves a late answer nowhere to arrive, and is the only
// way to learn that a cable was pulled.
func (d *Device) exchangeTCP(ctx context.Context, s Span) ([]byte, error) {
	l := d.line
	stop := l.within(ctx, d.timeout)
	answer, err := l.tcp.exchange(l.conn, d.unit, s.request())
	if stop(); err == nil {
		return answer, nil
	}
	l.close()
	switch {
	case errors.Is(err, errNotModbus):
		return nil, err
	case timedOut(err):
		return nil, fmt.Errorf("%w within %s; check the cable and unit, or raise timeout", ErrNoAnswer, d.timeout)
	}
	return nil, fmt.Errorf("%w, since %w: %w", ErrNoAnswer, errClosed, err)
}

func (t *tcpState) exchange(c io.ReadWriter, unit byte, r request) ([]byte, error) {
	t.transaction++
	out := binary.BigEndian.AppendUint16(t.frame[:0], t.transaction)
	if _, err := c.Write(append(append(out, 0, 0, 0, byte(1+len(r)), unit), r[:]...)); err != nil {
		return nil, err
	}
	for {
		header := t.frame[:tcpHeader]
		if _, err := io.ReadFull(c, header); err != nil {
			return nil, err
		}
		size := int(binary.BigEndian.Uint16(header[4:])) - 1
		if binary.BigEndian.Uint16(header[2:]) != 0 || size < 2 || size > maxAnswer {
			return nil, errNotModbus
		}
		answer := t.frame[tcpHeader : tcpHeader+size]
		if _, err := io.ReadFull(c, answer); err != nil {
			return nil, err
		}
		// A device that is not behind a gateway may call itself 0 or 255, whatever it was called.
		if binary.BigEndian.Uint16(header) == t.transaction && slices.Contains([]byte{unit, 0, 255}, header[6]) {
			return answer, nil
		}
	}
}
