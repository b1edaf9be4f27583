package csv

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
	"github.com/brume-edge/brume/internal/must"
)

// read returns a message's rows as JSON, and its errors after a "!", separated by spaces.
func read(text string, format options) string {
	var out []string
	err := newMessageReader(format).rows(context.Background(), []byte(text), func(row []byte, layout record.Layout) {
		out = append(out, show(row, layout))
	})
	if err != nil {
		return "!" + err.Error()
	}
	return strings.Join(out, " ")
}

func show(row []byte, layout record.Layout) string {
	doc, err := layout.AppendJSON(nil, row)
	if err != nil {
		return "!" + err.Error()
	}
	return string(doc)
}

var untidy = map[string]string{
	"clean":                  "id,temp,note\n1,23.5,ok\n2,-4,\n",
	"CRLF":                   "id,temp,note\r\n1,23.5,ok\r\n2,-4,\r\n",
	"lone CR":                "id,temp,note\r1,23.5,ok\r2,-4,\r",
	"no final newline":       "id,temp,note\n1,23.5,ok\n2,-4,",
	"blank rows":             "\n\nid,temp,note\n\n1,23.5,ok\n \n,,\n2,-4,\n,,\n\x1a",
	"semicolons":             "id;temp;note\n1;23.5;ok\n2;-4;\n",
	"tabs":                   "id\ttemp\tnote\n1\t23.5\tok\n2\t-4\t\n",
	"bars":                   "id|temp|note\n1|23.5|ok\n2|-4|\n",
	"sep line":               "sep=:\r\nid:temp:note\n1:23.5:ok\n2:-4:\n",
	"decimal commas":         "id;temp;note\n1;23,5;ok\n2;-4;\n",
	"quoted decimal commas":  "id,temp,note\n1,\"23,5\",ok\n2,-4,\n",
	"NA":                     "id,temp,note\n1,23.5,ok\n2,-4,NA\n",
	"title":                  "Line 4\nid,temp,note\n1,23.5,ok\n2,-4,\n",
	"title that is a date":   "2024-03-01\nid,temp,note\n1,23.5,ok\n2,-4,\n",
	"title with a comma":     "Line 4, March\nid;temp;note\n1;23,5;ok\n2;-4;\n",
	"title with many commas": "Line 4, March, early, draft\nid,temp,note\n1,23.5,ok\n2,-4,\n",
	"title as wide":          "Line 4, March, draft\n\nid,temp,note\n1,23.5,ok\n2,-4,\n",
	"padded title":           "Line 4;;\n;;\nid;temp;note\n1;23,5;ok\n2;-4;\n",
	"metadata":               "Logger,T7\nSerial,1234\nRate,0.5\nSite,north\nid,temp,note\n1,23.5,ok\n2,-4,\n",
	"padded metadata":        "Logger,T7,\nSerial,1234,\nid,temp,note\n1,23.5,ok\n2,-4,\n",
	"trailing separator":     "id;temp;note;\n1;23.5;ok;\n2;-4;;\n",
	"trailing on rows":       "id;temp;note\n1;23.5;ok;\n2;-4;;\n",
	"trailing on the header": "id;temp;note;\n1;23.5;ok\n2;-4;\n",
	"spaces":                 " id , temp, note\n1, 23.5 , \"ok\" \n2, -4, \n",
	"quote all":              "\"id\",\"temp\",\"note\"\n\"1\",\"23.5\",\"ok\"\n\"2\",\"-4\",\n",
	"joined files":           "id,temp,note\n1,23.5,ok\nid,temp,note\n2,-4,\n",
}

func TestUntidyFilesReadAsTheCleanOne(t *testing.T) {
	const want = `{"id":1,"temp":23.5,"note":"ok"} {"id":2,"temp":-4,"note":null}`
	for name, text := range untidy {
		if got := read(text, options{}); got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

type readCase struct {
	text   string
	format options
	// want holds parts of the result, in order.
	want []string
}

func checkReads(t *testing.T, cases []readCase) {
	t.Helper()
	for _, c := range cases {
		got := read(c.text, c.format)
		rest, ok := got, strings.Count(got, "!") == strings.Count(strings.Join(c.want, ""), "!")
		for _, part := range c.want {
			var found bool
			_, rest, found = strings.Cut(rest, part)
			ok = ok && found
		}
		if !ok {
			t.Errorf("%q:\n got %s\nwant %q", c.text, got, c.want)
		}
	}
}

func parts(s ...string) []string { return s }

func TestCellTypes(t *testing.T) {
	for text, want := range map[string]string{
		"0071": `"0071"`, "0": "0", "-0.50": "-0.50", "1e3": "1e3", "-": `"-"`,
		"9007199254740993": "9007199254740993", "123456789012345678901234567890": "123456789012345678901234567890",
		"true": "true", "FALSE": "false", "NA": "null", "#N/A": "null", `"NA"`: `"NA"`, `""`: `""`,
		`" a "`: `" a "`, `"say ""hi"""`: `"say \"hi\""`, `5" pipe`: `"5\" pipe"`, "\"a\r\nb\"": `"a\r\nb"`,
		"°C": `"°C"`, "192.168.100.200": `"192.168.100.200"`,
	} {
		if got := read("k,v\nx,"+text+"\n", options{}); got != `{"k":"x","v":`+want+"}" {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestDecimalMarks(t *testing.T) {
	comma, point := options{decimal: ','}, options{decimal: '.'}
	checkReads(t, []readCase{
		{text: "k;v\na;1,234\nb;7\n", want: parts(`!column "v": 1,234 could`, `decimal = ","`, `"v":7`)},
		{text: "k;v\na;1,234\nb;0,125\n", want: parts(`"v":1.234`, `"v":0.125`)},
		{text: "k;v\na;1.234\nb;2,5\n", want: parts(`!column "v": 1.234 could`, `"v":2.5`)},
		{text: "k;v\na;1.234\n", want: parts(`"v":1.234`)},
		{text: "k;v\na;-1.234,5\nb;1,5E-3\n", want: parts(`"v":-1234.5`, `"v":1.5E-3`)},
		{
			text: "k,v\na,\"1,234.5\"\nb,\"3,4\"\nc,\"5,6,7\"\nd,0.5",
			want: parts(`"v":1234.5`, `"v":"3,4"`, `"v":"5,6,7"`),
		},
		{text: "t;v\n1461148512.938;2,5\n", want: parts(`{"t":1461148512.938,"v":2.5}`)},
		{
			text:   "k;v\na;1,234\nb;1.234\nc;10.100.200.250",
			format: comma, want: parts(`"v":1.234`, `"v":1234`, `"v":"10.100.200.250"`),
		},
		{
			text:   "k;v\na;1,234\nb;1.234\nc;2,5\nd;1,000,000",
			format: point, want: parts(`"v":1234`, `"v":1.234`, `"v":"2,5"`, `"v":1000000`),
		},
		{text: "v\n23,5\n24,5\n", want: parts("!the row has 2 cells", "delimiter", "!")},
		{text: "v\n23,5\n", format: options{delimiter: ';'}, want: parts(`{"v":23.5}`)},
	})
}

func TestTypesetNumbers(t *testing.T) {
	checkReads(t, []readCase{
		{
			text: "k;v\na;\u22123,25\nb;1\u00a0200\nc;-1\u202f234\u202f567,5\nd;2,5\n",
			want: parts(`"v":-3.25`, `"v":1200`, `"v":-1234567.5`, `"v":2.5`),
		},
		{text: "k;v\na;15\u00a0300\nb;n/a\nc;nan\n", want: parts(`"v":15300`, `"v":null`, `"v":null`)},
		{text: "k;v\na;\u22121,234\n", want: parts(`!column "v": -1,234 could`)},
		{
			text: "k;v\na;1\nb;100 200\nc;12\u00a034\nd;1\u00a0200\u00a0kg\ne;\u2212\n",
			want: parts(`"v":1`, `"v":"100 200"`, "\"12\u00a034\"", "\"1\u00a0200\u00a0kg\"", "\"\u2212\""),
		},
	})
}

func TestHeaders(t *testing.T) {
	named := options{columns: []string{"m", "v"}}
	checkReads(t, []readCase{
		{text: "a,a,,a_2,a\n1,2,3,4,5\n", want: parts(`{"a":1,"a_3":2,"column3":3,"a_2":4,"a_4":5}`)},
		{text: ",v\n0,x\n1,y\n2,z\n", want: parts(`{"column1":0,"v":"x"}`, `"y"`, `"z"`)},
		{text: "a,b\nw,x\ny,z\n", want: parts(`{"a":"w","b":"x"} {"a":"y","b":"z"}`)},
		{text: "state\non\noff\n", want: parts(`{"state":"on"} {"state":"off"}`)},
		{text: "Line 4\n\nv\n1\n2\n", want: parts(`{"v":1} {"v":2}`)},
		{text: "site,kind,2024\nx,y,3\n", want: parts("!the first row looks like data", "header_row")},
		{text: "site,kind,2024\nx,y,3\n", format: options{headerRow: 1}, want: parts(`"2024":3`)},
		{text: "t, s;v, C\n1,5;2,5\n", want: parts(`{"t, s":1.5,"v, C":2.5}`)},
		{text: "id,tags\nm,a;b\nn,c;d\no,e;f\n", want: parts(`{"id":"m","tags":"a;b"}`)},
		{text: "Temp \xb0C,x\n1,2\n", want: parts("!line 1: the text is not UTF-8", "encoding")},
		{text: "m1,23.5\nm2,off\nm3,4\n", want: parts("!the first row looks like data", "columns")},
		{text: "2024-01-01 10:00,on,idle\n", want: parts("!the first row looks like data")},
		{text: "m1,on", want: parts("!the message has no row", "columns")},
		{text: "m1;23,5\n", format: named, want: parts(`{"m":"m1","v":23.5}`)},
		{text: "m1,1;5\nm2,2\nm3,3\n", format: named, want: parts(`{"m":"m1","v":"1;5"}`, `"v":2`)},
	})
	if got := read("Report\nM,V\nm1,2\n", named); got != `{"m":"m1","v":2}` {
		t.Errorf("a header that repeats columns: got %s", got)
	}
}

func TestRowNumbers(t *testing.T) {
	checkReads(t, []readCase{
		{
			text: "\"t\",\"v\"\n\"140\",\"x\",1\n\"143\",\"y\",2\n",
			want: parts(`{"row":140,"t":"x","v":1} {"row":143,"t":"y","v":2}`),
		},
		{text: "t,v\n1,x,1.5\n2,y,2\n", want: parts(`{"row":1,"t":"x","v":1.5}`)},
		{text: "t\tv\n0\t5\t1\n1\t6\t2\n", want: parts(`{"row":0,"t":5,"v":1}`)},
		// These may just as well be decimal commas, or a name missing at the end.
		{text: "t,v\n1,23,5\n2,23,6\n", want: parts("!the row has 3 cells", "has 2 names", "!")},
		{text: "t;v\n1700000000;23;5\n1700000001;23;6\n", want: parts("!the row has 3 cells", "columns", "!")},
		{text: "id;v\n1;23;5\n2;23;6\n", want: parts("!", "!")},
		{text: "t,v\nx,y,z\nx,y,z\n", want: parts("!", "!")},
	})
}

func TestBadRowsCostOnlyThemselves(t *testing.T) {
	checkReads(t, []readCase{
		{
			text: "a,b\n1,2\n3\n4,5,6\n7,8,\n9,0\n1,1",
			want: parts(`"b":2`, "!the row has 1 cell ", "!the row has 3", `{"a":7,"b":8}`, `{"a":9`),
		},
		{text: "a,b\n1,\"x\n2,y\n3,z\n", want: parts(`!column "b": a quote is never closed`, `{"a":2`, `{"a":3`)},
		{text: "a,b\n1,\"x\n2,y\n3,\"z\"\n", want: parts("!", `{"a":2`, `{"a":3,"b":"z"}`)},
		{text: "a,b\n1,\"x\n2\",y\n3,z\n4,z\n", want: parts("!", `"b":"y"`, `{"a":3`)},
		{text: "a,b\n1,\"x\"y\n2,z\n", want: parts("!column \"b\": text follows", `{"a":2`)},
		{text: "a;b;\n1;2;\n3;\n4;5\n6;7;\n", want: parts(`"b":2`, "!the row has 1 cell", `{"a":4,"b":5}`)},
	})
}

func TestUnclosedQuoteIsGivenUpOnAPipe(t *testing.T) {
	layout := newLayout(shape{names: []string{"a", "b"}, delimiter: ','})
	row, _, ok := layout.Cut([]byte("1,\"x\n"+strings.Repeat("2,y\n", maxRowLines)), true)
	if !ok || string(row) != `1,"x` {
		t.Errorf("got %q, %t", row, ok)
	}
}

func extract(t testing.TB, row []byte, layout record.Layout, fields []string) (string, error) {
	t.Helper()
	values := make([]record.Value, len(fields))
	for i := range values {
		values[i] = record.TextValue([]byte("stale"))
	}
	err := layout.NewExtractor(fields).Extract(row, values)
	var doc []byte
	for i, v := range values {
		if v.Kind != record.Missing {
			doc = json.AppendValue(append(json.AppendString(append(doc, ','), []byte(fields[i])), ':'), v)
		}
	}
	return "{" + strings.TrimPrefix(string(doc), ",") + "}", err
}

func TestNamesMatchLoosely(t *testing.T) {
	head, err := detect([]byte("TEMP, Motor Speed ,temp\n1,2,3\n"), options{}, false)
	must.OK(t, err)
	got, err := extract(t, []byte("1,2,3"), newLayout(head.shape),
		[]string{"temp", "motor_speed", "absent", "Temp", "temp"})
	if want := `{"temp":3,"motor_speed":2,"Temp":1,"temp":3}`; got != want || err != nil {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestMessagesShareLayouts(t *testing.T) {
	reader, layouts := newMessageReader(options{}), map[record.Layout]bool{}
	for i := range 10 * maxLayouts {
		for _, text := range []string{"a,b\n1,2", fmt.Sprintf("a,b%d\n1,2", i)} {
			must.OK(t,
				reader.rows(context.Background(), []byte(text), func(_ []byte, l record.Layout) { layouts[l] = true }))
		}
	}
	if len(layouts) > 11*maxLayouts || len(reader.layouts) > maxLayouts {
		t.Errorf("%d layouts were made and %d are kept", len(layouts), len(reader.layouts))
	}
}

func TestStoredMessageOpens(t *testing.T) {
	stored, err := os.ReadFile("testdata/message-v1")
	must.OK(t, err)
	checkReads(t, []readCase{
		{text: string(stored), want: parts(`{"id":7,"temp":1.234}`)},
		{text: string(stored), format: options{decimal: '.'}, want: parts(`{"id":7,"temp":1234}`)},
	})
}

// FuzzRows checks that extraction, conversion to JSON and replay from a dead letter all agree.
func FuzzRows(f *testing.F) {
	for _, text := range untidy {
		f.Add(text)
	}
	f.Add("#x\nLogger,T7\nt,a\ns,V\n10:30,2,,\na,t\n3,10:31\n")
	f.Add(" t   a\n2025-03-09 06:00  \"x\" \n")
	f.Add("t;a,,\n1;2,5,\n")
	f.Add("a;b\n1,234;\"x\"\"\n\"\n1.234,5;2;3\n")
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			return // it is refused before it gets here
		}
		_ = newMessageReader(options{}).rows(context.Background(), []byte(text),
			func(row []byte, layout record.Layout) {
				want := show(row, layout)
				if want[0] != '!' && !json.Valid([]byte(want)) {
					t.Fatalf("%q gives %s", row, want)
				}
				got, err := extract(t, row, layout, layout.(*Dialect).names)
				if (err != nil) != (want[0] == '!') || err == nil && got != want {
					t.Fatalf("%q is extracted as %s, %v; want %s", row, got, err, want)
				}
				if got := read(string(layout.Message(row)), options{}); got != want {
					t.Fatalf("%q is replayed as %s; want %s", row, got, want)
				}
			})
	})
}

func FuzzWords(f *testing.F) {
	for _, text := range []string{
		"m12", "2012-02-22T00:00:00.5Z", "1e5", "1.234,5", "-", "N/A", "true", "1 2", `a""b`, "caf\xe9",
	} {
		f.Add([]byte(text), false)
		f.Add([]byte(text), true)
	}
	f.Fuzz(func(t *testing.T, text []byte, quoted bool) {
		c := cell{text, quoted}
		got, gotErr := c.value(unknownMark, nil)
		if want, err := c.anyValue(unknownMark, nil); !reflect.DeepEqual(got, want) || (gotErr == nil) != (err == nil) {
			t.Errorf("the short cut reads %q as %v, %v; want %v, %v", text, got, gotErr, want, err)
		}
	})
}

func TestAColumnMayBeAskedForTwice(t *testing.T) {
	row := make([]record.Value, 4)
	layout := newLayout(shape{names: []string{"a", "b", "c"}, delimiter: ','})
	err := layout.NewExtractor([]string{"b", "c", "B", "b"}).Extract([]byte("x,7,8"), row)
	if seven := record.IntValue(7); err != nil ||
		!reflect.DeepEqual(row, []record.Value{seven, record.IntValue(8), seven, seven}) {
		t.Errorf("got %v, %v", row, err)
	}
}

func wideRow() (record.Extractor, []byte, []record.Value) {
	names := make([]string, 56)
	for i := range names {
		names[i] = fmt.Sprint("c", i)
	}
	row := "2012-02-22T16:46:28.9670320+00:00,2556001,13056,14406,81.19,0071,0193,0150,0000,0000,0000,0000" +
		strings.Repeat(",0", 44)
	fields := []string{"c0", "c4", "c12", "c13", "c14", "c15", "c16", "c17"}
	layout := newLayout(shape{names: names, delimiter: ',', decimal: seenPoint})
	return layout.NewExtractor(fields), []byte(row), make([]record.Value, len(fields))
}

func TestExtractAllocatesNothing(t *testing.T) {
	extractor, plain, values := wideRow()
	for _, row := range [][]byte{plain, []byte(string(plain[:len(plain)-1]) + `"0"`)} {
		if n := testing.AllocsPerRun(100, func() {
			must.OK(t, extractor.Extract(row, values))
		}); n > 0 {
			t.Errorf("%v allocations for %s", n, row)
		}
	}
}

func BenchmarkExtract(b *testing.B) {
	extractor, row, values := wideRow()
	for b.Loop() {
		must.OK(b, extractor.Extract(row, values))
	}
}
