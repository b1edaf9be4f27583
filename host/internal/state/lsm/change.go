package lsm

import (
	"bytes"
	"encoding/binary"
)

// A Change sets a key's value, which is never empty, or with a nil Value removes the key.
type Change struct{ Key, Value []byte }

// A Range is the keys with From <= key < To. A nil To has no end.
type Range struct {
	From, To []byte
	Reverse  bool
}

// Holds reports whether key is in the range.
func (r Range) Holds(key []byte) bool {
	return bytes.Compare(key, r.From) >= 0 && (r.To == nil || bytes.Compare(key, r.To) < 0)
}

// A run is changes in the order of their keys, with no key twice. It is not changed once it is made.
type run []Change

// changeOverhead is the memory that a Change takes besides its bytes.
const changeOverhead = 48

// newRun sorts changes. Of two to one key, the later stays.
func newRun(changes []Change) run {
	keys := make([][]byte, len(changes))
	for i, c := range changes {
		keys[i] = c.Key
	}
	r := make(run, 0, len(changes))
	for _, i := range sorted(keys) {
		if n := len(r); n > 0 && bytes.Equal(r[n-1].Key, keys[i]) {
			r = r[:n-1]
		}
		r = append(r, changes[i])
	}
	return r
}

// search returns the place of the first key that is not before key, and whether it is that key.
func (r run) search(key []byte) (int, bool) {
	low, high := 0, len(r)
	for low < high {
		if mid := int(uint(low+high) >> 1); string(r[mid].Key) < string(key) {
			low = mid + 1
		} else {
			high = mid
		}
	}
	return low, low < len(r) && bytes.Equal(r[low].Key, key)
}

// within returns the part of the run that is in a range.
func (r run) within(keys Range) run {
	if keys.To != nil {
		end, _ := r.search(keys.To)
		r = r[:end]
	}
	start, _ := r.search(keys.From)
	return r[start:]
}

// over returns the changes of r, and those of an older run that r does not replace, and the memory of the others.
func (r run) over(older run) (both run, replaced int64) {
	both = make(run, 0, len(r)+len(older))
	for len(r) > 0 && len(older) > 0 {
		order := bytes.Compare(r[0].Key, older[0].Key)
		if order <= 0 {
			both, r = append(both, r[0]), r[1:]
		} else {
			both = append(both, older[0])
		}
		if order == 0 {
			replaced += older[:1].memory()
		}
		if order >= 0 {
			older = older[1:]
		}
	}
	return append(append(both, r...), older...), replaced
}

// memory returns about how many bytes the run takes.
func (r run) memory() (size int64) {
	for _, c := range r {
		size += int64(len(c.Key) + len(c.Value) + changeOverhead)
	}
	return size
}

// appendChange appends the lengths of the key and the value, and then both.
func appendChange(dst []byte, c Change) []byte {
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(len(c.Key))), uint64(len(c.Value)))
	return append(append(dst, c.Key...), c.Value...)
}

// parseRun reads count changes that appendChange wrote. They point into data.
func parseRun(data []byte, count uint32) (run, error) {
	r := make(run, 0, min(count, uint32(len(data))))
	for len(data) > 0 {
		keySize, n := binary.Uvarint(data)
		valueSize, m := binary.Uvarint(data[max(n, 0):])
		if n <= 0 || m <= 0 || keySize > uint64(len(data)-n-m) || valueSize > uint64(len(data)-n-m)-keySize {
			return nil, errMalformed
		}
		data = data[n+m:]
		c, end := Change{Key: data[:keySize:keySize]}, keySize+valueSize
		if valueSize > 0 {
			c.Value = data[keySize:end:end]
		}
		r, data = append(r, c), data[end:]
	}
	return r, nil
}
