package selection

import (
	"slices"
	"testing"

	"github.com/brume-edge/brume/sdk/go/actortest"
)

type params = actortest.Params

func TestFilters(t *testing.T) {
	h := actortest.New(t, New, params{"where": "motor.temp > 80"})
	h.SendJSON("a", `{"motor":{"temp":80}}`, `{"motor":{"temp":"81"},"n":1}`, `{}`, `{"motor.temp":90}`)
	h.Want(`{"motor":{"temp":"81"},"n":1}`, `{"motor.temp":90}`)
}

func TestCalculates(t *testing.T) {
	h := actortest.New(t, New, params{"where": "on", "fields": params{
		"power": "volts * amps", "machine": "key()", "line": 2, "at": "time()",
	}})
	h.SendJSON("a", `{"on":1,"volts":230,"amps":1.5}`, `{"on":0}`, `{"on":true,"volts":230}`)
	h.Want(`{"at":"1970-01-01T00:00:00Z","line":2,"machine":"a","power":345}`,
		`{"at":"1970-01-01T00:00:00Z","line":2,"machine":"a","power":null}`)
}

func TestCopiedNumbersKeepTheirSpelling(t *testing.T) {
	for want, fields := range map[string]any{
		`{"v":1.10,"w":null}`:            []string{"v", "w"},
		`{"a":1.10,"b":"v1.10","c":2.2}`: params{"a": "if(v > 1, v, 0)", "b": "concat('v', v)", "c": "v * 2"},
	} {
		h := actortest.New(t, New, params{"fields": fields})
		h.SendJSON("a", `{"v":1.10}`)
		if got := h.Take(""); len(got) != 1 || got[0].Payload != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

func TestAdds(t *testing.T) {
	h := actortest.New(t, New, params{"add": params{"temp": "temp / 10", "hot": "temp > 800"}})
	h.SendJSON("a", `{"temp":815,"n":1}`)
	h.Want(`{"n":1,"temp":81.5,"hot":true}`)
}

func TestWrongParams(t *testing.T) {
	for want, given := range map[string]params{
		"where: is required, unless there is fields or add":              {},
		`where: at character 3: expected an operator, not "="; write ==`: {"where": "a = 1"},
		"where: must be text in quotes, not 5":                           {"where": 5},
		"fields: must name at least one field":                           {"fields": params{}},
		`fields: must be a table, not "a"`:                               {"fields": "a"},
		"fields.1: repeats a": {"fields": []string{"a",
			"a"}},
		"fields.p: at character 4: expected a field or a value, but the expression ends": {
			"fields": params{"p": "a *"},
		},
		"add: cannot go with fields, which lists all that is emitted; move these there": {
			"fields": []string{"a"}, "add": params{"b": "a"},
		},
	} {
		if got := actortest.Problems(New, given); !slices.Equal(got, []string{want}) {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}
