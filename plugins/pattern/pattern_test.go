package pattern

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/sdk/go/actor"
	"github.com/brume-edge/brume/sdk/go/actortest"
)

type table = actortest.Params

// is returns a step for the records of one letter, with more keys and values.
func is(letter string, more ...any) table {
	step := table{"name": letter, "where": "is == '" + letter + "'"}
	for pair := range slices.Chunk(more, 2) {
		step[pair[0].(string)] = pair[1]
	}
	return step
}

func second(n int) actor.Time { return actor.Time(n) * actor.Time(time.Second) }

// letters makes a record a second from words such as "a" or "a7", where 7 is the field v.
func letters(words string) (records []actortest.Record) {
	for i, word := range strings.Fields(words) {
		payload := fmt.Sprintf(`{"at":%d,"is":%q,"v":%q}`, i, word[:1], word[1:])
		records = append(records, actortest.Record{Key: "k", Time: second(i), Payload: payload})
	}
	return records
}

// matches writes each match as the seconds of its records.
func matches(t *testing.T, h *actortest.Harness) string {
	var all [][]int
	for _, r := range h.Take("") {
		var m struct{ Matched map[string][]struct{ At int } }
		if err := json.Unmarshal([]byte(r.Payload), &m); err != nil {
			t.Fatal(err)
		}
		var times []int
		for _, records := range m.Matched {
			for _, record := range records {
				times = append(times, record.At)
			}
		}
		slices.Sort(times)
		all = append(all, times)
	}
	return fmt.Sprint(all)
}

func TestMatching(t *testing.T) {
	for _, c := range []struct {
		name               string
		steps              []table
		words, skip, allow string
	}{
		{"eventually", []table{is("a"), is("b")}, "a a x b b", "[[0 3]]", "[[0 3] [1 3]]"},
		{"within includes its end", []table{is("a"), is("b")}, "a a x x x x b", "[[1 6]]", "[[1 6]]"},
		{"directly", []table{is("a"), is("b", "follows", "directly")}, "a x b a b", "[[3 4]]", "[[3 4]]"},
		{"a dead end hides no match", []table{
			is("a"), is("b"), is("c", "follows", "directly"),
		}, "a b x b c", "[[0 3 4]]", "[[0 3 4]]"},
		{"earlier steps", []table{
			is("a"), is("b"), is("c", "where", "is == 'c' && v > b.v"),
		}, "a b9 b1 c5", "[[0 2 3]]", "[[0 2 3]]"},
		{"in a row", []table{is("a", "min", 2, "follows", "directly")}, "a x a a a a",
			"[[2 3] [4 5]]", "[[2 3] [3 4] [4 5]]"},
		{"repeats up to max", []table{
			is("a"), is("b", "min", 2, "max", 3), is("c"),
		}, "a b b b b c a b c", "[[0 1 2 3 5]]", "[[0 1 2 3 5]]"},
		{"distinct", []table{is("a", "min", 3, "distinct", "v")}, "a1 a1 a2 a2 a3", "[[0 2 4]]", "[[0 2 4] [1 2 4]]"},
		{"absent between", []table{is("a"), is("x", "absent", true), is("b")}, "a x b a y b", "[[3 5]]", "[[3 5]]"},
		{"absent at the end", []table{is("a"), is("b", "absent", true)}, "a x x x x b a a x x x x x b a",
			"[[6] [7] [14]]", "[[6] [7] [14]]"},
	} {
		for overlap, want := range map[string]string{"skip": c.skip, "allow": c.allow} {
			t.Run(c.name+"/"+overlap, func(t *testing.T) {
				h := actortest.New(t, New, table{"steps": c.steps, "within": "5s", "overlap": overlap})
				for _, r := range letters(c.words) {
					h.Send(r)
					h.Restart()
				}
				h.End()
				if got := matches(t, h); got != want || len(h.Keys()) > 0 {
					t.Errorf("got %s, want %s; state is left for %q", got, want, h.Keys())
				}
			})
		}
	}
}

func TestWaitsForTheWatermark(t *testing.T) {
	steps := []table{
		{"name": "on", "from": "switch"}, {"name": "off", "from": "switch", "absent": true},
		{"name": "hot", "from": "heat"},
	}
	h := actortest.New(t, New, table{"steps": steps, "within": "5s"}, "switch", "heat")
	h.MaxDelay = 2 * time.Second
	h.Send(
		actortest.Record{Key: "k", Source: "heat", Time: second(9), Payload: `1`},
		actortest.Record{Key: "k", Source: "switch", Time: second(9), Payload: `2`},
		actortest.Record{Key: "k", Source: "switch", Time: second(6), Payload: `3`},
		actortest.Record{Key: "k", Source: "switch", Time: second(9), Payload: `{"cut`})
	h.AdvanceWatermark(second(9))
	h.Want()
	h.AdvanceWatermark(second(9) + 1)
	h.Want(`{"key":"k","start":"1970-01-01T00:00:09Z","end":"1970-01-01T00:00:09Z","matched":{"on":[2],"hot":[1]}}`)
	h.WantOn("late", `3`)
	if got := h.Rejections(); len(got) != 1 || len(h.Keys()) > 0 {
		t.Errorf("rejected %v; state is left for %q", got, h.Keys())
	}
}

func TestAbsenceEndsAtTheDeadline(t *testing.T) {
	h := actortest.New(t, New, table{"steps": []table{is("a"), is("b", "absent", true)}, "within": "5s"})
	h.Send(letters("a")...)
	h.AdvanceWatermark(second(5))
	h.Want()
	h.AdvanceWatermark(second(5) + 1)
	h.Want(`{"key":"k","start":"1970-01-01T00:00:00Z","end":"1970-01-01T00:00:05Z","matched":{"a":[{"at":0,"is":"a",` +
		`"v":""}]}}`)
}

func TestAFloodDropsTheLeastAdvanced(t *testing.T) {
	h := actortest.New(t, New, table{
		"steps": []table{is("a"), is("b"), is("c")}, "within": "1m", "max_partial": 3, "overlap": "allow",
	})
	h.Send(letters("a b a a a a a c b c")...)
	h.End()
	if got := matches(t, h); got != "[[0 1 7] [5 8 9] [6 8 9]]" || h.Counter("dropped") != 3 {
		t.Errorf("got %s, and dropped %d", got, h.Counter("dropped"))
	}
}

func TestLargeValuesCannotOutgrowTheState(t *testing.T) {
	h := actortest.New(t, New, table{
		"steps": []table{is("a"), is("b", "where", "is == 'b' && v == a.v")}, "within": "1m",
	})
	large := strings.Repeat("v", maxBytes/3)
	h.Send(letters("a" + large + " a" + large + " a" + large + " b" + large)...)
	h.End()
	if got := matches(t, h); got != "[[1 3]]" || h.Counter("dropped") != 1 {
		t.Errorf("got %s, and dropped %d", got, h.Counter("dropped"))
	}
}

func TestBadParams(t *testing.T) {
	for want, steps := range map[string][]table{
		`steps: must hold 1 to 64 steps`:                              {},
		`steps: may take at most 1024 records in all, not 1025`:       {is("a", "min", 1024), is("b")},
		`steps.0.name: must be letters, digits and _`:                 {is("a b")},
		`steps.1.name: is also the name of an earlier step`:           {is("a"), is("a")},
		`steps.0.where: at character 5: "b" names no earlier step;`:   {is("a", "where", "v > b.v"), is("b")},
		`steps.0.absent: cannot be set on the first step`:             {is("a", "absent", true), is("b")},
		`steps.1.min: does not apply to an absent step`:               {is("a"), is("b", "absent", true, "min", 2)},
		`steps.0.min: must be from 1 to 1024`:                         {is("a", "min", 0)},
		`steps.0.max: must be from 3 to 1024`:                         {is("a", "min", 3, "max", 2)},
		`steps.0.max: has no effect on the last step`:                 {is("a", "max", 2)},
		`steps.0.distinct: needs a step that repeats`:                 {is("a", "distinct", "v")},
		`steps.0.from: must be one of input, not "other"`:             {is("a", "from", "other")},
		`steps.0.follows: must be one of eventually, directly, not "`: {is("a", "follows", "soon")},
		`steps.0.when: is unknown`:                                    {is("a", "when", "v")},
	} {
		if got := actortest.Problems(New, table{"steps": steps, "within": "1s"}); len(got) != 1 ||
			!strings.HasPrefix(got[0], want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	got := actortest.Problems(New, table{"within": "0s", "max_partial": 0})
	if want := []string{
		"steps: is required", "within: must be positive", "max_partial: must be from 1 to 10000",
	}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestConditionsHaveTheWholeLanguage(t *testing.T) {
	h := actortest.New(t, New, actortest.Params{"within": "1m", "steps": []actortest.Params{
		{"name": "old", "where": "starts_with(key(), 'press') && ends_with(version, '.10')"},
		{"name": "new", "where": "text(version) != text(old.version) && (n - old.n) % 16 in (1, 2)"},
	}})
	for _, key := range []string{"press-1", "oven-1"} {
		h.SendJSON(key, `{"version":1.10,"n":15}`, `{"version":1.1,"n":5}`, `{"version":1.1,"n":0}`)
	}
	h.End()
	if got := h.Take(""); len(got) != 1 || got[0].Key != "press-1" || !strings.Contains(got[0].Payload, `"n":0`) {
		t.Errorf("got %v", got)
	}
}

func TestConditionsReadOnlyEarlierRecords(t *testing.T) {
	for where, want := range map[string]string{
		`a > gap.a`: `at character 5: step "gap" is absent, so it has no record to read`,
		`a > frist.a`: "at character 5: \"frist\" names no earlier step (those are first, gap); " +
			"for a field of this record, write `frist.a` in backticks",
	} {
		got := actortest.Problems(New, actortest.Params{"within": "1m", "steps": []actortest.Params{
			{"name": "first"}, {"name": "gap", "absent": true}, {"name": "last", "where": where},
		}})
		if len(got) != 1 || got[0] != "steps.2.where: "+want {
			t.Errorf("%s: got %q", where, got)
		}
	}
}
