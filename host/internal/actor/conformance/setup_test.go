package conformance

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/internal/must"
)

var enough = params{"label": "x"}

func describe(t *testing.T, newGuest abi.NewGuest, given params) *abi.Description {
	t.Helper()
	actor, err := abi.Load(newGuest, abi.Config{Params: given})
	must.OK(t, err)
	actor.Close()
	return actor.Description()
}

func TestDescription(t *testing.T) {
	want := &abi.Description{
		Name: "conformance", Summary: "Does what its records say",
		Fields: []string{"op", "name", "arg", "at", "id"}, Payload: true, Metadata: true,
		Values: []string{"cell"}, Collections: []string{"words", "numbers"},
		Ports: []string{"late", "alarm"}, Counters: []string{"unused", "seen"}, Losses: []string{"unused"},
		EventTimers: true, Merges: true, StateVersion: 2, UpgradesFrom: []uint32{1},
		Params: []abi.Param{
			{Name: "label", Type: "text", Help: "Some text", Required: true, ShapesState: true},
			{Name: "limit", Type: "float", Help: "A number", Default: json.RawMessage("80.5")},
			{Name: "count", Type: "int", Help: "A whole number", Default: json.RawMessage("3")},
			{Name: "strict", Type: "bool", Help: "A bool", Default: json.RawMessage("false")},
			{Name: "within", Type: "duration", Help: "A duration", Default: json.RawMessage(`"5s"`)},
			{Name: "tags", Type: "list", Help: "A list"},
			{Name: "point", Type: "table", Help: "A table"},
		},
		Problems: []abi.Problem{{Param: "label", Message: "is required"}},
	}
	eachGuest(t, func(t *testing.T, newGuest abi.NewGuest) {
		if got := describe(t, newGuest, nil); !reflect.DeepEqual(got, want) {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
	})
}

func TestParams(t *testing.T) {
	eachGuest(t, func(t *testing.T, newGuest abi.NewGuest) {
		for want, given := range map[string]params{
			`k {"label":"x","limit":80.5,"count":3,"strict":false,"within":5000000000,"x":0,"tags":[]}`: enough,
			`k {"label":"é","limit":2,"count":4,"strict":true,"within":5400000000000,"x":-1,"tags":["a","b"]}`: {
				"label": "é", "limit": 2, "count": 4.0, "strict": true, "within": "1h30m", "tags": []any{"a", "b"},
				"point": params{"x": -1},
			},
			// From the environment, everything is text.
			`k {"label":"7","limit":0.25,"count":71,"strict":true,"within":86400000000000,"x":5,"tags":[]}`: {
				"label": "7", "limit": "0.25", "count": "0071", "strict": "true",
				"within": "1d", "point": params{"x": "5"},
			},
		} {
			m := start(t, newGuest, given)
			m.send(do("params"))
			m.expect(want)
		}
	})
}

func TestProblems(t *testing.T) {
	eachGuest(t, func(t *testing.T, newGuest abi.NewGuest) {
		wrong := params{
			"label": 1, "limit": "warm", "count": 1.5, "strict": "maybe", "within": 5, "tags": "a", "point": true,
		}
		var refused []string
		for _, problem := range describe(t, newGuest, wrong).Problems {
			if strings.HasPrefix(problem.Message, "must be ") {
				refused = append(refused, problem.Param)
			}
		}
		if want := []string{
			"label", "limit", "count", "strict", "within", "tags", "point",
		}; !slices.Equal(refused, want) {
			t.Errorf("refused %q, want %q", refused, want)
		}

		got := describe(t, newGuest, params{"label": "x", "count": -1, "limt": 1}).Problems
		want := []abi.Problem{
			{Param: "count", Message: "must not be negative"},
			{Param: "limt", Message: `unknown param; did you mean "limit"?`},
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
