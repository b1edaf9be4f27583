//go:build wasip1

// This guest has several kinds of ordinary work, each of which returns a checksum.
package main

import (
	"encoding/json"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strconv"
)

func main() {}

func text(seed uint32) []byte {
	random := rand.NewPCG(uint64(seed), 0)
	out := []byte{'{'}
	for i := range 56 {
		out = strconv.AppendInt(append(out, `"f`...), int64(i), 10)
		out = append(strconv.AppendUint(append(out, `":`...), random.Uint64()%1000, 10), ',')
	}
	return append(out[:len(out)-1], '}')
}

//go:wasmexport scan
func scan(seed uint32) (sum uint32) {
	line := text(seed)
	for range 200 {
		quoted := false
		for i, c := range line {
			if c == '"' {
				quoted = !quoted
			} else if c == ',' && !quoted {
				sum += uint32(i)
			}
		}
	}
	return sum
}

type detector interface{ changed(key, value int) bool }

type latest struct{ values []int }

//go:noinline
func (l *latest) changed(key, value int) bool {
	if key < 0 || l.values[key] == value {
		return false
	}
	l.values[key] = value
	return true
}

var detectors = []detector{&latest{make([]int, 100)}, &latest{make([]int, 100)}}

//go:wasmexport calls
func calls(seed uint32) (sum uint32) {
	for i := range 10000 {
		for _, d := range detectors {
			if d.changed(i%100, int(seed)+i/1000) {
				sum++
			}
		}
	}
	return sum
}

//go:wasmexport sort
func sort(seed uint32) (sum uint32) {
	numbers := rand.New(rand.NewPCG(uint64(seed), 0)).Perm(2000)
	slices.SortFunc(numbers, func(a, b int) int { return a%701 - b%701 })
	for _, n := range numbers {
		sum = sum*31 + uint32(n)
	}
	return sum
}

//go:wasmexport json
func roundTrip(seed uint32) uint32 {
	var fields map[string]float64
	if err := json.Unmarshal(text(seed), &fields); err != nil {
		panic(err)
	}
	out, _ := json.Marshal(fields)
	return crc32.ChecksumIEEE(out)
}

// unwind leaves and re-enters functions, as goroutines and panics make Go do.
//
//go:wasmexport unwind
func unwind(seed uint32) (sum uint32) {
	values := make(chan uint32)
	go func() {
		defer close(values)
		defer func() { values <- uint32(len(recover().(error).Error())) }()
		for i := seed % 100; ; i-- {
			values <- seed / i
		}
	}()
	for v := range values {
		sum += v
	}
	return sum
}
