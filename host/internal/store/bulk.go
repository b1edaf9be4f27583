package store

import (
	"bytes"
	"slices"
)

// GetAll reads n keys, and calls found for each that has a value. Neither function may
// use the store. A key need last only until the next, and a value lasts only for its call.
func GetAll(s Reader, n int, key func(i int) []byte, found func(i int, value []byte) error) error {
	if l, ok := s.(*Local); ok {
		return l.getAll(n, key, found)
	}
	for i := range n {
		value, err := s.Get(key(i))
		if value != nil && err == nil {
			err = found(i, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sorted returns the changes' places in key order: a B+tree takes them many times faster so.
// Changes to one key keep their order.
func sorted(changes []Change) []int32 {
	order := make([]int32, len(changes))
	for i := range order {
		order[i] = int32(i)
	}
	radixSort(changes, order, make([]int32, len(order)), 0)
	return order
}

// minRadix is the length from which sorting by counting beats comparing.
const minRadix = 32

// radixSort sorts the places of changes whose keys agree in their first depth bytes. spare is as long as order.
func radixSort(changes []Change, order, spare []int32, depth int) {
	if len(order) < minRadix {
		slices.SortStableFunc(order, func(a, b int32) int { return bytes.Compare(changes[a].Key[depth:], changes[b].Key[depth:]) })
		return
	}
	depth += sharedBytes(changes, order, depth)
	// A key that has ended has the digit 0.
	digit := func(i int32) int {
		if key := changes[i].Key; depth < len(key) {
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
			radixSort(changes, order[from:to], spare[from:to], depth+1)
		}
	}
}

// sharedBytes returns for how long after depth all the keys agree.
func sharedBytes(changes []Change, order []int32, depth int) int {
	shared := changes[order[0]].Key[depth:]
	for _, i := range order[1:] {
		for !bytes.HasPrefix(changes[i].Key[depth:], shared) {
			shared = shared[:len(shared)-1]
		}
		if len(shared) == 0 {
			break
		}
	}
	return len(shared)
}
