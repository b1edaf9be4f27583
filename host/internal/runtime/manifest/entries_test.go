package manifest

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

func digestOfParam(value any) string { return digest(pipeline.Table{"p": value}, abi.Param{Name: "p"}) }

func fields(n int) (list []any) {
	for i := range n {
		list = append(list, fmt.Sprint("field <", i, ">"))
	}
	return list
}

func TestAnEarlierParamIsFoundFromItsDigest(t *testing.T) {
	type edit struct{ was, now any }
	long := fields(60)
	edits := []edit{
		{pipeline.Table{"a": "sum(a)", "d": "sum(d)"}, pipeline.Table{
			"a": "sum(a)", "b": "sum(b)", "d": "sum(d)", "é": "count()",
		}},
		{[]any{pipeline.Table{"x": "a", "y": "b"}}, []any{
			pipeline.Table{"x": "c", "y": "d"}, pipeline.Table{"x": "a", "y": "b"},
		}},
		{long[:40], long},
		{slices.Concat(long[30:31], long[:30], long[31:]), long},
	}
	for seed := range uint64(10) {
		rng, was := rand.New(rand.NewPCG(seed, 0)), fields(6)
		rng.Shuffle(len(was), func(i, j int) { was[i], was[j] = was[j], was[i] })
		edits = append(edits, edit{was[:1+rng.IntN(6)], fields(6)})
	}
	for _, c := range edits {
		e, _ := entriesOf(c.now)
		if got, found := e.search(digestOfParam(c.was)); !found || !reflect.DeepEqual(got, c.was) {
			t.Errorf("found %v, want %v", got, c.was)
		}
	}
	for _, now := range [][]any{fields(3), fields(1000)} {
		e, _ := entriesOf(now)
		if got, found := e.search(digestOfParam([]any{"removed"})); found {
			t.Errorf("found %v", got)
		}
	}
}

func TestKeepingIsRefusedWhereNamesWouldMove(t *testing.T) {
	describe := func(params pipeline.Table) Node {
		n := Node{Params: map[string]string{}}
		for name, value := range params {
			n.Params[name] = digestOfParam(value)
		}
		return n
	}
	for _, c := range []struct {
		was, now pipeline.Table
		want     string
	}{
		{pipeline.Table{"fields": []any{"a", "c"}}, pipeline.Table{"fields": []any{"a", "b", "c"}}, "fields"},
		{pipeline.Table{"fields": []any{"a", "c"}}, pipeline.Table{"fields": []any{"a", "c", "b"}}, ""},
		{pipeline.Table{"left": "a", "right": "b"}, pipeline.Table{"left": "b", "right": "a"}, "left and right"},
		{pipeline.Table{"left": "a", "right": "b"}, pipeline.Table{"left": "renamed", "right": "b"}, ""},
	} {
		if got := describe(c.was).misplaced(describe(c.now), c.now); got != c.want {
			t.Errorf("from %v to %v: got %q, want %q", c.was, c.now, got, c.want)
		}
	}
}
