package bus

import (
	"context"
	"errors"
	"time"

	"github.com/brume-edge/brume/host/internal/base/chans"
)

// lostShare is the inverse of the share of a line's time that lost devices may take from those that answer.
const lostShare = 10

// A device that has answered is lost once this many polls in a row have failed. One that never has is after the first.
const chances = 3

// A Device is one unit at an address. It serves one goroutine, but any may call Connected.
type Device struct {
	address Address
	unit    byte
	timeout time.Duration

	line  *line
	leave func()
	// answering says that its last poll succeeded, and chances is how many may fail before it is lost.
	answering bool
	chances   int
}

// NewDevice returns a device that has timeout to begin each answer. It connects to nothing yet. The caller closes it.
func NewDevice(a Address, unit byte, timeout time.Duration) *Device {
	d := &Device{address: a, unit: unit, timeout: timeout, chances: 1}
	d.line, d.leave = shareLine(a)
	return d
}

// Connected reports whether the line could be opened when that was last tried.
func (d *Device) Connected() bool { return d.line.up.Load() }

// Close gives up the device's share of the line.
func (d *Device) Close() {
	d.setAnswering(false)
	d.leave()
}

// A ReadFunc returns the bytes of a span: registers with the high byte first, or bits from the lowest of each byte.
// They are valid until the next call.
type ReadFunc func(Span) ([]byte, error)

// Poll waits for the device's turn on the line, and has the line to itself while it calls poll.
// An error from poll says that the device could not be read at all.
func (d *Device) Poll(ctx context.Context, poll func(ReadFunc) error) error {
	l, lost := d.line, d.chances == 0
	if lost {
		if err := acquire(ctx, l.retrying); err != nil {
			return err
		}
		defer func() { <-l.retrying }()
		if l.answering.Load() > 0 && !chans.Sleep(ctx, time.Until(l.retryAfter)) {
			return ctx.Err()
		}
	}
	if err := acquire(ctx, l.turn); err != nil {
		return err
	}
	defer func() { <-l.turn }()
	began := time.Now()
	err := poll(func(s Span) ([]byte, error) { return d.read(ctx, s) })
	if ctx.Err() != nil && err != nil {
		return ctx.Err()
	}
	if d.setAnswering(err == nil); err == nil {
		d.chances = chances
	} else if d.chances = max(0, d.chances-1); lost {
		l.retryAfter = time.Now().Add((lostShare - 1) * time.Since(began))
	}
	return err
}

func (d *Device) setAnswering(answering bool) {
	if answering && !d.answering {
		d.line.answering.Add(1)
	} else if !answering && d.answering {
		d.line.answering.Add(-1)
	}
	d.answering = answering
}

func (d *Device) read(ctx context.Context, s Span) ([]byte, error) {
	exchange := d.exchangeTCP
	if d.address.RTU {
		exchange = d.exchangeRTU
	}
	for {
		wasOpen := d.line.conn != nil
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := d.line.open(ctx, d.address, d.timeout); err != nil {
			return nil, err
		}
		answer, err := exchange(ctx, s)
		if err == nil {
			return s.values(answer)
		}
		// Devices close connections that have been idle, which shows only at the next request.
		if !wasOpen || !errors.Is(err, errClosed) {
			return nil, err
		}
	}
}

var errClosed = errors.New("the connection was lost")
