package outbox

import (
	"bytes"

	"github.com/brume-edge/brume/host/internal/base/wire"
)

// CheckChunk says why an entry of the space Outbox cannot be read, if it can't. rest follows the output's name in its
// key.
func CheckChunk(rest, value []byte) error {
	var b Buffer
	if err := b.add(value, 0, ""); err != nil {
		return err
	}
	if start, end, _ := openChunk(value); !bytes.Equal(rest, chunkKey(nil, end.seq)) ||
		start.seq+uint64(len(b.Records)) != end.seq {
		return wire.ErrMalformed
	}
	return nil
}

// CheckCursor is CheckChunk for the space Cursors.
func CheckCursor(rest, value []byte) (err error) {
	if len(rest) > 0 {
		_, err = parseRun(rest, value)
	} else {
		_, err = parseCursor(value)
	}
	return err
}

// WithoutPosition returns a stored cursor, less the output's own position.
func WithoutPosition(value []byte) ([]byte, error) {
	c, err := parseCursor(value)
	c.position = nil
	return c.encode(), err
}
