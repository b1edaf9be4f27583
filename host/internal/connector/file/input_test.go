package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"

	"github.com/brume-edge/brume/host/internal/connector/connectortest"
	"github.com/brume-edge/brume/internal/must"
)

func (s *site) start(options string, position []byte) (*connectortest.Reader, error) {
	return s.TryStart(Input(), options, &stream.Resume{Durable: true, Position: position})
}

// drain reads and commits at most that many deliveries.
func (s *site) drain(in *connectortest.Reader, deliveries int) (records []string, err error) {
	for ; deliveries > 0 && err == nil; deliveries-- {
		err = in.Next(s.Ctx)
		in.Commit()
	}
	for _, m := range in.Got {
		must.OK(s, m.Err)
	}
	return connectortest.Payloads(in.Hold(len(in.Got))), err
}

// runs returns a function that reads the files on from its last call, and checks what it gets.
func (s *site) runs(options string, position []byte) func(want string) []byte {
	return func(want string) []byte {
		s.Helper()
		in, err := s.start(options, position)
		must.OK(s, err)
		got, err := s.drain(in, 1000)
		position = in.Store.Position
		if strings.Join(got, " ") != want || !errors.Is(err, io.EOF) {
			s.Fatalf("got %s, %v; want %s", got, err, want)
		}
		if status := in.Status(); status.Done != status.Total || status.Behind != nil {
			s.Errorf("the status at the end is %+v", status)
		}
		return position
	}
}

func TestPathsAndExtensions(t *testing.T) {
	s := newSite(t)
	s.write("d10.TSV.GZ", s.zip("a,b\n1,0\n"))
	s.write("d9.csv.1", "a\n9\n")
	s.write("d02.jsonl", "2\n")
	s.write("d1.json", `[{"a":1}]`)
	s.write("d11.json", "")
	s.write(".partial", "junk")
	s.write("z[1]", "0\n")
	must.OK(s, os.Mkdir(s.Env.Path("d3"), 0o777))
	s.runs(`paths: ["z[1]", "*"]`, nil)(`0 {"a":1} 2 {"a":9} {"a,b":1.0}`)
}

func TestMessagesNameTheirFile(t *testing.T) {
	s := newSite(t)
	s.write("a.txt", "one\ntwo\n")
	s.Env.Format.Name = record.FormatRaw
	in, err := s.start(`{paths: [a.txt], whole: true}`, nil)
	must.OK(s, err)
	d, err := in.Read(t.Context())
	must.OK(s, err)
	m := d.Messages[0]
	if path, _ := m.Meta.Get("path"); string(path) != "a.txt" || m.Origin.String() != "a.txt line 1" ||
		string(m.Payload) != "one\ntwo\n" {
		t.Errorf("got %q from %s, %s", m.Payload, path, m.Origin)
	}
}

func TestInputErrors(t *testing.T) {
	s := newSite(t)
	s.write("table.txt", "a,b\n1,2\n")
	s.write("bare.csv", "1,2\n3,4\n")
	s.write("torn.jsonl.gz", s.zip("1\n2\n")[:18])
	for options, want := range map[string]string{
		`paths: ["*.none"]`:                 "no file matches",
		`paths: []`:                         "at least one",
		`paths: ["a/**/b"]`:                 "not supported",
		`paths: ["."]`:                      "is a folder",
		`paths: [table.txt]`:                "table.txt: this is not JSON; set format",
		`paths: [bare.csv]`:                 "columns",
		`paths: [torn.jsonl.gz]`:            "cut short",
		`{paths: [table.txt], whole: true}`: `format = "raw"`,
	} {
		in, err := s.start(options, nil)
		if err == nil {
			if _, err = s.drain(in, 10); !stream.IsFatal(err) {
				t.Errorf("%s: %v is not fatal", options, err)
			}
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", options, err, want)
		}
	}
	for _, position := range []string{"\x03", "\x01abcde"} {
		if _, err := s.start(`paths: [bare.csv]`, []byte(position)); !errors.Is(err, errPosition) {
			t.Errorf("position %q: got %v", position, err)
		}
	}
}

func TestResumesAfterEveryDelivery(t *testing.T) {
	s := newSite(t)
	var docs []string
	rows := []string{"Title", "n;pad"}
	pad := strings.Repeat("x", 120)
	for i := range 5000 {
		docs, rows = append(docs, fmt.Sprintf(`{"n":%d,"pad":"%s"}`, i, pad)), append(rows,
			fmt.Sprintf("%d;%s", i, pad))
	}
	table := strings.Join(rows, "\r\n")
	s.write("1.jsonl", strings.Join(docs, "\n"))
	s.write("2.json", "["+strings.Join(docs, ",")+"]")
	s.write("3.csv", table)
	s.write("4.csv.gz", s.zip(table))
	s.write("5.csv", "\xff\xfe"+strings.Join(strings.Split(table, ""), "\x00")+"\x00")

	var got []string
	var position []byte
	for run := 0; ; run++ {
		in, err := s.start(`paths: ["*"]`, position)
		must.OK(s, err)
		// The delivery that ends a file has no position, so a run takes two at times.
		records, err := s.drain(in, 1+run%2)
		position = in.Store.Position
		if got = append(got, records...); errors.Is(err, io.EOF) {
			break
		}
		if must.OK(s, err); run > 100 {
			t.Fatal("no progress")
		}
	}
	if !slices.Equal(got, slices.Repeat(docs, 5)) || len(position) > 5*30 {
		t.Errorf("got %d records, and a position of %d bytes", len(got), len(position))
	}
}

func TestAppendedReplacedTruncated(t *testing.T) {
	s := newSite(t)
	run := s.runs(`paths: [a.csv]`, nil)
	s.write("a.csv", "n\n1\n2\n")
	run(`{"n":1} {"n":2}`)
	run(``)
	s.append("a.csv", "3\n4")
	run(`{"n":3} {"n":4}`)
	s.logged("has grown")
	run(``)
	s.write("a.csv", "n\n7\n2\n3\n45\n6\n")
	run(`{"n":7} {"n":2} {"n":3} {"n":45} {"n":6}`)
	s.logged("was replaced")
	s.write("a.csv", "n\n7\n")
	run(`{"n":7}`)
	s.logged("truncated")
	s.write("a.csv", "")
	run(``)
	s.write("a.csv", "n\n7\n")
	run(`{"n":7}`)
}

func TestReplacedBehindTheSameStart(t *testing.T) {
	s := newSite(t)
	run, start := s.runs(`paths: [a.jsonl]`, nil), strings.Repeat("\n", 10*sampleSize)
	s.write("a.jsonl", start+"1\n")
	run("1")
	s.write("a.jsonl", start+"2\n3\n")
	run("2 3")
}

func TestRotated(t *testing.T) {
	s := newSite(t)
	run := s.runs(`paths: ["a.jsonl*"]`, nil)
	s.write("a.jsonl", "1\n")
	run("1")
	s.append("a.jsonl", "2\n")
	s.rename("a.jsonl", "a.jsonl.1")
	s.write("a.jsonl", "3\n")
	run("2 3")
	s.logged("another name")

	s.write("a.jsonl.2.gz", s.zip(s.content("a.jsonl.1")+"4\n"))
	s.rename("a.jsonl", "a.jsonl.1")
	s.write("a.jsonl", "5\n")
	run("4 5")
	run("")

	s.rename("a.jsonl.1", "away")
	run("")
	s.rename("away", "a.jsonl.1")
	run("")
}

func TestRotatedBeforeItsTurn(t *testing.T) {
	s := newSite(t)
	s.write("a.jsonl", "1\n")
	position := s.runs(`paths: ["a*"]`, nil)("1")
	in, err := s.start(`paths: ["a*"]`, position)
	must.OK(s, err)
	s.rename("a.jsonl", "a.jsonl.1")
	s.write("a.jsonl", "2\n")
	if got, _ := s.drain(in, 10); !slices.Equal(got, []string{"2"}) {
		t.Errorf("got %s", got)
	}
	s.runs(`paths: ["a*"]`, in.Store.Position)("")
}

func TestStoredInputPositionOpens(t *testing.T) {
	s := newSite(t)
	position, err := os.ReadFile("testdata/input-position-v1")
	must.OK(s, err)
	s.write("a.csv", "n\n1\n2\n3\n")
	s.runs(`paths: [a.csv]`, position)(`{"n":3}`)
}

func TestStdinHonoursItsContext(t *testing.T) {
	s := newSite(t)
	r, w := io.Pipe()
	s.Env.Stdin = r
	in := s.Start(Stdin(), "{}", connectortest.NewStore())
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := in.Read(cancelled); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	long := `{"a":"` + strings.Repeat("x", 70_000) + `"}`
	_, err := io.WriteString(w, long+"\n")
	must.OK(s, err)
	if got, err := s.drain(in, 1); !slices.Equal(got, []string{long}) {
		t.Fatalf("got %.40s, %v", got, err)
	}
	must.OK(s, w.Close())
	if _, err := in.Read(t.Context()); !errors.Is(err, io.EOF) {
		t.Fatalf("got %v", err)
	}
}
