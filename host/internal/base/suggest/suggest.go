// Package suggest finds the name that a user probably meant.
package suggest

import (
	"strconv"
	"strings"
)

// maxListed bounds the names in one message.
const maxListed = 20

// Nearest returns the known name that is closest to word, or "" if none is close.
func Nearest(word string, known []string) string {
	best, least := "", len(word)/3+2
	for _, name := range known {
		if d := distance(strings.ToLower(word), strings.ToLower(name)); d < least && d < len(name) {
			best, least = name, d
		}
	}
	return best
}

// DidYouMean ends a message about an unknown word with the nearest known name. It is "" if none is close.
func DidYouMean(word string, known []string) string {
	if name := Nearest(word, known); name != "" {
		return "; did you mean " + strconv.Quote(name) + "?"
	}
	return ""
}

// Hint is DidYouMean, but lists all the known names if none is close.
func Hint(word string, known []string) string {
	if hint := DidYouMean(word, known); hint != "" || len(known) == 0 {
		return hint
	}
	return "; choose from " + List(known)
}

// List joins names for a message, and cuts a long list short.
func List(names []string) string {
	if len(names) <= maxListed {
		return strings.Join(names, ", ")
	}
	return strings.Join(names[:maxListed], ", ") + " and " + strconv.Itoa(len(names)-maxListed) + " more"
}

// distance counts the insertions, deletions, changes and swaps of neighbours that turn a into b.
func distance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range len(b) {
			change := old[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, old[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
