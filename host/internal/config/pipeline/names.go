package pipeline

import (
	"fmt"
	"strings"
	"unicode"
)

// maxName bounds the characters in the name of a pipeline, node or group.
const maxName = 64

// isBare reports whether r may be in a TOML key without quotes.
func isBare(r rune) bool {
	return r == '-' || r == '_' || r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
}

// CheckName checks the name of a node or group, which ends up in headers, topics and file names.
func CheckName(name string) error {
	if name == "" || len(name) > maxName || strings.ContainsFunc(name, func(r rune) bool { return !isBare(r) }) {
		return fmt.Errorf("%q is not a valid name; use up to %d letters (a to z), digits, - and _", name, maxName)
	}
	return nil
}

// folderName returns the name nearest to name that is safe for a folder.
func folderName(name string) string {
	var safe strings.Builder
	for i, r := range []rune(strings.Trim(name, ". ")) {
		if i == maxName || safe.Len() > 2*maxName {
			break
		}
		if !isBare(r) && r != '.' && !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) {
			r = '-'
		}
		safe.WriteRune(r)
	}
	if safe.Len() == 0 {
		return "pipeline"
	}
	return strings.TrimRight(safe.String(), ".")
}
