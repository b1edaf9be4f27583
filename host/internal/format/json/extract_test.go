package json

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/internal/must"
)

// extract returns the field as JSON, or "" if it is missing.
func extract(t *testing.T, doc, field string) string {
	t.Helper()
	row := make([]record.Value, 1)
	if err := NewExtractor([]string{field}, 0).Extract([]byte(doc), row); err != nil {
		t.Fatalf("%s: %v", doc, err)
	}
	if row[0].Kind == record.Missing {
		return ""
	}
	return string(AppendValue(nil, row[0]))
}

func TestSameFieldAsAFullParser(t *testing.T) {
	for _, c := range [][3]string{
		{`{"t\u0065mp":1}`, "temp", "1"},
		{`{"inner":{"temp":1},"temp":2,"more":[{"temp":3}]}`, "temp", "2"},
		{`{"inner":{"temp":1}}`, "temp", ""},
		{`{"note":"}{\"temp\":1,","temp":2}`, "temp", "2"},
		{`{"temp":1e0}`, "temp", "1e0"},
		{`{"temp":1,"temp":2}`, "temp", "2"},
		{`{"a":{"b":1},"a":{"c":2}}`, "a.b", ""},
		{`{"a.b":1,"a":{"b":2}}`, "a.b", "1"},
		{`{"changes":{"A":{"B":1},"A.B":2}}`, "changes.A.B", "2"},
		{`{"a.b":{"c":1},"a":{"b.c":2}}`, "a.b.c", "1"},
		{`{"a.b":0,"a":{"b.c":2}}`, "a.b.c", "2"},
		{`{"a":[5,{"b":6}]}`, "a.1.b", "6"},
		{` 23.5 `, "value", "23.5"},
		{`[1, 2]`, "value.1", "2"},
	} {
		if got := extract(t, c[0], c[1]); got != c[2] {
			t.Errorf("%s of %s: got %q, want %q", c[1], c[0], got, c[2])
		}
	}
}

func TestExactNumbers(t *testing.T) {
	for text, kind := range map[string]record.Kind{
		"9007199254740993": record.Int, "-9223372036854775808": record.Int, "1461148512.123456789": record.Float,
		"9223372036854775808": record.JSON, "123456789012345678901234567890": record.JSON, "1e999": record.JSON,
	} {
		if v, err := ParseValue([]byte(text)); err != nil || v.Kind != kind {
			t.Errorf("%s: got %+v, %v", text, v, err)
		}
		if got := extract(t, `{"n":`+text+`}`, "n"); got != text {
			t.Errorf("%s became %s", text, got)
		}
	}
}

func TestNotANumberIsNull(t *testing.T) {
	for _, f := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
		if got := AppendValue(nil, record.FloatValue(f)); string(got) != "null" {
			t.Errorf("%v is written as %s", f, got)
		}
	}
}

func TestDepth(t *testing.T) {
	nest := func(n int) []byte { return []byte(strings.Repeat(`{"a":`, n) + "1" + strings.Repeat("}", n)) }
	for _, field := range []string{"other", "a", "a" + strings.Repeat(".a", 300)} {
		x, row := NewExtractor([]string{field}, 0), make([]record.Value, 1)
		for _, doc := range [][]byte{nest(257), []byte(strings.Repeat("[", 16<<20))} {
			if err := x.Extract(doc, row); err == nil || !strings.Contains(err.Error(), "nested more than 256 deep") {
				t.Errorf("got %v", err)
			}
		}
		if err := x.Extract(nest(256), row); err != nil {
			t.Error(err)
		}
	}
}

func TestErrorSaysWhereAndWhat(t *testing.T) {
	for doc, want := range map[string]string{
		`{"a":1 "b":2}`: `invalid JSON at byte 8: expected a comma or }, found "\""`,
		`{"a":NaN}`: `invalid JSON at byte 6: expected a value, found NaN, which JSON does not have; ` +
			`have the sender write null`,
		`{"a":"b`: `invalid JSON at byte 8: expected text or a closing quote, found the end`,
		`{}{}`:    `invalid JSON at byte 3: expected the end, found "{"`,
	} {
		if err := NewExtractor(nil, 0).Extract([]byte(doc), nil); err == nil || err.Error() != want {
			t.Errorf("%s: got %v, want %s", doc, err, want)
		}
	}
}

func TestWalk(t *testing.T) {
	var got []string
	err := Members([]byte(` {"a\n" : [ 1, "x" ] , "b":{}} `), func(name, raw []byte) error {
		got = append(got, string(name))
		return Elements(raw, func(raw []byte) error {
			got = append(got, string(raw))
			return nil
		})
	})
	if _, ok := errors.AsType[*SyntaxError](err); !ok || !slices.Equal(got, []string{"a\n", "1", `"x"`, "b"}) {
		t.Errorf("got %q, %v", got, err)
	}
	if err := Members([]byte(`{"a":1} x`), func(_, _ []byte) error { return nil }); err == nil {
		t.Error("text after the object was accepted")
	}
}

func TestNames(t *testing.T) {
	if got := Names([]byte(`{"a":1,"b":{"c":[1],"d":{}},"a":2}`)); !slices.Equal(got, []string{"a", "b.c", "b.d"}) {
		t.Errorf("got %q", got)
	}
	wide := []byte(`{"a":0`)
	for i := range 1000 {
		wide = fmt.Appendf(wide, `,"n%d":0`, i)
	}
	if got := Names(append(wide, '}')); len(got) != maxNames {
		t.Errorf("got %d names", len(got))
	}
}

var benchFields = []string{"machine", "ts", "bm05", "bm06", "bm07", "bm08", "bm09", "bm10"}

// syntheticReadings returns records of 56 fields and about 540 bytes, whose numbers vary in length.
func syntheticReadings() (docs [][]byte) {
	r := rand.New(rand.NewPCG(1, 2))
	for i := range 1024 {
		doc := fmt.Appendf(nil, `{"machine":"m%d","ts":%d,"index":%d`,
			r.IntN(100), 1329929188967+10*int64(i), 2556001+i)
		for j := range 6 {
			doc = fmt.Appendf(doc, `,"mf%02d":%d`, j, r.IntN(15000>>j))
		}
		for j := range 47 {
			doc = fmt.Appendf(doc, `,"bm%02d":%d`, j, r.IntN(2))
		}
		docs = append(docs, append(doc, '}'))
	}
	return docs
}

func TestExtractDoesNotAllocate(t *testing.T) {
	docs := append(syntheticReadings()[:4*settleAfter], []byte(`{"bm05":1.5e3,"ts":"é","n":{"x":[1,2]}}`))
	x, row := NewExtractor(append([]string{"n.x.1"}, benchFields...), 0), make([]record.Value, len(benchFields)+1)
	if n := testing.AllocsPerRun(10, func() {
		for _, doc := range docs {
			must.OK(t, x.Extract(doc, row))
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkExtract(b *testing.B) {
	docs := syntheticReadings()
	x, row := NewExtractor(benchFields, 0), make([]record.Value, len(benchFields))
	b.SetBytes(int64(len(docs[0])))
	for i := 0; b.Loop(); i++ {
		must.OK(b, x.Extract(docs[i%len(docs)], row))
	}
}
