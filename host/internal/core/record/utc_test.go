package record

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestTheShortCutAgreesWithPackageTime(t *testing.T) {
	rng, taken := rand.New(rand.NewPCG(1, 1)), 0
	for range 100_000 {
		at := time.Unix(0, rng.Int64N(7e18)).UTC().
			Truncate([]time.Duration{1, time.Millisecond, time.Second}[rng.IntN(3)])
		text := at.AppendFormat(nil, time.RFC3339Nano)
		if rng.IntN(2) == 0 {
			text[rng.IntN(len(text))] = "0123456789:-.TZ x"[rng.IntN(17)]
		}
		if got, ok := readUTC(text); ok {
			taken++
			if want, err := time.Parse(time.RFC3339Nano, string(text)); err != nil || got != want.UnixNano() {
				t.Fatalf("%s reads as %d, want %v, %v", text, got, want, err)
			}
		}
	}
	if taken < 50_000 {
		t.Errorf("only %d times took the short cut", taken)
	}
}
