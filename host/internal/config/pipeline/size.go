package pipeline

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

var (
	sizeSyntax = regexp.MustCompile(`^([0-9]{1,19}(?:\.[0-9]{1,9})?) *([a-z]*)$`)
	sizeUnits  = map[string]int64{
		"": 1, "b": 1,
		"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
		"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
	}
)

// ParseSize reads a number of bytes, such as "64MiB", "1.5GB" or "4096".
func ParseSize(text string) (int64, error) {
	match := sizeSyntax.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil || sizeUnits[match[2]] == 0 {
		return 0, fmt.Errorf(`%q is not a size; write it as "64MiB", "1GB" or a number of bytes`, text)
	}
	size, _ := new(big.Rat).SetString(match[1])
	size.Mul(size, new(big.Rat).SetInt64(sizeUnits[match[2]]))
	whole := new(big.Int).Quo(size.Num(), size.Denom())
	if !whole.IsInt64() {
		return 0, fmt.Errorf("%q is too large", text)
	}
	return whole.Int64(), nil
}

// FormatSize writes a size exactly, in the largest binary unit that divides it.
func FormatSize(size int64) string {
	unit := "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if size == 0 || size%1024 != 0 {
			break
		}
		size, unit = size/1024, larger
	}
	return strconv.FormatInt(size, 10) + unit
}
