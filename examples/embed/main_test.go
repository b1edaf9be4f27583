package main

import (
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/must"
)

func TestPressesComeDue(t *testing.T) {
	var out strings.Builder
	must.OK(t, run("service.toml", &out))
	const want = `{"press":"p1","strokes":2}
{"press":"p2","strokes":2}
`
	if out.String() != want {
		t.Errorf("printed\n%swant\n%s", &out, want)
	}
}
