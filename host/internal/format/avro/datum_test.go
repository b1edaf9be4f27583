package avro

import (
	"bytes"
	"encoding/binary"
	std "encoding/json"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/twmb/avro"
	"pgregory.net/rapid"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
)

func mustParse(t testing.TB, text string) *Schema {
	t.Helper()
	s, err := Parse(text, 0)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func encode(s *Schema, doc string) ([]byte, error) { return new(encoder).append(nil, s, []byte(doc)) }

// oneField returns the schema of a record whose field f has that type and what follows it.
func oneField(definition string) string {
	return `{"type":"record","name":"R","fields":[{"name":"f","type":` + definition + `}]}`
}

const money = `{"type":"bytes","logicalType":"decimal","precision":30,"scale":2}`

// TestPlainValuesRoundTrip has the library write each value, which must read as the JSON and be written the same
// again.
func TestPlainValuesRoundTrip(t *testing.T) {
	moment := time.Date(2024, 1, 31, 8, 0, 0, 123456000, time.UTC)
	huge, _ := new(big.Rat).SetString("-1234567890123456789012345.67")
	for _, c := range []struct {
		definition string
		value      any
		want       string
	}{
		{`["null","int"]`, 7, `7`},
		{`["int","null"]`, nil, `null`},
		{`["double","long"]`, int64(9007199254740993), `9007199254740993`},
		{`["null","string","double"]`, 0.5, `0.5`},
		{`"float"`, float32(0.1), `0.1`},
		{`"bytes"`, []byte{0xff, 0}, `"/wA="`},
		{`{"type":"enum","name":"E","symbols":["A","B"]}`, "B", `"B"`},
		{`{"type":"long","logicalType":"timestamp-micros"}`, moment, `"2024-01-31T08:00:00.123456Z"`},
		{`["null",{"type":"long","logicalType":"timestamp-millis"}]`, int64(-1), `"1969-12-31T23:59:59.999Z"`},
		{`{"type":"long","logicalType":"timestamp-millis"}`, int64(253402214400000), `"9999-12-31T00:00:00Z"`},
		{`{"type":"long","logicalType":"timestamp-millis"}`, int64(1 << 62), `4611686018427387904`},
		{`"long","logicalType":"timestamp-millis"`, int64(1500), `"1970-01-01T00:00:01.5Z"`},
		{`{"type":"long","logicalType":"local-timestamp-micros"}`, moment, `"2024-01-31T08:00:00.123456"`},
		{`{"type":"int","logicalType":"date"}`, int32(-1), `"1969-12-31"`},
		{`{"type":"int","logicalType":"time-millis"}`, int32(3600500), `"01:00:00.5"`},
		{`{"type":"long","logicalType":"unheard-of"}`, 5, `5`},
		{money, big.NewRat(33, 100), `0.33`},
		{money, big.NewRat(-128, 100), `-1.28`},
		{money, big.NewRat(5, 100), `0.05`},
		{money, huge, `-1234567890123456789012345.67`},
		{`{"type":"fixed","name":"D","size":4,"logicalType":"decimal","precision":9}`, big.NewRat(-2, 1), `-2`},
		{`{"type":"fixed","name":"U","size":16,"logicalType":"uuid"}`, [16]byte{15: 1},
			`"00000000-0000-0000-0000-000000000001"`},
	} {
		text := oneField(c.definition)
		datum, err := avro.MustParse(text).Encode(map[string]any{"f": c.value})
		if err != nil {
			t.Fatal(c.definition, err)
		}
		s, row := mustParse(t, text), make([]record.Value, 1)
		doc, err := s.AppendJSON(nil, datum)
		if err != nil || string(doc) != `{"f":`+c.want+`}` {
			t.Errorf("%s: got %s, %v; want %s", c.definition, doc, err, c.want)
		}
		if err := s.NewExtractor([]string{"f"}).Extract(datum, row); err != nil ||
			string(json.AppendValue(nil, row[0])) != c.want {
			t.Errorf("%s: extracted %+v, %v; want %s", c.definition, row[0], err, c.want)
		}
		if back, err := encode(s, string(doc)); err != nil || !bytes.Equal(back, datum) {
			t.Errorf("%s: %s is written as %x, %v; want %x", c.definition, doc, back, err, datum)
		}
	}
}

func TestEncodeFillsAndConverts(t *testing.T) {
	for _, c := range [][3]string{
		{`["null","int"]`, `{}`, `null`},
		{`["int","null"],"default":3`, `{}`, `3`},
		{`{"type":"array","items":"string"},"default":["a"]`, `{}`, `["a"]`},
		{money + `,"default":"!"`, `{}`, `0.33`},
		{`{"type":"long","logicalType":"timestamp-millis"},"default":0`, `{}`, `"1970-01-01T00:00:00Z"`},
		{`"int"`, ` { "f" : 1e2 } `, `100`},
		{money, `{"f":5e-1}`, `0.50`},
		{`{"type":"long","logicalType":"timestamp-millis"}`, `{"f":"2024-01-31 09:00:00.1239+01:00"}`,
			`"2024-01-31T08:00:00.123Z"`},
		{`["float","double"]`, `{"f":0.123456789012}`, `0.123456789012`},
	} {
		s := mustParse(t, oneField(c[0]))
		datum, err := encode(s, c[1])
		if doc, _ := s.AppendJSON(nil, datum); err != nil || string(doc) != `{"f":`+c[2]+`}` {
			t.Errorf("%s as %s: got %s, %v; want %s", c[1], c[0], doc, err, c[2])
		}
	}
}

func TestEncodeNamesTheField(t *testing.T) {
	for _, c := range [][3]string{
		{`"int"`, `{"f":2147483648}`, `field "f" is 2147483648, but must be int`},
		{`"long"`, `{"f":1.5}`, `field "f" is 1.5, but must be long`},
		{`"int"`, `{}`, `field "f" is missing, and has no default`},
		{`"int"`, `{"f":1,"other":2}`, `field "other" is not in the schema`},
		{`["null","int"]`, `{"f":"1"}`, `field "f" is "1", but must be null or int`},
		{`["null",{"type":"array","items":"R"}]`, `{"f":[{},{"f":true}]}`, `field "f.1.f" is true`},
		{money, `{"f":0.333}`, `field "f" has more than the decimal's 2 digits after the point`},
		{money, `{"f":1e28}`, `field "f" has more than the decimal's 30 digits`},
		{money, `{"f":1e-999999}`, `field "f" has too many digits`},
		{`"int"`, `{"f":1`, `it is invalid JSON at byte 7`},
		{`"int"`, `[1]`, `it is [1], but must be record`},
		{`["R","null"]`, strings.Repeat(`{"f":`, 300) + `null` + strings.Repeat(`}`, 300), `nested too deep`},
		{`["R",{"type":"record","name":"S","fields":[{"name":"f","type":["R","S"]}]}]`,
			strings.Repeat(`{"f":`, 99) + `1` + strings.Repeat(`}`, 99), `too many unions`},
	} {
		_, err := encode(mustParse(t, oneField(c[0])), c[1])
		if _, ok := errors.AsType[*FitError](err); !ok || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%.40s as %s: got %v, want %s", c[1], c[0], err, c[2])
		}
	}
}

func TestHostileDataAreBounded(t *testing.T) {
	doubling := `{"type":"record","name":"L0","fields":[]}`
	for i := 1; i < 60; i++ {
		doubling = fmt.Sprintf(`{"type":"record","name":"L%d","fields":[{"name":"a","type":%s},{"name":"b",`+
			`"type":"L%d"}]}`, i, doubling, i-1)
	}
	huge := binary.AppendVarint(nil, 1<<62)
	for _, c := range []struct {
		definition string
		datum      []byte
		want       string
	}{
		{`"string"`, huge, "ends early"},
		{`"bytes"`, []byte{1}, "negative"},
		{`{"type":"array","items":"null"}`, huge, "too many values"},
		{`{"type":"map","values":"int"}`, huge, "ends early"},
		{doubling, nil, "too many values"},
		{`["R","null"]`, make([]byte, 1<<20), "nested too deep"},
		{`["int","null"]`, []byte{4}, "no such branch"},
		{`"long"`, bytes.Repeat([]byte{0xff}, 11), "too long"},
		{`"int"`, []byte{2, 2}, "left over"},
		{money, append(binary.AppendVarint(nil, 1<<20), make([]byte, 1<<20)...), "decimal is too long"},
	} {
		s := mustParse(t, oneField(c.definition))
		_, err := s.AppendJSON(nil, c.datum)
		for _, err := range []error{
			err, s.NewExtractor(nil).Extract(c.datum, nil),
			s.NewExtractor([]string{"f"}).Extract(c.datum, make([]record.Value, 1)),
		} {
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%.60s: got %v, want %s", c.definition, err, c.want)
			}
		}
	}
}

const everything = `{"type":"record","name":"Node","namespace":"plant","fields":[
	{"name":"id","type":"long"},
	{"name":"count","type":["null","int"]},
	{"name":"other","type":["long","null"]},
	{"name":"on","type":"boolean"},
	{"name":"name","type":"string"},
	{"name":"level","type":"double"},
	{"name":"raw","type":"bytes"},
	{"name":"state","type":{"type":"enum","name":"State","symbols":["OFF","ON"]}},
	{"name":"tags","type":{"type":"map","values":"State"}},
	{"name":"list","type":{"type":"array","items":["long","string"]}},
	{"name":"next","type":["null","plant.Node"]}]}`

var everyField = []string{
	"id", "count", "name", "level", "raw", "state", "tags.a.b", "list", "list.1",
	"next.other", "next.next.on", "next.name", "absent", "id.x",
}

// checkExtractor holds the extractor to the JSON extractor, on the datum's JSON.
func checkExtractor(t interface{ Fatalf(string, ...any) }, s *Schema, fields []string, datum []byte) {
	got, want := make([]record.Value, len(fields)), make([]record.Value, len(fields))
	doc, docErr := s.AppendJSON(nil, datum)
	if err := s.NewExtractor(fields).Extract(datum, got); (err == nil) != (docErr == nil) ||
		s.holds(datum) != (err == nil) {
		t.Fatalf("%x: extracting gives %v, but converting gives %v", datum, err, docErr)
	}
	if docErr != nil {
		return
	}
	if err := json.NewExtractor(fields, 0).Extract(doc, want); err != nil {
		t.Fatalf("%s: %v", doc, err)
	}
	for i := range fields {
		a, b := string(json.AppendValue(nil, got[i])), string(json.AppendValue(nil, want[i]))
		if a != b && a != "-0" || (got[i].Kind == record.Missing) != (want[i].Kind == record.Missing) {
			t.Fatalf("%s of %s: got %s, want %s", fields[i], doc, a, b)
		}
	}
}

func drawNode(t *rapid.T) map[string]any {
	orNull := func(v any) any { return rapid.SampledFrom([]any{nil, v}).Draw(t, "null") }
	states := rapid.SampledFrom([]string{"OFF", "ON"})
	node := map[string]any{
		"id":    rapid.Int64().Draw(t, "id"),
		"count": orNull(rapid.Int32().Draw(t, "count")),
		"other": orNull(rapid.Int64().Draw(t, "other")),
		"on":    rapid.Bool().Draw(t, "on"),
		"name":  rapid.String().Draw(t, "name"),
		"level": rapid.Float64().Draw(t, "level"),
		"raw":   append([]byte{}, rapid.SliceOf(rapid.Byte()).Draw(t, "raw")...),
		"state": states.Draw(t, "state"),
		"tags":  rapid.MapOf(rapid.SampledFrom([]string{"a", "a.b", `"`}), states).Draw(t, "tags"),
		"list": append([]any{},
			rapid.SliceOf(rapid.OneOf(rapid.Int64().AsAny(), rapid.String().AsAny())).Draw(t, "list")...),
		"next": nil,
	}
	if rapid.Bool().Draw(t, "more") {
		node["next"] = drawNode(t)
	}
	return node
}

func TestAgreesWithLibrary(t *testing.T) {
	s, library := mustParse(t, everything), avro.MustParse(everything)
	rapid.Check(t, func(t *rapid.T) {
		value := drawNode(t)
		datum, err := library.Encode(value)
		if err != nil {
			t.Fatal(err)
		}
		checkExtractor(t, s, everyField, datum)
		want, _ := std.Marshal(value)
		doc, err := s.AppendJSON(nil, datum)
		var read any
		d := std.NewDecoder(bytes.NewReader(doc))
		d.UseNumber()
		if err := errors.Join(err, d.Decode(&read)); err != nil {
			t.Fatal(err)
		}
		if got, _ := std.Marshal(read); !bytes.Equal(got, want) {
			t.Fatalf("read %s, want %s", got, want)
		}

		ours, err := encode(s, string(want))
		if err != nil {
			t.Fatal(err)
		}
		var written any
		rest, err := library.Decode(ours, &written)
		if got, _ := std.Marshal(written); err != nil || len(rest) > 0 || !bytes.Equal(got, want) {
			t.Fatalf("wrote %s, %v; want %s", got, err, want)
		}
	})
}

// manyIntegers has runs of integers around two that are asked for, and one that may be null.
var manyIntegers = func() string {
	var fields []string
	for _, name := range strings.Fields("a b c id d e f g h i j k l count other m n o p q r s t") {
		kind := `"long"`
		if name == "other" {
			kind = `["null","int"]`
		}
		fields = append(fields, fmt.Sprintf(`{"name":%q,"type":%s}`, name, kind))
	}
	return `{"type":"record","name":"R","fields":[` + strings.Join(fields, ",") + `]}`
}()

func TestRunsOfIntegersAreSkippedExactly(t *testing.T) {
	s, r := mustParse(t, manyIntegers), rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		var datum []byte
		for _, f := range s.root.fields {
			if f.name == "other" {
				datum = append(datum, 2)
			}
			datum = binary.AppendVarint(datum, int64(r.Uint64())>>min(r.IntN(150), 63))
		}
		if !s.holds(datum) {
			t.Fatalf("%x is refused", datum)
		}
		checkExtractor(t, s, everyField, datum)
		checkExtractor(t, s, everyField, datum[:r.IntN(len(datum))])
		datum[r.IntN(len(datum))] ^= 0x80
		checkExtractor(t, s, everyField, datum)
	}
}

func FuzzDatum(f *testing.F) {
	schemas := []*Schema{
		mustParse(f, everything),
		mustParse(f, `["null",`+everything+`]`),
		mustParse(f,
			`{"type":"record","name":"R","fields":[{"name":"id","type":`+money+`},{"name":"level","type":"float"},
			{"name":"count","type":{"type":"long","logicalType":"timestamp-micros"}},
			{"name":"name","type":{"type":"int","logicalType":"date"}}]}`),
		mustParse(f, manyIntegers),
	}
	seed, err := encode(schemas[0], `{"id":300,"count":1,"on":true,"name":"é","level":0.5,"raw":"AA==","state":"ON",`+
		`"tags":{"a.b":"ON"},"list":[1,"x"]}`)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(uint8(0), seed)
	f.Add(uint8(1), append([]byte{2}, seed...))
	f.Add(uint8(2), []byte{2, 33, 0, 0, 0x80, 0x3f, 2, 2})
	f.Add(uint8(3), bytes.Repeat([]byte{0x81, 2, 0}, 12)[:34])
	f.Fuzz(func(t *testing.T, which uint8, datum []byte) {
		s := schemas[int(which)%len(schemas)]
		checkExtractor(t, s, everyField, datum)
		doc, err := s.AppendJSON(nil, datum)
		if err != nil {
			doc = datum
		}
		if written, err := encode(s, string(doc)); err == nil && !s.holds(written) {
			t.Errorf("%s is written as the invalid %x", doc, written)
		}
	})
}

// BenchmarkExtract reads what the JSON benchmark does: 8 of 56 fields of synthetic readings.
func BenchmarkExtract(b *testing.B) {
	for name, integer := range map[string]string{"plain": `"int"`, "nullable": `["null","int"]`} {
		text := `{"type":"record","name":"R","fields":[{"name":"machine","type":"string"},{"name":"ts",` +
			`"type":"long"},{"name":"index","type":"long"}`
		for j := range 53 {
			text += fmt.Sprintf(`,{"name":"f%d","type":%s}`, j, integer)
		}
		s, r := mustParse(b, text+"]}"), rand.New(rand.NewPCG(1, 2))
		data := make([][]byte, 1024)
		for i := range data {
			doc := fmt.Sprintf(`{"machine":"m%d","ts":%d,"index":%d`, r.IntN(100), 1329929188967+10*int64(i), 2556001+i)
			for j := range 53 {
				limit := 2
				if j < 6 {
					limit = 15000 >> j
				}
				doc += fmt.Sprintf(`,"f%d":%d`, j, r.IntN(limit))
			}
			var err error
			if data[i], err = encode(s, doc+"}"); err != nil {
				b.Fatal(err)
			}
		}
		b.Run(name, func(b *testing.B) {
			x := s.NewExtractor([]string{"machine", "ts", "f11", "f12", "f13", "f14", "f15", "f16"})
			row := make([]record.Value, 8)
			for i := 0; b.Loop(); i++ {
				if err := x.Extract(data[i%len(data)], row); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
