package abi

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/brume-edge/brume/internal/must"
)

func TestSetup(t *testing.T) {
	guest := &fakeGuest{description: encode(t, table{})}
	params := table{"z": []any{table{"x": int64(1)}, 2.5, true}, "at": time.Unix(1, 0), "s": "text"}
	if _, err := Load(guest.start, Config{Params: params, Sources: []string{"a", "b.late"}}); err != nil {
		t.Fatal(err)
	}
	got, _ := AppendJSON(nil, guest.setup)
	want := `{"params":{"at":"1970-01-01T00:00:01Z","s":"text","z":[{"x":1},2.5,true]},"sources":["a","b.late"]}`
	if string(got) != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
	if _, err := Load(guest.start, Config{Params: table{"at": time.Time{}}}); err == nil {
		t.Error("a time in the year 1 was passed on")
	}
}

func TestUnknownParamsAreProblems(t *testing.T) {
	guest := &fakeGuest{description: encode(t, table{
		"params":   []table{{"name": "limit", "default": 80.5}},
		"problems": []table{{"param": "limit", "message": "too\nlow"}},
		"fields":   []string{""},
		"future":   true,
	})}
	actor, err := Load(guest.start, Config{Params: table{"limit": 1, "limt": 2}})
	must.OK(t, err)
	d := actor.Description()
	want := []Problem{{"limit", "too low"}, {"limt", `unknown param; did you mean "limit"?`}}
	if !reflect.DeepEqual(d.Problems, want) || string(d.Params[0].Default) != "80.5" {
		t.Errorf("got %+v", d)
	}
	if _, err := actor.NewInstance(); err == nil {
		t.Error("an actor with problems was started")
	}
	actor.Close()
	actor.Close()
	if guest.closed != 1 {
		t.Errorf("the unused guest was closed %d times", guest.closed)
	}
}

func TestBadDescriptions(t *testing.T) {
	many := make([]string, MaxDeclared+1)
	for i := range many {
		many[i] = strconv.Itoa(i)
	}
	for want, description := range map[string]any{
		"not a table":             "hello",
		`port "errors"`:           table{"ports": []string{"errors"}},
		"holds a dot":             table{"ports": []string{"a.b"}},
		`value "a" twice`:         table{"values": []string{"a", "a"}},
		`param "a" twice`:         table{"params": []table{{"name": "a"}, {"name": "a"}}},
		"a field has no name":     table{"fields": []string{""}},
		"control character":       table{"counters": []string{"a\n"}},
		"longer than 255":         table{"collections": []string{strings.Repeat("c", 256)}},
		"not one of its counters": table{"counters": []string{"a"}, "losses": []string{"b"}},
		"1025 fields":             table{"fields": many},
		"1025 counters":           table{"counters": many},
		`member "state_version"`:  table{"state_version": -1},
		"passes the limit of 4 M": table{"summary": strings.Repeat("s", maxDescription)},
	} {
		guest := &fakeGuest{description: encode(t, description)}
		if _, err := Load(guest.start, Config{}); err == nil ||
			!strings.Contains(err.Error(), want) || guest.closed != 1 {
			t.Errorf("got %v with %d closed, want %q", err, guest.closed, want)
		}
	}
}

func TestFirstGuestIsReusedAndLaterOnesMustAgree(t *testing.T) {
	started := 0
	actor, err := Load(func(Imports) (Guest, error) {
		started++
		return &fakeGuest{description: encode(t, table{"payload": started > 2})}, nil
	}, Config{})
	must.OK(t, err)
	for want := 1; want <= 2; want++ {
		if _, err := actor.NewInstance(); err != nil || started != want {
			t.Fatalf("instance %d: %d guests, %v", want, started, err)
		}
	}
	if _, err := actor.NewInstance(); err == nil {
		t.Error("a guest with another description was accepted")
	}
}

func FuzzDescription(f *testing.F) {
	f.Add(encode(f, table{
		"name": "a\nb", "fields": []string{"x", "x"}, "values": []string{"v"}, "ports": []string{"late"},
		"counters": []string{"n"},
	}))
	f.Add(encode(f, table{
		"params":   []table{{"name": "limit", "default": 80.5, "help": "h"}},
		"problems": []table{{"param": "limit", "message": "low"}},
	}))
	f.Fuzz(func(t *testing.T, reply []byte) {
		d, err := decodeDescription(reply, nil)
		if err != nil {
			return
		}
		shown := []string{d.Name, d.Summary}
		for _, p := range d.Params {
			shown = append(shown, p.Name, p.Help)
		}
		for _, p := range d.Problems {
			shown = append(shown, p.Param, p.Message)
		}
		if len(d.Problems) == 0 {
			shown = slices.Concat(shown, d.Values, d.Collections, d.Ports, d.Counters)
			if slices.Contains(d.Ports, "errors") ||
				len(slices.Compact(slices.Sorted(slices.Values(d.Values)))) != len(d.Values) {
				t.Errorf("accepted %+v", d)
			}
		}
		if text := strings.Join(shown, ""); strings.ContainsFunc(text, unicode.IsControl) {
			t.Errorf("%q would reach a terminal", text)
		}
	})
}
