package main

import (
	"io"
	"testing"
)

func TestOnlyALeakIsNotFlat(t *testing.T) {
	missed := func(n int, held func(round int) holdings) int {
		rounds := make([]holdings, n)
		for i := range rounds {
			rounds[i] = held(i)
		}
		r := report{out: io.Discard}
		r.flat(rounds)
		return r.missed
	}
	steady := holdings{80, 10, 60, 20, 16}
	if n := missed(60, func(round int) holdings {
		switch {
		case round < 10:
			return holdings{}
		case round%5 == 0:
			return holdings{200, 50, 90, 30, 32}
		}
		return steady
	}); n != 0 {
		t.Errorf("warming up and some peaks missed %d targets", n)
	}
	// In each round: an instance, 8 bytes for each reading, a goroutine, a file, a module.
	for i, leak := range (holdings{2, mib(8 * 6000), 1, 1, 2}) {
		if n := missed(60, func(round int) holdings { h := steady; h[i] += leak * float64(round); return h }); n != 1 {
			t.Errorf("%s leaks, and %d targets were missed", resources[i].name, n)
		}
	}
}
