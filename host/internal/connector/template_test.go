package connector

import (
	"errors"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
)

var sample = stream.Outgoing{
	Payload: []byte(`{"machine":"m/1","n":9007199254740993,"t":23.50,"on":true,"none":null,"at":{"line":"a"}}`),
	Key:     []byte("k1"),
	Meta: record.Meta{
		{Name: "tag", Value: []byte("temp"), Local: true, Field: true},
		{Name: "site", Value: []byte("north")},
		{Name: "site", Value: []byte("south")},
		{Name: "null"},
	},
}

func TestTemplateEscapesOnlyWhatItSubstitutes(t *testing.T) {
	bracket := func(dst, text []byte, _ string) []byte { return append(append(append(dst, '<'), text...), '>') }
	for text, want := range map[string]string{
		"a/{machine}/{machine}":                     "a/<m/1>/<m/1>",
		"{n} {t} {on} {at.line}":                    "<9007199254740993> <23.50> <true> <a>",
		"{key}/{tag}/{@site}":                       "<k1>/<temp>/<north>",
		`${! @brume_key }/${! @brume_time.type() }`: "<k1>/<timestamp>",
		"$SYS/{{é}}":                                "$SYS/{é}",
		`${! this.at.line }/${! @site }`:            "<a>/<north>",
		`${! {"a":"}"}.get("a") }{machine}`:         "<}><m/1>",
	} {
		template, err := NewTemplate(text, bracket)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if got, err := template.Append(nil, &sample); err != nil || string(got) != want {
			t.Errorf("%s gives %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestTemplateKeyPrefersTheField(t *testing.T) {
	template, _ := NewTemplate("{key}", nil)
	for _, c := range [][2]string{{`{"key":"field"}`, "field"}, {`{}`, "k1"}, {`not JSON`, "k1"}} {
		got, err := template.Append(nil, &stream.Outgoing{Payload: []byte(c[0]), Key: []byte("k1")})
		if err != nil || string(got) != c[1] {
			t.Errorf("%s gives %q, %v; want %q", c[0], got, err, c[1])
		}
	}
}

func TestTemplateNamesWhatHasNoValue(t *testing.T) {
	for _, text := range []string{"{absent}", "{none}", "{site}", "{@absent}", "{@null}"} {
		template, _ := NewTemplate(text, nil)
		if _, err := template.Append(nil, &sample); !errors.Is(err, ErrNoValue) ||
			!strings.Contains(err.Error(), text) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestTemplateRefusesBadSyntax(t *testing.T) {
	for _, text := range []string{"{a", "a}", "{}", "{@}", "{a{b}", "${! this.a", "${! nonsense( }"} {
		if _, err := NewTemplate(text, nil); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

func TestTemplateConstantAndOutline(t *testing.T) {
	constant, _ := NewTemplate("a/{{b}}", nil)
	if text, ok := constant.Constant(); !ok || text != "a/{b}" {
		t.Errorf("Constant() = %q, %v", text, ok)
	}
	varying, _ := NewTemplate("a/{b}/c", nil)
	if _, ok := varying.Constant(); ok || varying.Outline("x") != "a/x/c" {
		t.Errorf("constant: %v, outline: %q", ok, varying.Outline("x"))
	}
}
