package window_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/brume-edge/brume/plugins/window"
	"github.com/brume-edge/brume/sdk/go/actor"
	"github.com/brume-edge/brume/sdk/go/actortest"
)

func abc(second, a, b, c int) actortest.Record {
	return actortest.Record{
		Key: "k", Time: actor.Time(second) * 1e9, Payload: fmt.Sprintf(`{"a":%d,"b":%d,"c":%d}`, a, b, c),
	}
}

func TestAnAggregateKeepsItsStateThroughAnEdit(t *testing.T) {
	for name, c := range map[string]struct {
		edited      aggregates
		open, after string
	}{
		"added": {aggregates{"a": "sum(a)", "b": "sum(b)", "c": "sum(c)"},
			`"a":2,"b":null,"c":200,"truncated":["b"]`, `"a":1,"b":10,"c":100`},
		"removed": {aggregates{"c": "sum(c)"}, `"c":200`, `"c":100`},
		"renamed": {aggregates{
			"z": "sum( a )", "c": "sum(c)", "y": "sum(a)",
		}, `"c":200,"y":2,"z":2`, `"c":100,"y":1,"z":1`},
		"replaced": {aggregates{"a": "sum(b)", "c": "max(c)"},
			`"a":null,"c":null,"truncated":["a","c"]`, `"a":10,"c":100`},
	} {
		t.Run(name, func(t *testing.T) {
			h := actortest.New(t, window.New,
				params{"size": "10s", "aggregates": aggregates{"a": "sum(a)", "c": "sum(c)"}})
			h.Send(abc(1, 1, 10, 100))
			h.Replace(window.New, params{"size": "10s", "aggregates": c.edited})
			h.Send(abc(2, 1, 10, 100), abc(11, 1, 10, 100))
			h.End()
			h.Want(result(0, 10, c.open), result(10, 20, c.after))
			if n := h.Counter("truncated"); n != 0 {
				t.Errorf("%d lists count as cut", n)
			}
		})
	}
}

// Whatever the edits, a figure is that of a run which always had the aggregate, or it is null and says so.
func TestEditsNeverGiveAWrongFigure(t *testing.T) {
	all := aggregates{
		"n": "count()", "a": "sum(a)", "b": "sum(b)", "c": "collect(c)", "d": "distinct(a)",
		"e": "last(b)", "f": "min(c)",
	}
	kinds := []params{
		{"size": "10s"}, {"size": "12s", "slide": "2s"}, {"size": "7s", "slide": "3s"},
		{"gap": "3s"}, {"count": 6, "every": 2},
	}
	whole, missing := 0, 0
	for seed := range uint64(100) {
		rng := rand.New(rand.NewPCG(seed, 0))
		with := func(some aggregates) params {
			p := maps.Clone(kinds[seed%uint64(len(kinds))])
			p["aggregates"] = some
			return p
		}
		steady, edited := actortest.New(t, window.New, with(all)), actortest.New(t, window.New, with(all))
		steady.MaxDelay, edited.MaxDelay = 15*time.Second, 15*time.Second
		const lastEdit = 60
		for i := range 120 {
			if i <= lastEdit && rng.IntN(10) == 0 {
				some := aggregates{"n": all["n"]}
				for _, name := range slices.Sorted(maps.Keys(all)) {
					if rng.IntN(3) > 0 {
						some[name] = all[name]
					}
				}
				edited.Replace(window.New, with(some))
			}
			record := abc(100+2*i-rng.IntN(12), rng.IntN(5), rng.IntN(50), i)
			steady.Send(record)
			edited.Send(record)
		}
		steady.End()
		edited.End()
		want, got := steady.Take(""), edited.Take("")
		if len(got) != len(want) {
			t.Fatalf("seed %d: %d results, want %d", seed, len(got), len(want))
		}
		for i := range got {
			var g, w map[string]json.RawMessage
			var flags struct {
				Start     time.Time
				Truncated []string
			}
			for text, into := range map[*string]any{
				&got[i].Payload: &g, &want[i].Payload: &w, new(got[i].Payload): &flags,
			} {
				if err := json.Unmarshal([]byte(*text), into); err != nil {
					t.Fatal(err)
				}
			}
			delete(g, "truncated")
			for name, value := range g {
				switch flagged := slices.Contains(flags.Truncated, name); {
				case !flagged && string(value) == string(w[name]):
					whole++
				case flagged && string(value) == "null" && name != "n" && flags.Start.Unix() <= 100+2*lastEdit:
					missing++
				default:
					t.Fatalf("seed %d: %s is wrong in\n%s\nwant\n%s", seed, name, got[i].Payload, want[i].Payload)
				}
			}
		}
	}
	if missing == 0 || whole < missing {
		t.Errorf("%d figures were whole, and %d missing", whole, missing)
	}
}

func TestAListThatWasCutStaysSoUnderAHigherLimit(t *testing.T) {
	lists := aggregates{"all": "collect(v)", "kinds": "distinct(v)"}
	h := actortest.New(t, window.New, params{"size": "10s", "max_values": 1, "aggregates": lists})
	h.Send(at(0, 1), at(1, 2), at(2, 3))
	h.Replace(window.New, params{"size": "10s", "max_values": 10, "aggregates": lists})
	h.End()
	h.Want(result(0, 10, `"all":[1,2],"kinds":[1,2],"truncated":["all","kinds"]`))
}
