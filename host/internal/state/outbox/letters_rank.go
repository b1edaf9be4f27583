package outbox

import (
	"hash/maphash"
	"math/bits"
	"strings"

	"github.com/brume-edge/brume/host/internal/state/store"
)

const maxRank = 64

// rank gives a letter its place in the order of dropping, from the bytes that its source has written so far.
// It goes up each time those double. A flood's last rank is open-ended, so that its newest letters stay.
func rank(written, limit int64) uint8 {
	return uint8(bits.Len64(uint64(max(min(written, limit/2), 1))))
}

// maxSources bounds how many keys are told apart. Further ones count with their topic or
// file, and as many topics and files further, with their node.
const maxSources = 1 << 15

// sources has the bytes of letters that each source has written in this run.
type sources map[source]int64

// A source is the hash of a node, a topic or file, and a key.
type source uint64

var seed = maphash.MakeSeed()

// of returns a letter's source. more has those that are not in s yet.
func (s sources) of(letter *store.DeadLetter, more sources) source {
	topic := withoutPosition(letter.Origin)
	for i, names := range [][]string{{letter.Node, topic, string(letter.Key)}, {letter.Node, topic}} {
		id := source(maphash.String(seed, strings.Join(names, "\x00")))
		if s[id] > 0 || more[id] > 0 || len(s)+len(more) < (i+1)*maxSources {
			return id
		}
	}
	return source(maphash.String(seed, letter.Node))
}

// withoutPosition cuts an ending such as " line 7" or " offset 52" from a record's origin.
func withoutPosition(origin string) string {
	unit, numbered := strings.CutSuffix(strings.TrimRight(origin, "0123456789"), " ")
	if name, ok := strings.CutSuffix(strings.TrimRight(unit, "abcdefghijklmnopqrstuvwxyz"), " "); ok && numbered {
		return name
	}
	return origin
}
