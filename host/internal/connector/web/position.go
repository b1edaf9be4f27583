package web

import "github.com/brume-edge/brume/host/internal/base/wire"

// A position lists the last Seq of each batch that may have been sent.
const positionVersion = 1

func encodeEnds(ends []uint64) []byte {
	position := []byte{positionVersion}
	for _, end := range ends {
		position = wire.Uint(position, end)
	}
	return position
}

func parseEnds(position []byte) (ends []uint64, _ error) {
	if len(position) == 0 {
		return nil, nil
	}
	r := wire.NewReader(position, positionVersion)
	for r.More() {
		ends = append(ends, r.Uint())
	}
	return ends, r.Err()
}
