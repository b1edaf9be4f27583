package engine

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// A perKeyClock is the time of one key of an input with watermark = "per_key".
type perKeyClock struct {
	latest, watermark int64
	// heard is the wall clock when its last record came.
	heard int64
}

// A perKeyClock is stored as an ABI value of kind bytes, so that it can be shown like any other state.
var perKeyClockHead = []byte{8, 24, 0, 0, 0}

const perKeyClockSize = 5 + 3*8

// perKeyClockOf reads the clock without parsing the state: it is the only value, so it comes last.
func perKeyClockOf(e *entry) perKeyClock {
	state := e.state()
	return parsePerKeyClock(state[max(len(state)-perKeyClockSize, 0):])
}

func parsePerKeyClock(value []byte) perKeyClock {
	times, ok := bytes.CutPrefix(value, perKeyClockHead)
	if !ok || len(value) != perKeyClockSize {
		return perKeyClock{record.NoTime, record.NoTime, record.NoTime}
	}
	at := func(i int) int64 { return int64(binary.LittleEndian.Uint64(times[8*i:])) }
	return perKeyClock{at(0), at(1), at(2)}
}

func (in *input) setPerKeyClock(e *entry, c perKeyClock) {
	in.buf = append(in.buf[:0], perKeyClockHead...)
	for _, t := range [...]int64{c.latest, c.watermark, c.heard} {
		in.buf = binary.LittleEndian.AppendUint64(in.buf, uint64(t))
	}
	in.keys.edit(e, func(s *store.KeyState) { s.Values[0] = in.buf })
}

// observeKey takes in a time and returns the key's watermark.
func (in *input) observeKey(key []byte, t, now int64) (int64, error) {
	e, err := in.keys.get(key)
	if err != nil {
		return 0, err
	}
	c := perKeyClockOf(e)
	c.latest, c.heard = max(c.latest, t), now
	return in.raiseKey(e, c), nil
}

// raiseKey updates a clock's watermark from its latest time, stores the clock, and returns the watermark. A key that
// the input's ceiling holds back gets an event timer, by which Release finds it.
func (in *input) raiseKey(e *entry, c perKeyClock) int64 {
	reached := add(c.latest, -in.clock.delay)
	c.watermark = max(c.watermark, min(reached, in.clock.ceiling))
	in.setPerKeyClock(e, c)
	if c.watermark < reached {
		in.setTimer(e, record.EventClock, c.watermark+1)
	} else if in.keys.due(e, record.EventClock, record.EndOfTime) {
		in.setTimer(e, record.EventClock, record.EndOfTime)
	}
	in.watch(e)
	return c.watermark
}

// setTimer sets a key's one timer on a clock. EndOfTime removes it.
func (in *input) setTimer(e *entry, clock record.TimerClock, t int64) {
	in.keys.edit(e, func(s *store.KeyState) {
		s.Timers = slices.DeleteFunc(s.Timers, func(timer record.Timer) bool { return timer.Clock == clock })
		if t != record.EndOfTime {
			s.Timers = append(s.Timers, record.Timer{Time: t, Clock: clock})
		}
	})
}
