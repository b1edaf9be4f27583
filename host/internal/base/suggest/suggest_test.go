package suggest

import "testing"

func TestHint(t *testing.T) {
	known := []string{"edges", "from", "parallelism"}
	for word, want := range map[string]string{
		"edge":       `; did you mean "edges"?`,
		"form":       `; did you mean "from"?`,
		"PARALELISM": `; did you mean "parallelism"?`,
		"kafka":      "; choose from edges, from, parallelism",
	} {
		if got := Hint(word, known); got != want {
			t.Errorf("Hint(%q) = %q, want %q", word, got, want)
		}
	}
}
