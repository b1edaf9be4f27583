package engine

import (
	"encoding/binary"

	"github.com/brume-edge/brume/host/internal/record"
)

// A keyClock is the time of one key of an input with watermark = "per_key".
type keyClock struct {
	latest, watermark int64
	// heard is the wall clock when its last record came.
	heard int64
}

// It is stored as an ABI value of kind bytes, so that it can be shown like any other.
var keyClockHead = []byte{8, 24, 0, 0, 0}

func keyClockOf(e *entry) keyClock {
	if len(e.Values[0]) != len(keyClockHead)+24 {
		return keyClock{record.NoTime, record.NoTime, record.NoTime}
	}
	at := func(i int) int64 { return int64(binary.LittleEndian.Uint64(e.Values[0][len(keyClockHead)+8*i:])) }
	return keyClock{at(0), at(1), at(2)}
}

func (in *input) setKeyClock(e *entry, c keyClock) {
	value := append(make([]byte, 0, 32), keyClockHead...)
	for _, t := range [...]int64{c.latest, c.watermark, c.heard} {
		value = binary.LittleEndian.AppendUint64(value, uint64(t))
	}
	in.keys.setValue(e, 0, value)
}

// observeKey takes in a time and returns the key's watermark.
func (in *input) observeKey(key []byte, t, now int64) (int64, error) {
	e, err := in.keys.get(key)
	if err != nil {
		return 0, err
	}
	c := keyClockOf(e)
	c.latest, c.heard = max(c.latest, t), now
	c.watermark = max(c.watermark, add(c.latest, -in.clock.delay))
	in.setKeyClock(e, c)
	return c.watermark, nil
}
