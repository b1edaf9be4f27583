package bus

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// Nothing in an RTU answer says which request it belongs to. So a unit that has left one unanswered is out of step,
// and none of its answers is used until it can owe no other. That is when it has sent back a random number, since it
// answers in order. One that cannot do that must answer something, and is then left alone until it has been quiet for
// twice as long as that took, within these multiples of the timeout.
const minQuiet, maxQuiet = 2, 10

type rtuState struct {
	unread []byte
	// busyUntil is when the last byte was on the line.
	busyUntil time.Time
	// hearsItself says that the adapter receives what it sends.
	hearsItself bool
	outOfStep   map[byte]*debt
}

// A debt is what is known of a unit that is out of step.
type debt struct {
	// since is when its first unanswered request was sent. first and last are when it was heard from after that.
	since, first, last time.Time
	probes             int
}

// Settling is the error of a device that has been heard from again, and may be asked at that time.
type Settling struct{ Until time.Time }

func (Settling) Error() string {
	return "an answer came late or was lost, and more may be on their way; if this goes on, raise timeout"
}

func (d *Device) exchangeRTU(ctx context.Context, s Span) ([]byte, error) {
	state := &d.line.rtu
	if err := d.awaitSilence(ctx); err != nil {
		return nil, err
	}
	if owed := state.outOfStep[d.unit]; owed != nil {
		if err := d.getInStep(ctx, owed, s); err != nil {
			return nil, err
		}
		delete(state.outOfStep, d.unit)
	}
	sent := time.Now()
	answer, err := d.askFor(ctx, s)
	if err != nil {
		if state.outOfStep == nil {
			state.outOfStep = map[byte]*debt{}
		}
		state.outOfStep[d.unit] = &debt{since: sent}
	}
	return answer, err
}

func (d *Device) getInStep(ctx context.Context, owed *debt, s Span) error {
	if owed.first.IsZero() {
		if echoed, err := d.probe(ctx, owed, s); echoed {
			return d.awaitSilence(ctx)
		} else if owed.first.IsZero() {
			return err
		}
	}
	// On a busy host, the last look at the line may have met its short deadline before it read anything.
	if err := d.awaitSilence(ctx); err != nil {
		return err
	}
	quiet := min(max(2*owed.first.Sub(owed.since), minQuiet*d.timeout), maxQuiet*d.timeout)
	if until := owed.last.Add(quiet); time.Now().Before(until) {
		return Settling{until}
	}
	return nil
}

// probe sends echoes and reads by turns, since some devices ignore a function that they lack.
func (d *Device) probe(ctx context.Context, owed *debt, s Span) (echoed bool, err error) {
	if owed.probes++; owed.probes%2 == 0 {
		_, err = d.askFor(ctx, s)
		return false, err
	}
	echo := newRequest(echoFunction, 0, uint16(rand.Uint32()))
	answer, err := d.ask(ctx, echo, echo[:2], len(echo), func(answer []byte) bool {
		return bytes.Equal(answer, echo[:]) || answer[0] == echoFunction|exceptionFlag
	})
	if errors.Is(err, ErrNoAnswer) {
		err = errors.New(err.Error()) // ErrNoAnswer would blame the span, which was not asked for.
	}
	return bytes.Equal(answer, echo[:]), err
}

func (d *Device) askFor(ctx context.Context, s Span) ([]byte, error) {
	start := []byte{byte(s.Table), byte(s.size())}
	return d.ask(ctx, s.request(), start, len(start)+s.size(), func(answer []byte) bool {
		return bytes.HasPrefix(answer, start) || answer[0] == start[0]|exceptionFlag
	})
}

// ask sends a request, and returns the unit's first answer that fits. A good one has that start and size.
func (d *Device) ask(ctx context.Context, r request, start []byte, size int, fits func([]byte) bool) ([]byte, error) {
	l, sent := d.line, rtuFrame(d.unit, r)
	defer l.within(ctx, d.timeout+l.settings.sending(len(sent)+rtuOverhead+size))()
	if _, err := l.conn.Write(sent); err != nil {
		return nil, d.failedRTU(err, false)
	}
	// A copy of a read can only be the adapter's. One of an echo is, if the adapter is known to make them.
	copyDue := r[0] != echoFunction || l.rtu.hearsItself
	expected := append([]byte{d.unit}, start...)
	for {
		frame, err := l.receive(sent, expected)
		switch {
		case err != nil:
			return nil, d.failedRTU(err, len(l.rtu.unread) > 0)
		case copyDue && bytes.Equal(frame, sent):
			copyDue, l.rtu.hearsItself = false, true
			continue
		}
		l.rtu.heard(frame[0])
		if answer := frame[1 : len(frame)-2]; frame[0] == d.unit && fits(answer) {
			return answer, nil
		}
	}
}

// awaitSilence discards what comes until the line has been silent long enough for a new frame.
func (d *Device) awaitSilence(ctx context.Context) error {
	l := d.line
	for limit := time.Now().Add(d.timeout + l.settings.sending(maxRTUFrame)); ctx.Err() == nil; {
		stop := l.within(ctx, l.settings.gap())
		frame, err := l.receive(nil, nil)
		switch stop(); {
		case err == nil:
			l.rtu.heard(frame[0])
		case !timedOut(err):
			return d.failedRTU(err, false)
		case time.Since(l.rtu.busyUntil) >= l.settings.gap():
			l.rtu.unread = nil
			return nil
		}
		if time.Now().After(limit) {
			return errors.New("the line is never silent; check its wiring, and that it has no other client")
		}
	}
	return ctx.Err()
}

// receive returns the next frame of any unit.
func (l *line) receive(sent, expected []byte) (frame []byte, err error) {
	state := &l.rtu
	for {
		if frame, state.unread = cutFrame(state.unread, sent, expected); frame != nil {
			return frame, nil
		}
		have := len(state.unread)
		state.unread = slices.Grow(state.unread, maxRTUFrame)
		n, err := l.conn.Read(state.unread[have : have+maxRTUFrame])
		if n == 0 && err != nil {
			return nil, err
		}
		state.unread, state.busyUntil = state.unread[:have+n], time.Now()
	}
}

func (r *rtuState) heard(unit byte) {
	if owed := r.outOfStep[unit]; owed != nil {
		if owed.last = time.Now(); owed.first.IsZero() {
			owed.first = owed.last
		}
	}
}

func (d *Device) failedRTU(err error, garbled bool) error {
	if !timedOut(err) {
		d.line.close()
		return fmt.Errorf("%w: %w", errClosed, err)
	}
	settings := "the converter's serial settings"
	if d.address.Port != "" {
		settings = "that the device has " + d.address.settings.String()
	} else {
		d.line.close() // The converter's cable may have been pulled.
	}
	if garbled {
		return fmt.Errorf("%w, only garbled bytes; check the wiring, and %s", ErrNoAnswer, settings)
	}
	return fmt.Errorf("%w within %s; check the wiring, unit, and %s", ErrNoAnswer, d.timeout, settings)
}
