package record

import "strconv"

// Widen returns the float64 with the same shortest decimal as f, so that 0.1 does not become 0.10000000149.
func Widen(f float32) float64 {
	var buf [32]byte
	wide, _ := strconv.ParseFloat(string(strconv.AppendFloat(buf[:0], float64(f), 'e', -1, 32)), 64)
	return wide
}
