package store

import (
	"bytes"
	"slices"
)

// A BulkReader has a faster way to do GetAll. A Reader that wraps another should be one too.
type BulkReader interface {
	GetAll(keys [][]byte, found func(i int, value []byte) error) error
}

// GetAll calls found for each of the keys that has a value, in any order. A value
// is valid only during that call, which must not use the store.
func GetAll(s Reader, keys [][]byte, found func(i int, value []byte) error) error {
	if bulk, ok := s.(BulkReader); ok {
		return bulk.GetAll(keys, found)
	}
	for i, key := range keys {
		value, err := s.Get(key)
		if value != nil && err == nil {
			err = found(i, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// GetAll implements BulkReader.
func (b *Buffered) GetAll(keys [][]byte, found func(int, []byte) error) error {
	b.mu.RLock()
	defer b.mu.RUnlock()
	var older [][]byte
	var places []int
	for i, key := range keys {
		if c, ok := b.recent.Get(Change{Key: key}); !ok {
			older, places = append(older, key), append(places, i)
		} else if c.Value != nil {
			if err := found(i, c.Value); err != nil {
				return err
			}
		}
	}
	return GetAll(b.base, older, func(i int, value []byte) error { return found(places[i], value) })
}

// sorted returns the keys' places in order: a B+tree takes them many times faster so.
// Equal keys keep their order.
func sorted(keys [][]byte) []int32 {
	order := make([]int32, len(keys))
	for i := range order {
		order[i] = int32(i)
	}
	radixSort(keys, order, make([]int32, len(order)), 0)
	return order
}

// minRadix is the length from which sorting by counting beats comparing.
const minRadix = 32

// radixSort sorts the places of keys that agree in their first depth bytes. spare is as long as order.
func radixSort(keys [][]byte, order, spare []int32, depth int) {
	if len(order) < minRadix {
		slices.SortStableFunc(order, func(a, b int32) int { return bytes.Compare(keys[a][depth:], keys[b][depth:]) })
		return
	}
	depth += sharedBytes(keys, order, depth)
	// A key that has ended has the digit 0.
	digit := func(i int32) int {
		if key := keys[i]; depth < len(key) {
			return 1 + int(key[depth])
		}
		return 0
	}
	var starts [1 + 256 + 1]int32
	for _, i := range order {
		starts[digit(i)+1]++
	}
	for d := range starts[1:] {
		starts[d+1] += starts[d]
	}
	ends := starts
	for _, i := range order {
		d := digit(i)
		spare[ends[d]] = i
		ends[d]++
	}
	copy(order, spare)
	for d := 1; d <= 256; d++ {
		if from, to := starts[d], ends[d]; to-from > 1 {
			radixSort(keys, order[from:to], spare[from:to], depth+1)
		}
	}
}

// sharedBytes returns for how long after depth all the keys agree.
func sharedBytes(keys [][]byte, order []int32, depth int) int {
	shared := keys[order[0]][depth:]
	for _, i := range order[1:] {
		for !bytes.HasPrefix(keys[i][depth:], shared) {
			shared = shared[:len(shared)-1]
		}
		if len(shared) == 0 {
			break
		}
	}
	return len(shared)
}
