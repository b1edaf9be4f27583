package table

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/internal/must"
)

// A desk has a table whose column is id, and a clock of its own.
type desk struct {
	*Table
	t    *testing.T
	path string
	time time.Time
	log  strings.Builder
}

func open(t *testing.T, name, content string, options ...string) (*desk, error) {
	dir := t.TempDir()
	d := &desk{t: t, path: filepath.Join(dir, name), time: time.Now()}
	d.write(content)
	spec, _ := pipeline.Parser{}.Parse(filepath.Join(dir, "p.toml"), nil)
	node := &pipeline.Actor{Name: "a", Params: pipeline.Table{"table": name}}
	wanted := abi.TableFile{Param: "table", Column: "id"}
	for ; len(options) > 0; options = options[2:] {
		node.Params[options[0]], wanted.Options = options[1], append(wanted.Options, options[0])
	}
	var err error
	if d.Table, err = Open(spec, node, wanted, slog.New(slog.NewTextHandler(&d.log, nil))); err == nil {
		d.now = func() time.Time { return d.time }
	}
	return d, err
}

func (d *desk) write(content string) {
	must.OK(d.t, os.WriteFile(d.path, []byte(content), 0o600))
	must.OK(d.t, os.Chtimes(d.path, d.time, d.time))
}

// has checks pairs of an identifier and its row, or "" for none.
func (d *desk) has(pairs ...string) {
	d.t.Helper()
	for ; len(pairs) > 0; pairs = pairs[2:] {
		if row, _ := d.Current().Find([]byte(pairs[0])); string(row) != pairs[1] {
			d.t.Errorf("%s finds %s, want %s\n%s", pairs[0], row, pairs[1], &d.log)
		}
	}
}

func (d *desk) wait(duration time.Duration) *desk {
	d.time = d.time.Add(duration)
	return d
}

func utf16(text string) string {
	wide := "\xff\xfe"
	for _, r := range text {
		wide += string([]byte{byte(r), byte(r >> 8)})
	}
	return wide
}

func TestEverySpellingOfATableGivesTheSameRows(t *testing.T) {
	const plain = "id,name,kw\n007,Säge,1.5\n7,Press,2\n"
	for name, content := range map[string]string{
		"plain.csv":   plain,
		"unended.txt": strings.TrimSpace(plain),
		"excel.csv":   "\ufeffId;;\r\n;;\r\nID;name;kw\r\n007;Säge;1,5\r\n;;\r\n7;Press;2\r\n;Total;3,5\r\n",
		"told.csv":    "sep=;\nname;Id;kw\nSäge;007;1,5\nPress;7;2\n",
		"quoted.csv":  "# exported\r\"id\",\"name\",\"kw\"\r\"007\",\"Säge\",1.5\r\"7\",\"Press\",2\r",
		"unicode.txt": utf16(strings.ReplaceAll(plain, ",", "\t")),
		"twice.csv":   plain + plain,
		"array.json": "[\n {\"id\": \"007\", \"name\": \"Säge\", \"kw\": 1.5},\n" +
			" {\"name\":\"Press\",\"id\":7,\"kw\":2}\n]",
		"lines":      `{"id":"007","name":"Säge","kw":1.5}` + "\n" + `{"id":7.0,"name":"Press","kw":2}`,
		"keyed.json": "{\n\"007\": {\"name\": \"Säge\", \"kw\": 1.5},\n\"7\": {\"name\": \"Press\", \"kw\": 2}\n}",
	} {
		t.Run(name, func(t *testing.T) {
			must.Get(open(t, name, content))(t).
				has("007", `{"name":"Säge","kw":1.5}`, "7", `{"name":"Press","kw":2}`, "07", "", "", "")
		})
	}
	must.Get(open(t, "a.csv", "id:name\n7:S\xe4ge\n", "encoding", "windows-1252", "delimiter", ":"))(t).
		has("7", `{"name":"Säge"}`)
	must.Get(open(t, "a.json", `[{"id":7,"kw":NaN}]`))(t).has("7", `{"kw":null}`)
}

func TestRowsOfWordsAreRows(t *testing.T) {
	must.Get(open(t, "a.csv", "id,name,year\nA,Saw,old\n101,Press,2019\nSPARE,Lathe,unknown\n#4,Kiln,new\n"))(t).has(
		"A", `{"name":"Saw","year":"old"}`, "101", `{"name":"Press","year":2019}`,
		"SPARE", `{"name":"Lathe","year":"unknown"}`, "#4", `{"name":"Kiln","year":"new"}`)
	must.Get(open(t, "a.csv", "id\nA\n7\n"))(t).has("A", "{}", "7", "{}")
	must.Get(open(t, "a.csv", "id,name\n"))(t).has("id", "")
}

func TestIdentifiersKeepTheirSpelling(t *testing.T) {
	must.Get(open(t, "a.csv",
		"id,n\n1.10,1\n1.1,2\n8.0,3\n9.0,4\n9,5\nNA,6\nTRUE,7\n18446744073709551615,8\n1e3,9\n"))(t).has(
		"1.10", `{"n":1}`, "1.1", `{"n":2}`, "8.0", `{"n":3}`, "8", `{"n":3}`, "9.0", `{"n":4}`, "9", `{"n":5}`,
		"NA", `{"n":6}`, "null", "", "TRUE", `{"n":7}`, "true", `{"n":7}`,
		"18446744073709551615", `{"n":8}`, "18446744073709551614", "", "1e3", `{"n":9}`, "1000", "")
	must.Get(open(t, "a.csv", "id,n\nTRUE,1\nTrue,2\n"))(t).has("True", `{"n":2}`, "true", "")
}

func TestBadTablesAreExplained(t *testing.T) {
	for _, c := range [][3]string{
		{"a.csv", "id,n\n7,1\n8,1\n7,2\n", `a.csv:4: "7" is also on line 2, with other values; remove one of the rows`},
		{"a.json", "{\"7\": {\"n\":\n1},\n\"7\": {}}", `a.json:3: "7" is also on line 1`},
		{"a.csv", "ids,name\n7,a\n", `a.csv: there is no column "id"; set column to the one that identifies a row; ` +
			`did you mean "ids"?`},
		{"a.json", "[{\"id\":1},\n{\"asset\":2}]", `a.json:2: there is no column "id"`},
		{"a.csv", "id,name,n\n7,a,1\n8,b\n", `a.csv:3: the row has 2 cells between ',', but the header has 3 names`},
		{"a.csv", "id,name\n7,\"a\n", `a.csv:2: column "name": a quote is never closed`},
		{"a.csv", "id,name\n7,S\xe4ge\n", `a.csv:2: the text is not UTF-8; set the param encoding`},
		{"a.json", `[{"id":1}`, `the array has no closing ]`},
		{"a.json", "{\"id\":1}\n{\"id\":2,\"n", `a.json:2: `},
		{"a.csv", " \n", `a.csv: the file is empty`},
		{"a.xlsx", "PK\x03\x04", `save the table as CSV`},
		{"a.csv", "id\n" + strings.Repeat("x", 1025), `a.csv:2: the row's identifier is longer than 1024 bytes`},
	} {
		if _, err := open(t, c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) ||
			strings.Contains(err.Error(), "header_row") {
			t.Errorf("%.40q: got %v, want %s", c[1], err, c[2])
		}
	}
}

func TestOnlyAGoodChangeIsTaken(t *testing.T) {
	const good = "id,name\n7,Press\n8,Lathe\n"
	d := must.Get(open(t, "a.csv", "id,name\n7,Other\n"))(t)
	d.write(good) // at the very time of the first
	d.has("7", `{"name":"Other"}`)
	d.wait(settle).has("7", `{"name":"Press"}`)

	for i, bad := range []string{"", "id,name\n7,Saw\n8", "id,name\n7,Saw\n8,La", "id,name\n7,Saw\n7,Kiln\n", "gone"} {
		if d.write(bad); bad == "gone" {
			must.OK(t, os.Remove(d.path))
		}
		for range 3 {
			d.wait(settle).has("7", `{"name":"Press"}`, "8", `{"name":"Lathe"}`)
		}
		if n := strings.Count(d.log.String(), "the last good one stays"); n != i+1 {
			t.Fatalf("%d warnings after %q:\n%s", n, bad, &d.log)
		}
		if carried := d.spec.Files(); len(carried) != 1 || string(carried[0].Data) != good {
			t.Fatalf("%v would travel", carried)
		}
	}

	// A clock that is ahead, as another machine's may be, does not hold a change back.
	d.wait(time.Hour).write("id,name\n7,Saw\n")
	d.wait(settle-time.Hour).has("7", `{"name":"Press"}`)
	d.wait(settle).has("7", `{"name":"Saw"}`, "8", "")
}

func TestAFileIsLeftToItsWriter(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells")
	}
	d := must.Get(open(t, "a.csv", "id,n\n7,1\n8,1\n"))(t)
	writer := must.Get(os.Create(d.path))(t)
	defer writer.Close()
	must.Get(fmt.Fprint(writer, "id,n\n7,2\n"))(t)
	for range 3 {
		d.wait(10*time.Second).has("7", `{"n":1}`, "8", `{"n":1}`)
	}
	d.wait(settleOpen).has("7", `{"n":2}`)
	must.Get(fmt.Fprint(writer, "8,2\n"))(t)
	must.OK(t, writer.Close())
	d.wait(settle).has("8", `{"n":2}`)
}
