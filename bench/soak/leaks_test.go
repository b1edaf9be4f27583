package soak

import (
	"io"
	"testing"

	"github.com/brume-edge/brume/bench/internal/lab"
)

func TestOnlyALeakIsNotFlat(t *testing.T) {
	missed := func(n int, held func(round int) usage) int {
		rounds := make([]usage, n)
		for i := range rounds {
			rounds[i] = held(i)
		}
		r := lab.Report{Out: io.Discard}
		checkGrowth(&r, rounds)
		return r.Missed
	}
	steady := usage{80, 10, 60, 20, 16}
	if n := missed(60, func(round int) usage {
		switch {
		case round < 10:
			return usage{}
		case round%5 == 0:
			return usage{200, 50, 90, 30, 32}
		}
		return steady
	}); n != 0 {
		t.Errorf("warming up and some peaks missed %d targets", n)
	}
	// In each round: an instance, 8 bytes for each reading, a goroutine, a file, a module.
	for i, leak := range (usage{2, lab.MiB(8 * 6000), 1, 1, 2}) {
		if n := missed(60, func(round int) usage { h := steady; h[i] += leak * float64(round); return h }); n != 1 {
			t.Errorf("%s leaks, and %d targets were missed", resources[i].name, n)
		}
	}
}
