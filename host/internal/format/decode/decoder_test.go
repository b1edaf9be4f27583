package decode

import (
	"fmt"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format"
	"github.com/brume-edge/brume/host/internal/format/json"
	"github.com/brume-edge/brume/internal/must"
)

const now = 1e9

func messages(meta record.Meta, payloads ...string) (msgs []record.Message) {
	for _, payload := range payloads {
		msgs = append(msgs, record.Message{Payload: []byte(payload), Meta: meta})
	}
	return msgs
}

func newDecoder(t testing.TB, opts Options) *Decoder {
	t.Helper()
	d, err := New(opts)
	must.OK(t, err)
	return d
}

func decode(t testing.TB, d *Decoder, msgs []record.Message) *record.Batch {
	t.Helper()
	b := new(record.Batch)
	must.OK(t, d.Decode(t.Context(), msgs, now, b))
	if len(b.Values) != len(b.Records)*b.Width {
		t.Fatalf("%d values for %d records of %d fields", len(b.Values), len(b.Records), b.Width)
	}
	return b
}

func show(row []record.Value) (text []byte) {
	for _, v := range row {
		if text = append(text, ' '); v.Kind == record.Missing {
			text = append(text, '-')
		} else {
			text = json.AppendValue(text, v)
		}
	}
	return text
}

// transcript has a line for each record, as `key second payload fields...`, and for each reject.
func transcript(t *testing.T, b *record.Batch) (lines []string) {
	t.Helper()
	for i := 0; i <= len(b.Records); i++ {
		for _, r := range b.Rejects {
			if r.Before == i {
				lines = append(lines, fmt.Sprintf("! %.80s: %v", r.Message.Payload, r.Cause))
			}
		}
		if i < len(b.Records) {
			doc, err := b.Records[i].Bytes()
			must.OK(t, err)
			lines = append(lines,
				fmt.Sprintf("%q %d %s%s", b.Records[i].Key, b.Records[i].Time/1e9, doc, show(b.Row(i))))
		}
	}
	return lines
}

var topic = record.Meta{
	{Name: "mqtt_topic", Value: []byte("plant/m1/temp"), Local: true},
	{Name: "machine", Value: []byte("m1"), Local: true, Field: true},
}

func TestDecode(t *testing.T) {
	for _, c := range []struct {
		name string
		opts Options
		msgs []record.Message
		want []string
	}{
		{
			"keys and times", Options{Key: []string{"id"}, Time: "ts", Fields: []string{"v", "id"}},
			messages(nil, `{"id":"a","ts":5,"v":1}`, `{"Id":"a","ts":5}`, `{"id":1.0,"ts":"1970-01-01 00:01"}`,
				`{"id":1}`, `{"id":1,"ts":"x"}`, ``),
			[]string{
				`"a" 5 {"id":"a","ts":5,"v":1} 1 "a"`,
				`! {"Id":"a","ts":5}: key = "id" names a field that the record lacks; it has Id, ts; ` +
					`did you mean "Id"?`,
				`"1" 60 {"id":1.0,"ts":"1970-01-01 00:01"} - 1.0`,
				`! {"id":1}: time = "ts" names a field that the record lacks; it has id`,
				`! {"id":1,"ts":"x"}: time = "ts": "x" is not a time; ` +
					`write it like 2024-01-31T08:00:00Z or as a number since 1970, or set time_format`,
				`! : key = "id" names a field that the record lacks; it has no fields`,
			},
		},
		{
			"validated with no fields", Options{},
			append(messages(nil, "\ufeff{}", `{"a":}`, `ON`, " "), record.Message{Payload: []byte("{}"), Time: 7e9},
				record.Message{Payload: []byte("x"), Err: errTooMany}),
			[]string{
				`"" 1 {}`,
				`! {"a":}: invalid JSON at byte 6: expected a value, found "}"`,
				`! ON: invalid JSON at byte 1: expected a value, found "O"`,
				`!  : invalid JSON at byte 2: expected a value, found the end`,
				`"" 7 {}`,
				`! x: ` + errTooMany.Error(),
			},
		},
		{
			"D7 arrays", Options{Fields: []string{"a", "value"}},
			messages(nil, ` [{"a":1}, {"a":2}]`, `[]`, `[{"a":1},2]`, `[{"a":1},{"a":`),
			[]string{
				`"" 1 {"a":1} 1 -`, `"" 1 {"a":2} 2 -`, `"" 1 {"value":[{"a":1},2]} - [{"a":1},2]`,
				`! [{"a":1},{"a":: invalid JSON at byte 15: expected a value, found the end`,
			},
		},
		{
			"topic fields", Options{Key: []string{"machine"}, Fields: []string{"value", "@mqtt_topic"}},
			messages(topic, "23.5\n", `ON`, `0071`, `"x"`, `{"machine":"other","value":true}`, `{"broken`, "\xff"),
			[]string{
				`"m1" 1 {"machine":"m1","value":23.5} 23.5 "plant/m1/temp"`,
				`"m1" 1 {"machine":"m1","value":"ON"} "ON" "plant/m1/temp"`,
				`"m1" 1 {"machine":"m1","value":"0071"} "0071" "plant/m1/temp"`,
				`"m1" 1 {"machine":"m1","value":"x"} "x" "plant/m1/temp"`,
				`"m1" 1 {"machine":"m1","payload_machine":"other","value":true} true "plant/m1/temp"`,
				`! {"broken: invalid JSON at byte 9: expected text or a closing quote, found the end`,
				"! \xff: " + format.ErrNotUTF8.Error(),
			},
		},
		{
			"each", Options{Each: "data.list", Time: "ts"},
			messages(nil, `{"data":{"list":[{"ts":2},7,{"ts":null}],"site":"in"},"site":"out","ts":3}`,
				`{"data":{"list":[]}}`, `{"data":{"list":1}}`, `[{"data.list":[{"ts":4}]},{"x":1}]`),
			[]string{
				`"" 2 {"site":"in","ts":2}`,
				`"" 3 {"ts":3,"site":"in","value":7}`,
				`! {"ts":3,"site":"in","data.list":[{"ts":null}]}: time = "ts": null is not a time`,
				`! {"data":{"list":1}}: each = "data.list" names a field that is not an array`,
				`"" 4 {"ts":4}`,
				`! {"x":1}: each = "data.list" names a field that the record lacks; it has x`,
			},
		},
		{
			"raw", Options{
				Format: record.Format{Name: record.FormatRaw}, Key: []string{"machine"}, Fields: []string{"a"},
			},
			messages(topic, `{"a":1}`, `{"a":1,`, `[{"a":1}]`),
			[]string{`"m1" 1 {"a":1} 1`, `"m1" 1 {"a":1, -`, `"m1" 1 [{"a":1}] -`},
		},
		{
			"CSV", Options{Format: record.Format{Name: "csv"}, Time: "ts", Fields: []string{"v"}},
			append(messages(nil, "ts,v\n2,0.5\n,1\n3,4\n"), messages(topic, "ts,v\n4,1\n")...),
			[]string{
				`"" 2 {"ts":2,"v":0.5} 0.5`, `! ,1: time = "ts": null is not a time`, `"" 3 {"ts":3,"v":4} 4`,
				`"" 4 {"machine":"m1","ts":4,"v":1} 1`,
			},
		},
		{
			"D10 size and depth", Options{Format: record.Format{MaxSize: 12, MaxDepth: 2}},
			messages(nil, `{"a":"123456"}`, `{"a":[[1]]}`, `{"a":[1]}`),
			[]string{
				`! {"a":"123456"}: the message has 14 bytes, more than the limit of 12; ` +
					`raise max_size if that is right`, `! {"a":[[1]]}: JSON at byte 7 is nested more than 2 deep; ` +
					`raise max_depth if that is right`, `"" 1 {"a":[1]}`,
			},
		},
		{
			"a payload's name with @", Options{Time: "@timestamp", Fields: []string{"@mqtt_topic", "@absent"}},
			messages(topic[:1], `{"@timestamp":9,"@mqtt_topic":"forged"}`),
			[]string{`"" 9 {"@timestamp":9,"@mqtt_topic":"forged"} "plant/m1/temp" -`},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := strings.Join(transcript(t, decode(t, newDecoder(t, c.opts), c.msgs)), "\n")
			want := strings.Join(c.want, "\n")
			if got != want {
				t.Errorf("got\n%s\nwant\n%s", got, want)
			}
		})
	}
}

func TestNullAndEmptyStayApart(t *testing.T) {
	for _, format := range []string{record.FormatJSON, "csv", "avro", record.FormatRaw} {
		d := newDecoder(t, Options{
			Format: record.Format{Name: format}, Key: []string{"@kafka_key"}, Fields: []string{"a"},
		})
		b := decode(t, d, []record.Message{{Meta: record.Meta{{Name: "kafka_key"}}}, {Payload: []byte{}}})
		if len(b.Records) != 2 || b.Records[0].Payload != nil || b.Records[1].Payload == nil ||
			string(show(b.Values)) != " - -" {
			t.Errorf("%s: got %+v", format, b)
		}
	}
}

func TestOneMessageCannotGrowWithoutBound(t *testing.T) {
	list := func(n int) string { return `"list":[` + strings.Repeat("1,", n) + `1]}` }
	for doc, want := range map[string]error{
		`{` + list(maxRecords): errTooMany,
		`{"big":"` + strings.Repeat("x", 8<<10) + `",` + list(4<<10): errTooLarge,
	} {
		b := decode(t, newDecoder(t, Options{Each: "list", Fields: []string{"value"}}), messages(nil, doc, `{`+list(0)))
		if len(b.Records) != 1 || len(b.Rejects) != 1 || b.Rejects[0].Cause.Error() != want.Error() {
			t.Errorf("got %d records and %d rejects, want one of each and %v", len(b.Records), len(b.Rejects), want)
		}
	}
}

func TestBatchOutlivesLaterBatches(t *testing.T) {
	d := newDecoder(t, Options{Key: []string{"machine", "s"}, Fields: []string{"s"}})
	first := decode(t, d, messages(topic, `{"s":"a\/b"}`))
	for range 3 {
		decode(t, d, messages(topic, `{"s":"x\ny"}`))
	}
	if got := transcript(t, first)[0]; got != `"m1/a\\/b" 1 {"machine":"m1","s":"a\/b"} "a/b"` {
		t.Errorf("got %s", got)
	}
}

func TestDecodeDoesNotAllocate(t *testing.T) {
	for name, c := range map[string]struct {
		each string
		msgs []record.Message
	}{
		"object": {"", messages(nil, `{"machine":7,"ts":"2024-01-31T08:00:00Z","value":1.5}`,
			`{"machine":"a","ts":1461148512.938}`)},
		"array": {"", messages(topic, `[{"ts":1},{"ts":2}]`)},
		"each":  {"list", messages(topic, `{"ts":1,"list":[1,{"value":2}]}`)},
	} {
		d := newDecoder(t, Options{Each: c.each, Key: []string{"machine"}, Time: "ts", Fields: []string{"value"}})
		b := decode(t, d, c.msgs)
		if n := testing.AllocsPerRun(100, func() {
			if err := d.Decode(t.Context(), c.msgs, now, b); err != nil || len(b.Records) != 2 {
				t.Fatal(err, b.Rejects)
			}
		}); n != 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}

func TestAppendKey(t *testing.T) {
	for _, c := range [][2]string{
		{`[1]`, `1`}, {`[1.0]`, `1`}, {`["1"]`, `1`}, {`[1e3]`, `1e3`}, {`[-0.0]`, `0`},
		{`[1.50]`, `1.50`}, {`[true]`, `true`},
		{`[9007199254740993]`, `9007199254740993`}, {`[[1, 2]]`, `[1,2]`}, {`["a/b"]`, `a/b`},
		{`["a/b","c"]`, `a\/b/c`}, {`["a","b/c"]`, `a/b\/c`}, {`["a\\","b"]`, `a\\/b`}, {`["",2]`, `/2`},
		{`[null]`, `error`}, {`["` + strings.Repeat("x", record.MaxKey+1) + `"]`, `error`},
		{`["` + strings.Repeat("/", 600) + `",1]`, `error`},
	} {
		var names []string
		var values []record.Value
		if err := json.Elements([]byte(c[0]), func(raw []byte) error {
			v, err := json.ParseValue(raw)
			names, values = append(names, "f"), append(values, v)
			return err
		}); err != nil {
			t.Fatal(err)
		}
		key, err := AppendKey([]byte("<"), names, values)
		if err != nil {
			key = append(key, "error"...)
		}
		if string(key) != "<"+c[1] {
			t.Errorf("%.40s: got %s, want %s", c[0], key[1:], c[1])
		}
	}
}

func TestReaderParsesOnlyForFields(t *testing.T) {
	rec := &record.Record{Payload: []byte(`{"a":1,`), Meta: topic}
	row := make([]record.Value, 2)
	if err := NewReader([]string{"@machine"}, 0).Read(rec, row[:1]); err != nil || string(row[0].Bytes) != "m1" {
		t.Errorf("got%s, %v", show(row), err)
	}
	if err := NewReader([]string{"a", "@machine"}, 0).Read(rec, row); err == nil || string(show(row)) != ` - "m1"` {
		t.Errorf("got%s, %v", show(row), err)
	}
}

// FuzzDecode checks that whatever is decoded is an object that gives the same fields when read again.
func FuzzDecode(f *testing.F) {
	f.Add(`{"a":1,"b":{"c":[1,{"a":2}]}}`, "b.c", true)
	f.Add(`[{"a":1},{"machine":2}]`, "", true)
	f.Add(`[1,2]`, "value", false)
	f.Fuzz(func(t *testing.T, payload, each string, withTopic bool) {
		fields, meta := []string{"a", "value", "machine"}, topic[:1]
		if withTopic {
			meta = topic
		}
		b := decode(t, newDecoder(t, Options{Each: each, Fields: fields}), messages(meta, " "+payload))
		for i := range b.Records {
			row := make([]record.Value, len(fields))
			err := json.Members(b.Records[i].Payload, func(_, _ []byte) error { return nil })
			if err != nil || NewReader(fields, 0).Read(&b.Records[i], row) != nil ||
				string(show(row)) != string(show(b.Row(i))) {
				t.Errorf("%q gave %q with%s", payload, b.Records[i].Payload, show(b.Row(i)))
			}
		}
	})
}
