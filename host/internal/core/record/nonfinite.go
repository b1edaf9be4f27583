package record

import "bytes"

// IsNotFinite reports whether text is how some program writes NaN or an infinity, with or without a sign.
func IsNotFinite(text []byte) bool {
	_, text = cutSign(text)
	if len(text) < len("nan") || len(text) > len("nan(snan)") {
		return false
	}
	switch string(text) {
	case "NaN", "nan", "NAN", "inf", "Inf", "INF", "Infinity", "infinity", "INFINITY", "nan(ind)", "nan(snan)":
		return true
	}
	// Older Windows programs write 1.#INF00 and 1.#QNAN.
	return text[2] == '#' && (bytes.HasPrefix(text, []byte("1.#IN")) || bytes.HasPrefix(text, []byte("1.#QNAN")))
}
