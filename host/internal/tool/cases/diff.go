package cases

import (
	"bytes"
	stdjson "encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/base/console"
)

const (
	// maxShown bounds the lines of one difference, and maxWidth the characters of each.
	maxShown, maxWidth = 30, 400
	// lookAhead is how many records may be missing or extra before the rest no longer lines up.
	lookAhead = 50
)

// A Difference is an output, or the dead letters, not being as a step expects.
type Difference struct {
	file, what string
	line       int
	path       []string
	letters    bool
	want, got  []item
	same       func(want, got item) bool
}

// A hunk is a run of equal records, then those that differ.
type hunk struct{ equal, missing, extra []item }

// hunks lines the records up again at the nearest pair that is equal.
func (d Difference) hunks() (hunks []hunk) {
	for want, got := d.want, d.got; len(want)+len(got) > 0; {
		n := 0
		for n < min(len(want), len(got)) && d.same(want[n], got[n]) {
			n++
		}
		equal := want[:n]
		want, got = want[n:], got[n:]
		i, j := d.nearestPair(want, got)
		hunks = append(hunks, hunk{equal, want[:i], got[:j]})
		want, got = want[i:], got[j:]
	}
	return hunks
}

func (d Difference) nearestPair(want, got []item) (i, j int) {
	for distance := range lookAhead {
		for i := range distance + 1 {
			if j := distance - i; i < len(want) && j < len(got) && d.same(want[i], got[j]) {
				return i, j
			}
		}
	}
	return len(want), len(got)
}

// String is the diff, safe for a terminal.
func (d Difference) String() string {
	var lines []string
	line := 0
	for _, h := range d.hunks() {
		if n := len(h.equal); n > 1 {
			lines = append(lines, fmt.Sprintf("  (%d as expected)", n))
		} else if n == 1 {
			lines = append(lines, "  "+h.equal[0].String())
		}
		for i := range max(len(h.missing), len(h.extra)) {
			if i < len(h.missing) {
				if lines = append(lines, "- "+h.missing[i].String()); line == 0 {
					line = h.missing[i].line
				}
			}
			if i < len(h.extra) {
				lines = append(lines, "+ "+h.extra[i].String())
			}
			if i < min(len(h.missing), len(h.extra)) && !d.letters && len(lines) < maxShown {
				if fields := changedFields("", h.missing[i].members(), h.extra[i].members()); len(fields) > 0 {
					lines = append(lines, "    "+strings.Join(fields, "; "))
				}
			}
		}
	}
	if line == 0 {
		line = d.line
	}
	if len(lines) > maxShown {
		lines = append(lines[:maxShown], "  (and more)")
	}
	text := console.Plain(fmt.Sprintf("%s:%d: %s: expected %d (-), got %d (+)",
		d.file, line, d.what, len(d.want), len(d.got)))
	for _, line := range lines {
		if runes := []rune(line); len(runes) > maxWidth {
			line = string(runes[:maxWidth]) + "..."
		}
		text += "\n  " + console.Plain(line)
	}
	return text
}

// changedFields points at what differs between two objects.
func changedFields(prefix string, want, got map[string]any) (changes []string) {
	if want == nil || got == nil {
		return nil
	}
	all := maps.Clone(want)
	maps.Copy(all, got)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		w, wanted := want[name]
		g, came := got[name]
		wantMembers, _ := w.(map[string]any)
		gotMembers, _ := g.(map[string]any)
		switch {
		case !came:
			changes = append(changes, prefix+name+" is missing")
		case !wanted:
			changes = append(changes, prefix+name+" is not expected")
		case wantMembers != nil && gotMembers != nil:
			changes = append(changes, changedFields(prefix+name+".", wantMembers, gotMembers)...)
		case canonical(w) != canonical(g):
			changes = append(changes, prefix+name+" is "+jsonText(g)+", not "+jsonText(w))
		}
	}
	return changes
}

func jsonText(value any) string {
	var text bytes.Buffer
	e := stdjson.NewEncoder(&text)
	e.SetEscapeHTML(false)
	_ = e.Encode(value) // It came from JSON.
	return strings.TrimSpace(text.String())
}
