package outbox

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// The space LetterIndex can be made again from the letters, so whatever renames or renumbers those leaves all of it
// out.
const indexVersion = 1

// totalsVersion 2 added the counts.
const totalsVersion = 2

// A Count is a number of dead letters, and how many of them are late records.
type Count struct{ Records, Late int64 }

// Plus returns the sum.
func (c Count) Plus(other Count) Count { return Count{c.Records + other.Records, c.Late + other.Late} }

// totals is the first entry of the index.
type totals struct {
	// through is the number of the last letter that was indexed.
	through uint64
	// bytes has the size of each node's letters.
	bytes map[string]int64
	// counts has each node's letters up to the number counted, whether or not they are indexed.
	counted uint64
	counts  map[string]Count
}

func newTotals() totals { return totals{bytes: map[string]int64{}, counts: map[string]Count{}} }

func readTotals(s store.Reader) (totals, error) {
	value, err := s.Get(store.LetterIndex.Key())
	if value == nil {
		return newTotals(), err
	}
	return parseTotals(value)
}

func parseTotals(value []byte) (totals, error) {
	r, version := wire.NewReaderUpTo(value, totalsVersion)
	t := newTotals()
	if t.through = r.Uint(); version > 1 {
		t.counted = r.Uint()
	}
	for r.More() {
		node := r.Text()
		if t.bytes[node] = r.Int(); version > 1 {
			t.counts[node] = Count{r.Int(), r.Int()}
		}
	}
	return t, r.Err()
}

func (t totals) change() store.Change {
	value := wire.Uint(wire.Uint([]byte{totalsVersion}, t.through), t.counted)
	for _, node := range slices.Sorted(maps.Keys(t.counts)) {
		c := t.counts[node]
		value = wire.Int(wire.Int(wire.Int(wire.String(value, node), t.bytes[node]), c.Records), c.Late)
	}
	return store.Change{Key: store.LetterIndex.Key(), Value: value}
}

func (t totals) clone() totals {
	return totals{t.through, maps.Clone(t.bytes), t.counted, maps.Clone(t.counts)}
}

// count adds n letters, which is negative for those that go.
func (t totals) count(node string, late bool, n int64) {
	c := t.counts[node]
	if c.Records += n; late {
		c.Late += n
	}
	if t.counts[node] = c; c.Records <= 0 {
		delete(t.counts, node)
	}
}

func (t totals) sum() (sum int64) {
	for _, size := range t.bytes {
		sum += size
	}
	return sum
}

func (t totals) largest(nodes []string) string {
	return slices.MaxFunc(nodes, func(a, b string) int { return cmp.Compare(t.bytes[a], t.bytes[b]) })
}

// An indexEntry stands for one letter. A node's entries are stored in the order in which its letters are dropped.
type indexEntry struct {
	node   string
	rank   uint8
	number uint64
	size   int64
}

func (e indexEntry) compare(other indexEntry) int {
	return cmp.Or(cmp.Compare(other.rank, e.rank), cmp.Compare(e.number, other.number))
}

func (e indexEntry) key() []byte {
	return binary.BigEndian.AppendUint64(append(store.LetterIndex.Of(e.node), ^e.rank), e.number)
}

func (e indexEntry) change() store.Change {
	return store.Change{Key: e.key(), Value: wire.Int([]byte{indexVersion}, e.size)}
}

// removal takes the letter out of the store too.
func (e indexEntry) removal() []store.Change {
	return []store.Change{{Key: e.key()}, {Key: store.DeadLetterKey(e.number)}}
}

// entryTail is the length of the rank and the number, which end an entry's key.
const entryTail = 1 + 8

func parseIndexEntry(key, value []byte) (indexEntry, error) {
	at := len(key) - entryTail
	if at < len(store.LetterIndex.Of("")) {
		return indexEntry{}, wire.ErrMalformed
	}
	r := wire.NewReader(value, indexVersion)
	return indexEntry{string(key[1 : at-1]), ^key[at], binary.BigEndian.Uint64(key[at+1:]), r.Int()}, r.Err()
}

// CheckLetterIndex says why an entry of the space LetterIndex cannot be read, if it can't.
func CheckLetterIndex(key, value []byte) (err error) {
	if len(key) == 1 {
		_, err = parseTotals(value)
	} else {
		_, err = parseIndexEntry(key, value)
	}
	return err
}

func eachIndexed(s store.Reader, node string, visit func(indexEntry) bool) error {
	var failure error
	err := s.Scan(store.Prefix(store.LetterIndex.Of(node)), func(key, value []byte) bool {
		var e indexEntry
		e, failure = parseIndexEntry(key, value)
		return failure == nil && visit(e)
	})
	return cmp.Or(err, failure)
}

// find returns the stored entry that has e's node and number. It tries the ranks that are in use, from
// the highest, where most letters of a flood are.
func (e indexEntry) find(s store.Reader) (indexEntry, error) {
	r := store.Prefix(store.LetterIndex.Of(e.node))
	for e.rank = maxRank; e.rank > 0; {
		r.From = e.key()
		key, value, err := store.First(s, r)
		if key == nil {
			return e, err
		}
		next, err := parseIndexEntry(key, value)
		if next.number == e.number || err != nil {
			return next, err
		}
		e.rank = min(next.rank, e.rank-1)
	}
	return e, nil
}
