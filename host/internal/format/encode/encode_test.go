package encode

import (
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format"
	"github.com/brume-edge/brume/host/internal/format/csv"
	"github.com/brume-edge/brume/internal/must"
)

var (
	asJSON = record.Format{Name: record.FormatJSON}
	asCSV  = record.Format{Name: "csv"}
	asRaw  = record.Format{Name: record.FormatRaw}
)

func list(s ...string) []string { return s }

func mustNew(t *testing.T, o Options) *Encoder {
	t.Helper()
	e, err := New(o)
	must.OK(t, err)
	return e
}

func TestMessage(t *testing.T) {
	for _, c := range []struct {
		options       Options
		payload, want string
	}{
		{Options{Fields: list("b.c", "n", "absent")}, `{"n":9007199254740993,"a":1,"b":{"c":[1, 2]}}`,
			`{"b.c":[1,2],"n":9007199254740993}`},
		{Options{IDField: "id"}, `{"id":"forged", "a":1.50}`, `{"a":1.50,"id":"s-1"}`},
		{Options{IDField: "id"}, `{}`, `{"id":"s-1"}`},
		{Options{IDField: "id"}, `23.5`, `{"value":23.5,"id":"s-1"}`},
		{Options{IDField: "id", Fields: list("id", "a")}, `{"id":0,"a":1}`, `{"a":1,"id":"s-1"}`},
		{Options{IDField: "id"}, `not json`, "unfit"},
		{Options{Fields: list("a")}, `{"a":`, "unfit"},
		{Options{Format: asCSV}, `{"a":1,"b":"x"}`, "a,b\n1,x"},
		{Options{Format: asCSV.With("columns", "b", "a")}, `{"a":1,"b":"x"}`, "x,1"},
	} {
		e := mustNew(t, c.options)
		for range 2 {
			got, err := e.Message(t.Context(), []byte("held"), []byte(c.payload), []byte("s-1"))
			if IsUnfit(err) {
				got = []byte("unfit")
			}
			if string(got) != c.want {
				t.Errorf("%s: got %q, %v; want %q", c.payload, got, err, c.want)
			}
		}
	}
}

func TestNullAndEmptyStayApart(t *testing.T) {
	for _, o := range []Options{{}, {IDField: "id"}, {Format: asCSV}} {
		e := mustNew(t, o)
		if got, err := e.Message(t.Context(), make([]byte, 0, 8), nil, nil); got != nil || err != nil {
			t.Errorf("nil became %q, %v", got, err)
		}
		if got, err := e.Message(t.Context(), nil, []byte{}, nil); got == nil || len(got) > 0 || err != nil {
			t.Errorf("empty became %#v, %v", got, err)
		}
	}
}

func TestUnchangedMessageIsNotCopied(t *testing.T) {
	payload := []byte("{ not parsed")
	if got, err := mustNew(t, Options{Format: asJSON}).Message(t.Context(), nil, payload, nil); err != nil ||
		&got[0] != &payload[0] {
		t.Errorf("got %q, %v", got, err)
	}
}

// write returns what the payloads add to a file, with "!" for each that is unfit.
func write(t *testing.T, o Options, head string, payloads ...string) string {
	t.Helper()
	f, err := mustNew(t, o).File([]byte(head))
	if err != nil {
		return err.Error()
	}
	var out []byte
	for _, payload := range payloads {
		if out, err = f.Append(t.Context(), out, []byte(payload), []byte("s-1")); IsUnfit(err) {
			out = append(out, '!')
		} else if err != nil {
			t.Fatal(err)
		}
	}
	return string(out)
}

func TestFile(t *testing.T) {
	for _, c := range []struct {
		options  Options
		head     string
		payloads []string
		want     string
	}{
		{Options{}, "", list("{\n  \"a\": 1\n}\n", "plain text", "two\nlines"),
			"{\"a\":1}\nplain text\n\"two\\nlines\"\n"},
		{Options{Format: asJSON}, "", list(`{"a": 1}`, "plain", "\xff"), "{\"a\":1}\n\"plain\"\n!"},
		{Options{Format: asRaw}, "", list("a\nb", "c\n", "\xff"), "a\nb\nc\n\xff\n"},
		{Options{Format: asCSV}, "", list(`{"a":`, `{"a":1,"b":2}`, `{"b":3,"a":null}`, `{"a":4,"c":5}`,
			`{"b":6}`, `{}`), "!a,b\n1,2\n,3\n!,6\nNA,\n"},
		{Options{Format: asCSV, Fields: list("b", "a"), IDField: "id"}, "", list(`{"a":1,"c":2}`), "b,a,id\n,1,s-1\n"},
		{Options{
			Format: asCSV.With("columns", "a"),
		}, "", list(`{"a":1,"c":2}`, `{"a":3}`), "!a\n3\n"},
		{Options{
			Format: asCSV.With("decimal", ","),
		}, "", list(`{"a":-1.5,"b":"x.y"}`), "a;b\n-1,5;x.y\n"},
		{Options{Format: asCSV}, "\xef\xbb\xbfB;'=x;A\r\n1;2;3\r\n",
			list(`{"a":1,"b":2,"=x":3}`, `{"a":1,"A":2}`), "2;3;1\r\n!"},
		{Options{Format: asCSV, Fields: list("c")}, "a,b\n",
			nil, `the file's header has no column "c", only a, b; choose another path, or move the file away`},
	} {
		if got := write(t, c.options, c.head, c.payloads...); got != c.want {
			t.Errorf("%q:\n got %q\nwant %q", c.payloads, got, c.want)
		}
	}
}

func TestCSVNeutralisesFormulas(t *testing.T) {
	for value, want := range map[string]string{
		`"=1+1"`: `"'=1+1"`, `"@A1"`: `"'@A1"`, `"+cmd"`: `"'+cmd"`, `"-2+3"`: `"'-2+3"`,
		`" =A1"`: `"' =A1"`, `"\t=A1"`: "\"'\t=A1\"",
		`"x;=A1"`: `"x;=A1"`, `-2`: `-2`, `-1e-3`: `-1e-3`, `"-2.5"`: `-2.5`, `"-007"`: `-007`, `"-"`: `-`,
	} {
		if got := write(t, Options{Format: asCSV}, "", `{"=n":`+value+"}"); got != "\"'=n\"\n"+want+"\n" {
			t.Errorf("%s: got %q, want %q", value, got, want)
		}
	}
}

func TestCSVReadsBack(t *testing.T) {
	docs := list(
		`{"a":"x,\"y\"\r\nz","b":9007199254740993,"c":true}`,
		`{"a":"NA","b":null,"c":""}`,
		`{"a":" padded ","b":-0.50,"c":"0071"}`,
		`{"a":null,"b":null,"c":null}`,
	)
	decode := must.Get(csv.Format.NewDecoder(format.Input{}))(t)
	for _, format := range []record.Format{asCSV, asCSV.With("delimiter", "\t"), asCSV.With("decimal", ",")} {
		var got []string
		err := decode(t.Context(), []byte(write(t, Options{Format: format}, "", docs...)),
			func(row []byte, layout record.Layout) {
				doc, _ := layout.AppendJSON(nil, row)
				got = append(got, string(doc))
			})
		if err != nil || strings.Join(got, "\n") != strings.Join(docs, "\n") {
			t.Errorf("%+v: got %s, %v", format, got, err)
		}
	}
}

func TestRawHasNoFields(t *testing.T) {
	if _, err := New(Options{Format: asRaw, IDField: "id"}); err == nil {
		t.Error("id_field was accepted")
	}
}
