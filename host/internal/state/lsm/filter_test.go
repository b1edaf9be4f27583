package lsm

import (
	"fmt"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

func TestAFilterHasItsKeysAndFewOthers(t *testing.T) {
	const keys = 10_000
	var hashes []uint64
	for i := range 11 * keys {
		hashes = append(hashes, hashKey(fmt.Append(nil, "machine-", i)))
	}
	f, others := newFilter(hashes[:keys]), 0
	for i, hash := range hashes {
		if i < keys {
			must.Equal(t, f.mayHave(hash), true)
		} else if f.mayHave(hash) {
			others++
		}
	}
	if others > 10*keys/300 {
		t.Errorf("it has %d of %d other keys", others, 10*keys)
	}
}
