package tag

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestABoardFollowsItsTags(t *testing.T) {
	var b Board
	b.Set("a", 1, []byte("1.5"), Good)
	b.Set("b", 1, []byte("true"), Good)
	if !b.Fail("b", 2, "refused") || b.Fail("b", 3, "refused") {
		t.Error("only the first failure is news")
	}
	b.Outdate()
	want := []Reading{{"a", "1.5", 1, Stale, ""}, {"b", "null", 3, Bad, "refused"}}
	if got := b.List(10); !slices.Equal(got, want) || b.Counts() != (Counts{Bad: 1, Stale: 1}) {
		t.Errorf("got %v, %v", got, b.Counts())
	}
	b.Set("b", 4, []byte("false"), Uncertain)
	if got := b.List(10)[1]; got != (Reading{"b", "false", 4, Uncertain, ""}) || b.Fail("b", 5, "again") {
		t.Errorf("got %v, or a tag that flaps is news again", got)
	}
}

func TestABoardIsBoundedAndShowsFaultsFirst(t *testing.T) {
	var b Board
	for i := range MaxTags + 10 {
		b.Set(strconv.Itoa(i), 1, []byte("1"), Good)
	}
	b.Set("0", 1, []byte(`["`+strings.Repeat("é", MaxText)+`"]`), Good)
	b.Fail("5000", 1, "refused")
	got := b.List(3)
	if len(got) != 3 || got[1].Name != "1" || got[2].Name != "5000" || b.Counts()[Good] != MaxTags-1 {
		t.Fatalf("got %v, %v", got, b.Counts())
	}
	if long := got[0].Value; len(long) > 2*MaxText || !json.Valid([]byte(long)) {
		t.Errorf("a long value is %s", long)
	}
}
