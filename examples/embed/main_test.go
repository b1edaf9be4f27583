package main

import (
	"strings"
	"testing"
)

func TestPressesComeDue(t *testing.T) {
	var out strings.Builder
	if err := run("service.toml", &out); err != nil {
		t.Fatal(err)
	}
	const want = `{"press":"p1","strokes":2}
{"press":"p2","strokes":2}
`
	if out.String() != want {
		t.Errorf("printed\n%swant\n%s", &out, want)
	}
}
