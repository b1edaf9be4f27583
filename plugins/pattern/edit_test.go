package pattern

import (
	"testing"

	"github.com/brume-edge/brume/sdk/go/actortest"
)

func TestAnEditKeepsThePartialsOfUnchangedSteps(t *testing.T) {
	where := func(name, condition string) table { return table{"name": name, "where": condition} }
	// The edit comes after "a1 b2", of which the a is matched and the b still waits.
	for name, c := range map[string]struct {
		before, after []table
		want          string
		abandoned     int64
	}{
		"a later step is added": {[]table{is("a"), is("b"), is("c")},
			[]table{is("a"), is("b"), is("x"), is("c")}, "[[0 1 2 3]]", 0},
		"a later step is removed": {[]table{is("a"), is("b"), is("x"), is("c")},
			[]table{is("a"), is("b"), is("c")}, "[[0 1 3]]", 0},
		"a step reads another field": {[]table{is("a"), is("b")},
			[]table{is("a"), where("b", "v == 2 && is == 'b'")}, "[[0 1]]", 0},
		"steps are exchanged": {[]table{is("a"), is("b"), is("c")},
			[]table{is("b"), is("c"), is("a")}, "[[1 3 4]]", 1},
		"a step is put first": {[]table{is("a"), is("b")}, []table{is("x"), is("a"), is("b")}, "[]", 1},
		"an unsaved value is needed": {[]table{is("a"), is("b")},
			[]table{is("a"), where("b", "a.v == null")}, "[]", 1},
		"a saved value has moved": {[]table{
			is("a"), where("b", "a.at != 9 && a.v != 9"), is("c"),
		}, []table{is("a"), where("b", "v == a.v + 1")}, "[[0 1]]", 0},
		"a record had fitted no step": {[]table{is("a"), is("c", "follows", "directly")},
			[]table{is("a"), is("b", "follows", "directly")}, "[]", 0},
	} {
		t.Run(name, func(t *testing.T) {
			h := actortest.New(t, New, table{"within": "1m", "steps": c.before})
			records := letters("a1 b2 x3 c4 a5")
			h.Send(records[:2]...)
			h.Replace(New, table{"within": "1m", "steps": c.after})
			h.Send(records[2:]...)
			h.End()
			if got, abandoned := matches(t, h), h.Counter("abandoned"); got != c.want || abandoned != c.abandoned {
				t.Errorf("matched %s and abandoned %d, want %s and %d", got, abandoned, c.want, c.abandoned)
			}
		})
	}
}
