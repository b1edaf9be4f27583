package framing

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format/json"
	"github.com/brume-edge/brume/internal/must"
)

func in(format string) Options { return Options{Format: record.Format{Name: format}} }

// A stop is a Mark, and how many messages precede it.
type stop struct {
	mark Mark
	n    int
}

// readAll returns each message as its line, a colon, and its payload or "!".
func readAll(src io.Reader, o Options) (messages []string, stops []stop, err error) {
	r, err := NewReader(src, o)
	for err == nil {
		var batch *Batch
		if batch, err = r.Read(); err != nil {
			break
		}
		for _, m := range batch.Messages {
			messages = append(messages, fmt.Sprintf("%d:%s", m.Origin.At, show(m, o.Format.Name)))
		}
		stops = append(stops, stop{batch.Mark, len(messages)})
		batch.Release()
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return messages, stops, err
}

func show(m record.Message, format string) (doc []byte) {
	err := m.Err
	switch {
	case err != nil:
	case m.Layout != nil:
		doc, err = m.Layout.AppendJSON(nil, m.Payload)
	case format == record.FormatRaw:
		doc = m.Payload
	default:
		doc, err = json.AppendCompact(nil, m.Payload)
	}
	if err != nil {
		return []byte("!")
	}
	return doc
}

// trickle reads text as a pipe that gives a byte at a time.
func trickle(text string, o Options) ([]string, []stop, error) {
	o.Pipe = true
	return readAll(iotest.OneByteReader(strings.NewReader(text)), o)
}

// check reads text at once, bit by bit, and from every Mark.
func check(t *testing.T, text string, o Options, want string) {
	t.Helper()
	whole, _, err := readAll(strings.NewReader(text), o)
	if got := strings.Join(whole, " "); got != want || err != nil {
		t.Errorf("%q:\n got %s, %v\nwant %s", text, got, err, want)
		return
	}
	bits, stops, err := trickle(text, o)
	if !slices.Equal(bits, whole) || err != nil {
		t.Errorf("%q from a pipe: got %s, %v", text, bits, err)
		return
	}
	for _, s := range stops {
		o.From = s.mark
		if rest, _, err := readAll(strings.NewReader(text), o); !slices.Equal(rest, whole[s.n:]) || err != nil {
			t.Errorf("%q from %+v: got %s, %v", text, s.mark, rest, err)
		}
	}
}

var jsonShapes = map[string]string{
	"{\"a\":1}\n{\"a\":2}\n{\"a\":3}":                              `1:{"a":1} 2:{"a":2} 3:{"a":3}`,
	"\xef\xbb\xbf{\"a\":1}\r\n\r\n  {\"a\":2} \r\n{\"a\":3}\r\n":   `1:{"a":1} 3:{"a":2} 4:{"a":3}`,
	`[{"a":1},{"a":"}]\"\\"},{"a":[3]}]`:                           `1:{"a":1} 1:{"a":"}]\"\\"} 1:{"a":[3]}`,
	"[\n  {\n    \"a\": 1\n  },\n  {\n    \"a\": 2\n  }\n]\n":      `2:{"a":1} 5:{"a":2}`,
	"{\n  \"a\": [\n{\"b\":1},\n{\"b\":2}\n]\n}\n{\n\"a\":\n{}\n}": `1:{"a":[{"b":1},{"b":2}]} 7:{"a":{}}`,
	"{\"a\":1}{\"a\":2} {\"a\":3}\n{\"a\":4}{\"a\":5}\n": `1:{"a":1} 1:{"a":2} 1:{"a":3} 2:{"a":4} ` +
		`2:{"a":5}`,
	"{\"a\":1}\n{\"a\":2,\n \"b\":3}\n{\"a\":4},\n":                 `1:{"a":1} 2:{"a":2,"b":3} 4:{"a":4}`,
	"[{\"a\":1}]\n[{\"a\":2}]\n[]":                                  `1:{"a":1} 2:{"a":2}`,
	"[\n1, \"a,]\",\nnull\n]":                                       `2:1 2:"a,]" 3:null`,
	"23.5\n[1,2]\n\"on\"\n":                                         `1:23.5 2:[1,2] 3:"on"`,
	"[{\"a\":1},{\"a\":2}":                                          `1:{"a":1} 1:{"a":2} 1:!`,
	"[{\"a\":1},{\"a\"":                                             `1:{"a":1} 1:!`,
	"{\n  \"a\": \"x\n  \"b\": [\n    {}\n  ]\n}\n{\n  \"a\": 2\n}": `1:! 7:{"a":2}`,
	"[\n  {\n    \"a\": 1,\n  {\n    \"a\": 2\n  }\n]":              `2:! 4:{"a":2}`,
	"[\n  {\"a\": 1},\n  {\"a\": 2\n]":                              `2:{"a":1} 3:!`,
	" \n":                                                           ``,
	"":                                                              ``,
}

func TestShapesOfJSON(t *testing.T) {
	for text, want := range jsonShapes {
		check(t, text, in("json"), want)
	}
}

func TestBrokenLineCostsOnlyItself(t *testing.T) {
	const line = `{"a":[{"b":"x\"}"},2],"c":{"d":null}}`
	for cut := 1; cut < len(line); cut++ {
		for bad := range 4 {
			lines, want := slices.Repeat([]string{line}, 4), make([]string, 4)
			for i := range want {
				want[i] = fmt.Sprintf("%d:%s", i+1, line)
			}
			lines[bad], want[bad] = line[:cut], fmt.Sprintf("%d:!", bad+1)
			check(t, strings.Join(lines, "\n")+"\n", in("json"), strings.Join(want, " "))
		}
	}
}

func TestCSVLines(t *testing.T) {
	for _, eol := range []string{"\n", "\r\n", "\r"} {
		text := strings.ReplaceAll("Line 4\n\na;b\n1;2,5\n\n;\n2;\"x\n\"\n3\n4;\"y\n5;z", "\n", eol)
		quoted := json.AppendString(nil, []byte("x"+eol))
		check(t, text, in("csv"), `4:{"a":1,"b":2.5} 7:{"a":2,"b":`+string(quoted)+`} 9:! 10:! 11:{"a":5,"b":"z"}`)
	}
	check(t, "a,b\n", in("csv"), "")
}

func TestUTF16(t *testing.T) {
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		for _, bom := range []unicode.BOMPolicy{unicode.UseBOM, unicode.IgnoreBOM} {
			for format, text := range map[string]string{
				"json": "\n{\"a\":2}\r\n{\"a\":\"°𝄞\"}", "csv": "a\r\n2\r\n°𝄞",
			} {
				encoded, err := unicode.UTF16(order, bom).NewEncoder().String(text)
				must.OK(t, err)
				check(t, encoded, in(format), `2:{"a":2} 3:{"a":"°𝄞"}`)
			}
		}
	}
}

func TestRaw(t *testing.T) {
	o := in("raw")
	check(t, "\xff\xfea\r\n\n b ", o, "1:\xff\xfea 2: 3: b ")
	o.Whole = true
	check(t, "a\r\nb\n", o, "1:a\r\nb\n")
	o.Format.MaxSize = 3
	check(t, "a\r\nb\n", o, "1:!")
}

func TestUnknownFormatAsksForOne(t *testing.T) {
	_, _, err := readAll(strings.NewReader("\"a\",\"b\"\n1,2\n"), in(""))
	must.Fail(t, err, `this is not JSON; set format, such as "csv", "avro" or "raw"`)
	check(t, "1,\"b\":2}\n{\"a\":1}\n", in(""), `1:! 2:{"a":1}`)
}

func TestUnfinishedLastLine(t *testing.T) {
	for _, c := range []struct{ format, before, added, want string }{
		{"json", "{\"a\":1}\n{\"a\":", "2}\n{\"a\":3}\n", `2:{"a":2} 3:{"a":3}`},
		{"json", "{\"a\":1}\n{\"a\":2}", "\n{\"a\":3}\n", `3:{"a":3}`},
		{"json", "{\"a\":1}\n{\"a\":", "\n{\"a\":3}\n", `3:{"a":3}`},
		{"json", "{\"a\":1}\n{\"a\":2}", "{\"a\":3}\n", `2:{"a":3}`},
		{"json", `[{"a":1}`, `,{"a":2}]`, `1:{"a":2}`},
		{"csv", "a,b\n1,23", ".5\n2,3\n", `2:{"a":1,"b":23.5} 3:{"a":2,"b":3}`},
		{"csv", "a,b\n1,23", "\r\n2,3\n", `3:{"a":2,"b":3}`},
		{"csv", "a,b\r\n1,23\r", "\n2,3\n", `3:{"a":2,"b":3}`},
		{"raw", "ab", "c\n", "1:abc"},
		{"raw", "ab\r", "\nc\n", "2:c"},
	} {
		o := in(c.format)
		_, stops, err := readAll(strings.NewReader(c.before), o)
		must.OK(t, err)
		o.From = stops[len(stops)-1].mark
		if got, _, err := readAll(strings.NewReader(c.before+c.added), o); strings.Join(got, " ") != c.want ||
			err != nil {
			t.Errorf("%q then %q: got %s, %v", c.before, c.added, got, err)
		}
	}
}

// repeated is an endless run of one byte.
type repeated byte

func (r repeated) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(r)
	}
	return len(p), nil
}

func TestOversizedRecord(t *testing.T) {
	for _, c := range []struct{ format, before, after, want string }{
		{"json", "{\"a\":1}\n{\"a\":\"", "\"}\n{\"a\":2}\n", `1:{"a":1} 2:! 3:{"a":2}`},
		{"json", "{\"a\":\"", "\n{\"a\":2}\n", `1:! 2:{"a":2}`},
		{"json", "[{\"a\":1},{\n\"a\":\"", "\"},{\"a\":2}]", `1:{"a":1} 1:! 2:{"a":2}`},
		{"csv", "a,b\n1,2\n3,\"", "\"\n4,5\n", `2:{"a":1,"b":2} 3:! 4:{"a":4,"b":5}`},
		{"csv", "a,b\n3,", "\n4,5\n", `2:! 3:{"a":4,"b":5}`},
		{"raw", "", "\nb\n", "1:! 2:b"},
		{"raw", "a\n", "", "1:a 2:!"},
	} {
		o := in(c.format)
		o.Format.MaxSize = 16
		check(t, c.before+strings.Repeat("x", 40)+c.after, o, c.want)

		o.Format.MaxSize = 1 << 20
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got, _, err := readAll(io.MultiReader(strings.NewReader(c.before), io.LimitReader(repeated('x'), 32<<20),
			strings.NewReader(c.after)), o)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; strings.Join(got, " ") != c.want ||
			err != nil || used > 24<<20 {
			t.Errorf("%q: got %.80s, %v, and allocated %d bytes", c.before, got, err, used)
		}
	}
}

// waiting stands for a pipe whose writer has nothing more to say for now.
type waiting struct{ t *testing.T }

func (w waiting) Read([]byte) (int, error) {
	w.t.Error("read on, although a message was ready")
	return 0, io.EOF
}

func TestPipeDeliversWhatIsThere(t *testing.T) {
	for text, format := range map[string]string{
		"{\"a\":1}": "json", "[{\"a\":1},{": "json", "1\n": "", "a,b\n1,2\r": "csv", "a,b\nx,y\n": "csv", "a\n": "raw",
		"\xff\xfe{\x00}\x00\n\x00": "json",
	} {
		o := in(format)
		o.Pipe = true
		r, err := NewReader(io.MultiReader(strings.NewReader(text), waiting{t}), o)
		must.OK(t, err)
		if batch, err := r.Read(); err != nil || len(batch.Messages) != 1 {
			t.Errorf("%q: got %v, %v", text, batch, err)
		}
	}
}

func TestPayloadsLastUntilRelease(t *testing.T) {
	var text bytes.Buffer
	for i := range 100_000 {
		fmt.Fprintf(&text, "{\"n\":%d,\"pad\":\"%s\"}\n", i, strings.Repeat("x", i%90))
	}
	want := bytes.Split(text.Bytes(), []byte("\n"))
	r, err := NewReader(bytes.NewReader(text.Bytes()), in("json"))
	var held []*Batch
	for n := 0; n < len(want)-1; {
		for err == nil && len(held) < 12 {
			var batch *Batch
			if batch, err = r.Read(); err == nil {
				held = append(held, batch)
			}
		}
		if len(held) == 0 || len(held[0].Messages) > stream.MaxMessages {
			t.Fatalf("after %d messages: %d batches, %v", n, len(held), err)
		}
		for _, m := range held[0].Messages {
			if n++; !bytes.Equal(m.Payload, want[n-1]) || m.Origin.At != int64(n) {
				t.Fatalf("line %d is %s at %v", n, m.Payload, m.Origin)
			}
		}
		held[0].Release()
		held = held[1:]
	}
}

// FuzzReader checks that messages depend neither on how the bytes arrive nor on where a run stops.
func FuzzReader(f *testing.F) {
	for text := range jsonShapes {
		f.Add(text, uint8(0))
	}
	f.Add("1,2\r\n\"x\n\",3\r4,\"5\n", uint8(1))
	f.Add("a\r\n\nb", uint8(2))
	f.Add("b,a\r\nV,s\n3,4\n#c\na,b\n5,6", uint8(4))
	f.Fuzz(func(t *testing.T, text string, kind uint8) {
		o := in([]string{"json", "csv", "raw"}[kind%3])
		// What is detected depends on how much has arrived, so state it, or leave nothing to detect.
		if o.Format.Name == "csv" && kind%2 == 1 {
			text = "\x01sep=, decimal=. trailing=false\na,b\n" + text
		} else if o.Format.Name == "csv" {
			o.Format = o.Format.With("delimiter", ",").With("decimal", ".").With("header_row", "1")
			text = "a,b\n1,2\n" + text
			if _, _, err := readAll(strings.NewReader(text), o); err != nil {
				return // a row may be a header with other names
			}
		}
		whole, _, _ := readAll(strings.NewReader(text), o)
		check(t, text, o, strings.Join(whole, " "))

		o.Format.MaxSize = 1 + int(kind/3)
		if _, _, err := trickle(text, o); err != nil {
			t.Fatal(err)
		}
	})
}

func BenchmarkJSONLines(b *testing.B) {
	const lines = 20_000
	text := bytes.Repeat([]byte(`{"a":"`+strings.Repeat("x", 532)+"\"}\n"), lines)
	b.ReportAllocs()
	for b.Loop() {
		r, err := NewReader(bytes.NewReader(text), in("json"))
		for err == nil {
			var batch *Batch
			if batch, err = r.Read(); err == nil {
				batch.Release()
			}
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*lines), "ns/line")
}
