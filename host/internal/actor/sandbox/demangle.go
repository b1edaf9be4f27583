package sandbox

import (
	"regexp"
	"strconv"
	"strings"
)

var (
	rustHash = regexp.MustCompile(`::h[0-9a-f]{16}$`)
	// rustCrateID is as in "core[8d3a1f]::panicking".
	rustCrateID = regexp.MustCompile(`\[[0-9a-f]{4,16}\]::`)
	// rustPath matches the start of a plain path in the v0 scheme, up to its crate's name.
	rustPath    = regexp.MustCompile(`^_RI?(?:N[a-zA-Z])+C(?:s[0-9a-zA-Z]*_)?`)
	rustEscapes = strings.NewReplacer("..", "::", "_$LT$", "<", "$LT$", "<", "$GT$",
		">", "$LP$", "(", "$RP$", ")", "$RF$", "&",
		"$BP$", "*", "$C$", ",", "$u20$", " ", "$u5b$", "[", "$u5d$", "]", "_$u7b$", "{", "$u7b$", "{", "$u7d$", "}")
)

// demangle makes the name of a Rust function readable, and returns any other as it is.
func demangle(name string) string {
	if rest, ok := strings.CutPrefix(name, "_ZN"); ok {
		if parts := identifiers(rest, false); parts != nil {
			name = strings.Join(parts, "::")
		}
	} else if start := rustPath.FindString(name); start != "" {
		if parts := identifiers(name[len(start):], true); parts != nil {
			return strings.Join(parts, "::")
		}
	}
	if rustHash.MatchString(name) {
		return rustEscapes.Replace(rustHash.ReplaceAllString(name, ""))
	}
	return rustCrateID.ReplaceAllString(name, "::")
}

// identifiers reads a run of lengths and names. In the v0 scheme an underscore may part the two.
func identifiers(s string, v0 bool) (parts []string) {
	for {
		rest := strings.TrimLeft(s, "0123456789")
		n, err := strconv.Atoi(s[:len(s)-len(rest)])
		if v0 {
			rest = strings.TrimPrefix(rest, "_")
		}
		if err != nil || n == 0 || n > len(rest) {
			return parts
		}
		parts, s = append(parts, rest[:n]), rest[n:]
	}
}
