package json

import (
	"bytes"
	std "encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// reference is what both a test and a fuzzer can fail.
type reference interface{ Fatalf(string, ...any) }

func parse(t reference, doc []byte) any {
	d := std.NewDecoder(bytes.NewReader(doc))
	d.UseNumber()
	var v any
	if err := d.Decode(&v); err != nil {
		t.Fatalf("%q: %v", doc, err)
	}
	return v
}

// lookUp is the plain statement of how a name is matched.
func lookUp(v any, name string) (any, bool) {
	members, _ := v.(map[string]any)
	if list, ok := v.([]any); ok {
		members = map[string]any{}
		for i, element := range list {
			members[strconv.Itoa(i)] = element
		}
	}
	if found, ok := members[name]; ok {
		return found, true
	}
	for dot := len(name) - 1; dot >= 0; dot-- {
		if inner, ok := members[name[:dot]]; ok && name[dot] == '.' {
			if found, ok := lookUp(inner, name[dot+1:]); ok {
				return found, true
			}
		}
	}
	return nil, false
}

func same(t reference, got record.Value, want any) bool {
	switch want := want.(type) {
	case nil:
		return got.Kind == record.Null
	case bool:
		return reflect.DeepEqual(got, record.BoolValue(want))
	case string:
		return got.Kind == record.Text && string(got.Bytes) == want
	case std.Number:
		if n, err := want.Int64(); err == nil {
			return reflect.DeepEqual(got, record.IntValue(n))
		}
		if f, err := want.Float64(); err == nil && strings.ContainsAny(string(want), ".eE") {
			return got.Kind == record.Float && got.Bits == math.Float64bits(f) && string(got.Bytes) == string(want)
		}
	}
	return got.Kind == record.JSON && reflect.DeepEqual(parse(t, got.Bytes), want)
}

// checkAgainstStandard sends the documents through one extractor, so that each is predicted from the last.
func checkAgainstStandard(t reference, fields []string, docs [][]byte) {
	x := NewExtractor(fields, depthLimit)
	rows := make([][]record.Value, len(docs))
	for range settleAfter + 1 {
		// This lets runs form. Any error comes again below.
		_ = x.Extract(docs[0], make([]record.Value, len(fields)))
	}
	for i, doc := range docs {
		rows[i] = make([]record.Value, len(fields))
		err := x.Extract(doc, rows[i])
		compacted, compactErr := AppendCompact(nil, doc)
		_, parseErr := ParseValue(doc)
		valid := std.Valid(doc)
		if valid != (err == nil) || valid != (compactErr == nil) || valid != (parseErr == nil) || valid != Valid(doc) {
			t.Fatalf("%q: valid is %t, but got %v, %v, %v", doc, valid, err, compactErr, parseErr)
		}
		if !valid {
			var want *std.SyntaxError
			var got *SyntaxError
			if errors.As(std.Unmarshal(doc, new(any)), &want) && errors.As(err, &got) && min(got.Offset+1,
				len(doc)) != int(want.Offset) {
				t.Fatalf("%q: %v, want byte %d", doc, err, want.Offset)
			}
			rows[i] = nil
		} else if bytes.ContainsAny(compacted, "\r\n") || !utf8.Valid(compacted) ||
			!reflect.DeepEqual(parse(t, compacted), parse(t, doc)) {
			t.Fatalf("%q is compacted to %q", doc, compacted)
		}
	}
	// Rows are checked last, since later documents must not overwrite them.
	for i, row := range rows {
		if row == nil {
			continue
		}
		root := parse(t, docs[i])
		if _, ok := root.(map[string]any); !ok {
			root = map[string]any{"value": root}
		}
		for j, got := range row {
			want, found := lookUp(root, fields[j])
			if found != (got.Kind != record.Missing) || found && !same(t, got, want) {
				t.Fatalf("%q: field %q is %+v, want %#v", docs[i], fields[j], got, want)
			}
			if written := AppendValue(nil, got); found && got.Kind != record.Int &&
				!reflect.DeepEqual(parse(t, written), want) {
				t.Fatalf("%q: field %q is written as %s", docs[i], fields[j], written)
			}
		}
	}
}

func FuzzExtract(f *testing.F) {
	const tail = `,"padding":"0123456789012345678901234567890123456789"}`
	for _, doc := range []string{
		`{"a":1,"b":20,"c":0.5,"d":0` + tail,
		`{"a":{"b":[1,{"c":2}]},"a.b":-1e3, "b" : "\ud83d\ude00\ud83d\n"` + tail,
		`{"\u0061":9223372036854775808,"a":123456789012345678,"a long name of a member":true` + tail,
		`{"x":1,"a":2,"y":3,"b":4,"a":5,"z":{"p":0,"q":0,"r":0}}`,
		`[null,false,"é"]`, `1e999`,
	} {
		f.Add("a,b,a.b,a.b.1.c,value,value.2,a", []byte(doc), []byte(doc), []byte(doc))
	}
	f.Fuzz(func(t *testing.T, fields string, a, b, c []byte) {
		checkAgainstStandard(t, strings.Split(fields, ","), [][]byte{a, b, c, a, a})
	})
}

// TestExtractAgreesWithStandard damages documents slightly after their layout is learnt.
func TestExtractAgreesWithStandard(t *testing.T) {
	names := rapid.SampledFrom([]string{
		"a", "b", "c", "a.b", "b.c", "0", "", `\u0061`, "twelve_bytes", "a name that is longer than two words",
	})
	scalars := rapid.OneOf(
		rapid.StringMatching(`[0-9]|-?(0|[1-9][0-9]{0,21})(\.[0-9]{1,20})?([eE][+-]?[0-9]{1,3})?`),
		rapid.StringMatching(`(0|[1-9][0-9]{0,19})(\.[0-9]{1,3})?`),
		rapid.StringMatching(`"([a-z{}é ]|\\[n"\\]|\\ud83d|\\ude00){0,20}"|true|false|null`),
	)
	var object func(t *rapid.T, depth int) string
	object = func(t *rapid.T, depth int) string {
		var members []string
		digits := rapid.Bool().Draw(t, "digits")
		for range rapid.IntRange(0, 10>>depth).Draw(t, "members") {
			value := scalars.Draw(t, "value")
			if digits {
				value = strconv.Itoa(rapid.IntRange(0, 9).Draw(t, "digit"))
			}
			switch rapid.IntRange(0, 7).Draw(t, "shape") {
			case 6:
				value = object(t, depth+1)
			case 7:
				value = "[" + object(t, depth+1) + "," + value + "]"
			}
			members = append(members, `"`+names.Draw(t, "name")+`":`+value)
		}
		return "{" + strings.Join(members, rapid.SampledFrom([]string{",", ", "}).Draw(t, "comma")) + "}"
	}
	fields := []string{"a", "b", "a.b", "a.b.c", "a.0.b", "b.1", "a", "", "twelve_bytes"}
	rapid.Check(t, func(t *rapid.T) {
		doc := []byte(object(t, 0))
		docs := [][]byte{doc, doc, []byte(object(t, 0))}
		for range 30 {
			at := rapid.IntRange(0, len(doc)-1).Draw(t, "at")
			insert := rapid.SampledFrom([]string{
				"", "0", "7", ":", "/", ".", "e", "-", ",", " ", `"`, `\`, "}", "\x1f", "\xff",
			}).Draw(t, "insert")
			cut := rapid.IntRange(0, 1).Draw(t, "cut")
			docs = append(docs, doc, []byte(string(doc[:at])+insert+string(doc[at+cut:])))
		}
		checkAgainstStandard(t, fields[rapid.IntRange(0, 4).Draw(t, "first"):], docs)
	})
}

func FuzzAppend(f *testing.F) {
	f.Add([]byte("plain text \"\\\n\x00\xffé\ufffd"), 1e-7)
	f.Add([]byte{}, 1e21)
	f.Add([]byte("power_kw"), -35.562)
	f.Add([]byte("time\""), 999999999.999999)
	f.Add([]byte("\x7f"), math.Copysign(0, -1))
	f.Fuzz(func(t *testing.T, text []byte, number float64) {
		quoted := AppendString(make([]byte, 0, 18), text)
		if !utf8.Valid(quoted) || parse(t, quoted) != string(bytes.Runes(text)) {
			t.Errorf("%q is written as %s", text, quoted)
		}
		want, err := std.Marshal(number)
		if err != nil {
			want = []byte("null")
		}
		if got := AppendFloat(nil, number); !bytes.Equal(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

func TestShortCutsWriteTheSame(t *testing.T) {
	for n := range 20 {
		for at := range n {
			for c := range 256 {
				text := bytes.Repeat([]byte("x"), n)
				text[at] = byte(c)
				if got, want := AppendString(make([]byte, 1, 32), text), appendEscaped([]byte{0},
					text); !bytes.Equal(got, want) {
					t.Fatalf("%q is written as %s, want %s", text, got, want)
				}
			}
		}
	}
	rng := rand.New(rand.NewPCG(1, 1))
	for range 100_000 {
		number := float64(rng.Int64()>>rng.IntN(63)) / math.Pow10(rng.IntN(10)) * float64(1-2*rng.IntN(2))
		if rng.IntN(4) == 0 {
			number = math.Nextafter(number, 0)
		}
		if want, _ := std.Marshal(number); !bytes.Equal(AppendFloat(nil, number), want) {
			t.Fatalf("got %s, want %s", AppendFloat(nil, number), want)
		}
	}
}
