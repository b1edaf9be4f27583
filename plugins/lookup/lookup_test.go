package lookup

import (
	"slices"
	"strings"
	"testing"

	"github.com/brume-edge/brume/sdk/go/actortest"
)

func TestAddsTheRow(t *testing.T) {
	h := actortest.New(t, New, actortest.Params{"table": "assets.csv", "on": "id"})
	h.SetTable("table", map[string]string{"7": `{"name":"lathe"}`, "007": `{"name":"press"}`, "1.10": `{"name":"saw"}`})
	lacking := []string{`{"id":1.1}`, `{"id":"7.0"}`, `{"id":null}`, `{}`, `{"id":"` + strings.Repeat("7", 2000) + `"}`}
	h.SendJSON("a", `{"id":7}`, `{"id":"7","name":"old"}`, `{"id":7.0}`, `{"id":"007"}`, `{"id":1.10}`)
	h.SendJSON("a", lacking...)
	h.Want(`{"id":7,"name":"lathe"}`, `{"id":"7","name":"lathe"}`, `{"id":7.0,"name":"lathe"}`,
		`{"id":"007","name":"press"}`, `{"id":1.10,"name":"saw"}`)
	h.WantOn("missing", lacking...)
	if n := h.Counter("missing"); n != int64(len(lacking)) {
		t.Errorf("it counted %d records with no row", n)
	}
}

func TestWrongParams(t *testing.T) {
	if got := actortest.Problems(New, nil); !slices.Equal(got, []string{"on: is required", "table: is required"}) {
		t.Errorf("got %q", got)
	}
}
