package lsm

import (
	"bytes"
	"slices"
)

// sorted returns the keys' places in the order of the keys. Equal keys keep their order.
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
