package lsm

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestEqualKeysSortAsTheyCame(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	for _, n := range []int{0, 1, minRadix, 5000} {
		keys, want := make([][]byte, n), make([]int32, n)
		for i := range keys {
			key := []byte("shared")
			for range rng.IntN(6) {
				key = append(key, []byte{0, 1, 0xff}[rng.IntN(3)])
			}
			keys[i], want[i] = key, int32(i)
		}
		slices.SortStableFunc(want, func(a, b int32) int { return bytes.Compare(keys[a], keys[b]) })
		if !slices.Equal(sorted(keys), want) {
			t.Errorf("%d keys are out of order", n)
		}
	}
}
