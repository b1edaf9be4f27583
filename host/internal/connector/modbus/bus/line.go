package bus

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"
)

// A line is a connection or a serial port. All devices at one address share it, in every pipeline of the process:
// a serial line can have only one client, and a gateway takes few.
type line struct {
	// users is guarded by lines.
	users int
	// turn is held by the device that is being polled, and guards the fields below. Waiters get it in order.
	turn chan struct{}
	conn conn
	// settings are those that the serial port has now.
	settings settings
	tcp      tcpState
	rtu      rtuState

	// up says that the last attempt to open it succeeded.
	up atomic.Bool
	// answering counts the devices whose last poll succeeded.
	answering atomic.Int32
	// retrying is held by the one lost device that may be tried next, and guards retryAfter.
	retrying   chan struct{}
	retryAfter time.Time
}

type conn interface {
	io.ReadWriteCloser
	SetDeadline(time.Time) error
}

var lines struct {
	sync.Mutex
	at map[Address]*line
}

// shareLine returns the line at an address, and the function that gives it up.
func shareLine(a Address) (l *line, leave func()) {
	a.settings = settings{}
	// One port may be known as /dev/ttyUSB0 and under /dev/serial/by-id.
	if port, err := filepath.EvalSymlinks(a.Port); a.Port != "" && err == nil {
		a.Port = port
	}
	lines.Lock()
	defer lines.Unlock()
	if l = lines.at[a]; l == nil {
		if lines.at == nil {
			lines.at = map[Address]*line{}
		}
		l = &line{turn: make(chan struct{}, 1), retrying: make(chan struct{}, 1)}
		lines.at[a] = l
	}
	l.users++
	return l, func() {
		lines.Lock()
		defer lines.Unlock()
		if l.users--; l.users == 0 {
			delete(lines.at, a)
			l.close()
		}
	}
}

// open makes the line ready for a device, unless it is.
func (l *line) open(ctx context.Context, a Address, timeout time.Duration) (err error) {
	if l.conn != nil && l.settings == a.settings {
		return nil
	}
	l.close()
	if a.Host != "" {
		// A name server or a lost first packet may well take longer than a device does.
		dialer := net.Dialer{Timeout: max(timeout, 3*time.Second)}
		l.conn, err = dialer.DialContext(ctx, "tcp", a.Host)
	} else {
		l.conn, err = openPort(a.Port, a.settings)
	}
	l.settings = a.settings
	l.up.Store(err == nil)
	return err
}

func (l *line) close() {
	if l.conn != nil {
		_ = l.conn.Close() // Nothing that was sent on it matters now.
	}
	l.conn, l.rtu.unread = nil, nil
}

// within sets the deadline of the line's reads and writes, and ends them sooner if ctx ends before the call to stop.
func (l *line) within(ctx context.Context, limit time.Duration) (stop func()) {
	c, interrupted := l.conn, make(chan struct{})
	// A deadline fails only on a closed line, which the next read or write reports.
	_ = c.SetDeadline(time.Now().Add(limit))
	unwatch := context.AfterFunc(ctx, func() {
		_ = c.SetDeadline(time.Now())
		close(interrupted)
	})
	return func() {
		if !unwatch() {
			<-interrupted
		}
	}
}

func timedOut(err error) bool { return errors.Is(err, os.ErrDeadlineExceeded) }

func acquire(ctx context.Context, lock chan<- struct{}) error {
	select {
	case lock <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
