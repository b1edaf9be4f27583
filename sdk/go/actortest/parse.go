package actortest

import (
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/brume-edge/brume/sdk/go/actor"
	"github.com/brume-edge/brume/sdk/go/internal/abi"
)

func (*host) Parse(as uint32, text []byte) ([]byte, bool) {
	var s scalar
	var ok bool
	switch as {
	case abi.ParseNumber:
		s, ok = parseNumber(strings.TrimSpace(string(text)))
	case abi.ParseDuration:
		s, ok = parseDuration(string(text))
	case abi.ParseTime:
		s, ok = parseTime(strings.TrimSpace(string(text)))
	case abi.ParseJSON:
		return unfold(string(text))
	}
	return s.append(nil), ok
}

func parseNumber(text string) (scalar, bool) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return intScalar(n), true
	}
	f, err := strconv.ParseFloat(text, 64)
	return floatScalar(f), err == nil && strings.Trim(text, "+-.eE0123456789") == ""
}

// parseDuration is time.ParseDuration, with d for 24 hours as a first unit.
func parseDuration(text string) (scalar, bool) {
	if days, rest, ok := strings.Cut(text, "d"); ok {
		n, err := strconv.ParseFloat(days, 64)
		if err != nil {
			return scalar{}, false
		}
		text = strconv.FormatFloat(24*n, 'f', -1, 64) + "h" + rest
	}
	d, err := time.ParseDuration(text)
	return intScalar(int64(d)), err == nil
}

func parseTime(text string) (scalar, bool) {
	if _, ok := parseNumber(text); ok {
		return parseEpoch(text)
	}
	for _, layout := range []string{
		time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly,
	} {
		if t, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			at := actor.TimeOf(t)
			return scalar{kind: actor.KindTime, bits: uint64(at)}, at.UTC().Equal(t) && !t.IsZero()
		}
	}
	return scalar{}, false
}

// parseEpoch reads a number below 10¹¹ as seconds, below 10¹⁴ as milliseconds, and so on down to nanoseconds.
func parseEpoch(text string) (scalar, bool) {
	n, ok := new(big.Rat).SetString(text)
	if !ok {
		return scalar{}, false
	}
	unit := int64(time.Second)
	for below := int64(1e11); unit > 1 && new(big.Rat).Abs(n).Cmp(big.NewRat(below, 1)) >= 0; below *= 1000 {
		unit /= 1000
	}
	n.Mul(n, big.NewRat(unit, 1))
	ns := new(big.Int).Quo(n.Num(), n.Denom())
	return scalar{kind: actor.KindTime, bits: uint64(ns.Int64())}, ns.IsInt64()
}
