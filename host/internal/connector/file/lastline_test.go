package file

import (
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/brume-edge/brume/internal/must"
)

func TestALineThatLooksCutWaitsForALaterRun(t *testing.T) {
	for _, c := range []struct{ name, start, rest, first, second string }{
		{"a.csv", "a,b\n1,2\n3", "4,5\n", `{"a":1,"b":2}`, `{"a":34,"b":5}`},
		{"a.csv", "a;b\r\n1;2\r\n3;", "4\r\n", `{"a":1,"b":2}`, `{"a":3,"b":4}`},
		{"a.jsonl", "{\"a\":1}\n{\"a\":2", "5}\n", `{"a":1}`, `{"a":25}`},
	} {
		s := newSite(t)
		run := s.runs(`paths: ["a*"]`, nil)
		s.write(c.name, c.start)
		run(c.first)
		s.logged("half written")
		run("")
		s.append(c.name, c.rest)
		run(c.second)
		run("")
	}
}

func TestALineThatLooksCutIsReadOnceTheFileIsOld(t *testing.T) {
	s := newSite(t)
	run := s.runs(`paths: [a.csv]`, nil)
	s.write("a.csv", "a,b\n1,2\n3,")
	run(`{"a":1,"b":2}`)
	must.OK(t, os.Chtimes(s.Env.Path("a.csv"), time.Time{}, time.Now().Add(-cutLineWait)))
	run(`{"a":3,"b":null}`)
	run("")
}

func TestALineWaitsWhileItsWriterHasTheFileOpen(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux shows the writers")
	}
	s := newSite(t)
	run, w := s.runs(`paths: [a.csv]`, nil), s.writer("a.csv")
	w("n\n1\n2")
	run(`{"n":1}`)
	w("5\n")
	run(`{"n":25}`)
}

func TestALineThatWasReadDoesNotCountAgainWhenItGrows(t *testing.T) {
	s := newSite(t)
	s.write("a.csv", "n\n1\n2")
	position := s.runs(`paths: [a.csv]`, nil)(`{"n":1} {"n":2}`)
	s.append("a.csv", "5\n6\n")
	in := must.Get(s.start(`paths: [a.csv]`, position))(t)
	got := in.Take(2)
	must.Fail(t, got[0].Err, "does not count again", "follow = true")
	must.OK(t, got[1].Err)
	must.Equal(t, string(got[1].Payload), `{"n":6}`)
}

func TestRotatedFilesAreReadOldestFirst(t *testing.T) {
	s := newSite(t)
	for i, name := range []string{
		"a.jsonl-20231231", "a.jsonl-20240101.gz", "a.jsonl.10.gz", "a.jsonl.2", "a.jsonl.1", "a.jsonl.0", "a.jsonl",
		"b.jsonl.001", "b.jsonl.002", "c.2.jsonl.gz", "c.1.jsonl", "c.jsonl", "d.1.jsonl", "d.2.jsonl",
		"log.1", "log", "part.1", "part.2",
	} {
		text := `"` + string(rune('a'+i)) + "\"\n"
		if isGzip(name) {
			text = s.zip(text)
		}
		s.write(name, text)
	}
	s.runs(`paths: ["*"]`, nil)(`"a" "b" "c" "d" "e" "f" "g" "h" "i" "j" "k" "l" "m" "n" "o" "p" "q" "r"`)
}
