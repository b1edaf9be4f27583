package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/host/internal/connector/connectortest"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/internal/must"
)

// writer opens a file as a logger does, and returns what appends to it.
func (s *site) writer(name string) func(text string) {
	f := must.Get(os.OpenFile(s.Env.Path(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666))(s)
	s.Cleanup(func() { f.Close() })
	return func(text string) { must.Get(f.WriteString(text))(s) }
}

func (s *site) remove(name string) { must.OK(s, os.Remove(s.Env.Path(name))) }

// A following is a followed input that a test steps through.
type following struct {
	*site
	options string
	// restarts makes each step a new run.
	restarts bool
	in       *connectortest.Reader
	pace     pace
	position []byte
}

func follow(t *testing.T, paths string) *following {
	return &following{
		site: newSite(t), options: fmt.Sprintf("{paths: [%q], follow: true}", paths),
		pace: pace{finished: time.Hour, linger: time.Hour},
	}
}

// eachWay runs a test with and without a pattern for the rotated names, and with the input stopped between steps.
func eachWay(t *testing.T, name string, test func(*following)) {
	for _, paths := range []string{name, name + "*"} {
		for _, restarts := range []bool{false, true} {
			t.Run(fmt.Sprint(paths, " restarts=", restarts), func(t *testing.T) {
				f := follow(t, paths)
				f.restarts = restarts
				test(f)
			})
		}
	}
}

// A lastScan is a context that ends a Read once the input has nothing to do but wait.
type lastScan struct {
	context.Context
	in    *follower
	scans int
}

func (c *lastScan) Err() error {
	if len(c.in.queue) == 0 {
		if c.in.nextScan = (time.Time{}); c.scans == 8 {
			return context.Canceled
		}
		c.scans++
	}
	return nil
}

// gives checks what a step reads, and returns the number of deliveries.
func (f *following) gives(want string) int {
	f.Helper()
	got, deliveries := f.step()
	must.Equal(f, strings.Join(got, " "), want)
	return deliveries
}

// step reads and commits all that is ready.
func (f *following) step() (got []string, deliveries int) {
	f.Helper()
	if f.in == nil {
		f.in = must.Get(f.start(f.options, f.position))(f)
	}
	in := f.in.Input.(*follower)
	in.pace = f.pace
	for ; ; deliveries++ {
		err := f.in.Next(&lastScan{Context: f.Ctx, in: in})
		if errors.Is(err, context.Canceled) {
			break
		}
		must.OK(f, err)
	}
	got, _ = f.drain(f.in, 0)
	f.in.Commit()
	if f.position = f.in.Store.Position; f.restarts {
		f.in.Stop()
		f.in = nil
	}
	return got, deliveries
}

func TestFollowWaitsForFilesAndLineBreaks(t *testing.T) {
	eachWay(t, "a.csv", func(f *following) {
		f.gives("")
		w := f.writer("a.csv")
		for _, step := range [][2]string{
			{"", ""}, {"a,", ""}, {"b\r\n", ""}, {"1,2", ""}, {"5\r", `{"a":1,"b":25}`},
			{"\n3,4\r\n5", `{"a":3,"b":4}`},
			{",6\r\n", `{"a":5,"b":6}`},
		} {
			w(step[0])
			f.gives(step[1])
		}
		must.Equal(f, f.gives(""), 0)
	})
	eachWay(t, "a.jsonl", func(f *following) {
		w := f.writer("a.jsonl")
		for _, step := range [][2]string{{`{"a":`, ""}, {"1}", ""}, {"\n2", `{"a":1}`}, {"5\n", "25"}} {
			w(step[0])
			f.gives(step[1])
		}
	})
}

func TestFollowGivesTheSameRowsHoweverATableIsCut(t *testing.T) {
	for _, text := range []string{
		"# made by a logger\nPress 4\n\nts;a;b\n1;2,5;x\n2;3,5;y\n",
		`"TOA5","site","CR1000","1","OS","prog","7","Min"
"TIMESTAMP","RECORD","T"
"TS","RN","C"
"","","Avg"
"2024-05-01 08:00:00",1,2.5
"2024-05-01 08:01:00",2,3.5
`,
		"ts,a,b\n1,2,3\nts,b,a\n4,5,6\n7,8,9\n",
		"\ufeffts,note\n1,\"é\nè\"\n2,ü\n",
	} {
		f := follow(t, "a.csv")
		f.write("whole.csv", text)
		want, err := f.drain(must.Get(f.start(`paths: [whole.csv]`, nil))(t), 100)
		must.Equal(t, err, io.EOF)
		w := f.writer("a.csv")
		var got []string
		for i := range len(text) {
			w(text[i : i+1])
			rows, _ := f.step()
			got = append(got, rows...)
		}
		must.Equal(t, got, want)
	}
}

func TestFollowUTF16(t *testing.T) {
	f := follow(t, "a.csv")
	w := f.writer("a.csv")
	w("\xff\xfen\x00\n\x001\x00\n\x002")
	f.gives(`{"n":1}`)
	w("\x005\x00\n")
	f.gives("")
	w("\x00")
	f.gives(`{"n":25}`)
}

func TestFollowRenamedFiles(t *testing.T) {
	eachWay(t, "a.jsonl", func(f *following) {
		old := f.writer("a.jsonl")
		old("1\n")
		f.gives("1")
		old("2\n3")
		f.rename("a.jsonl", "a.jsonl.1")
		f.write("a.jsonl", "4\n")
		f.gives("2 4")
		old("5\n")
		f.gives("35")

		// Two rotations pass unseen.
		old("6\n")
		f.write("a.jsonl.3.gz", f.zip(f.content("a.jsonl.1")))
		f.remove("a.jsonl.1")
		f.append("a.jsonl", "7\n")
		f.rename("a.jsonl", "a.jsonl.2")
		f.write("a.jsonl.1", "8\n")
		f.write("a.jsonl", "9\n")
		f.gives("6 7 8 9")
		must.Equal(f, f.gives(""), 0)
	})
}

func TestFollowCopyAndTruncate(t *testing.T) {
	eachWay(t, "a.csv", func(f *following) {
		f.write("a.csv", "n\n1\n")
		f.gives(`{"n":1}`)
		f.append("a.csv", "2\n")
		f.write("a.csv.1", f.content("a.csv"))
		f.write("a.csv", "n\n3\n4\n5\n")
		f.gives(`{"n":2} {"n":3} {"n":4} {"n":5}`)

		// This time, the copy is seen as it is made.
		f.pace.copying = time.Hour
		f.rename("a.csv.1", "a.csv.2")
		f.append("a.csv", "6\n")
		f.write("a.csv.1", "n\n3\n")
		f.gives("")
		f.write("a.csv.1", f.content("a.csv"))
		f.gives("")
		f.write("a.csv", "")
		f.gives(`{"n":6}`)
		f.write("a.csv", "n\n7\n")
		f.gives(`{"n":7}`)
	})
}

func TestFollowACopyThatLacksLinesWhichWereRead(t *testing.T) {
	f := follow(t, "a.jsonl*")
	f.write("a.jsonl", "1\n")
	f.gives("1")
	f.write("a.jsonl.1", "1\n")
	f.append("a.jsonl", "2\n")
	f.gives("2")
	f.write("a.jsonl", "3\n")
	f.restarts = true
	f.gives("3")
	f.gives("")
}

func TestFollowATruncationInTheMiddleOfAScan(t *testing.T) {
	f := follow(t, "a.jsonl")
	f.write("a.jsonl", "1\n")
	f.gives("1")
	f.append("a.jsonl", "2\n")
	f.write("a.jsonl.1", "1\n2\n")
	in := f.in.Input.(*follower)
	in.pair(must.Get(in.list())(t), time.Now())
	must.OK(t, in.verify())
	f.write("a.jsonl", "3\n")
	must.Equal(t, in.identify(), errRotating)
	f.gives("2 3")
}

func TestFollowAWriterThatKeepsItsOffset(t *testing.T) {
	f := follow(t, "a.jsonl")
	w := must.Get(os.Create(f.Env.Path("a.jsonl")))(t)
	defer w.Close()
	must.Get(w.WriteString("1\n2\n"))(t)
	f.gives("1 2")
	f.write("a.jsonl", "")
	must.Get(w.WriteString("3\n"))(t)
	f.gives("3")
	must.Get(w.WriteString("4\n"))(t)
	f.gives("4")
}

func TestFollowCompression(t *testing.T) {
	eachWay(t, "a.jsonl", func(f *following) {
		f.write("a.jsonl", "1\n")
		f.gives("1")
		f.append("a.jsonl", "2\n3")
		f.rename("a.jsonl", "a.jsonl.1")
		zipped := f.zip("1\n2\n3")
		f.write("a.jsonl.1.gz", zipped[:len(zipped)-4])
		f.gives("2")
		f.write("a.jsonl.1.gz", zipped)
		f.gives("")
		f.remove("a.jsonl.1")
		f.pace.finished, f.pace.linger = 0, 0
		f.gives("3")
		f.rename("a.jsonl.1.gz", "a.jsonl.2.gz")
		f.gives("")
		must.Equal(f, f.gives(""), 0)
	})
}

func TestFollowLeavesHistoryThatNoPatternMatches(t *testing.T) {
	f := follow(t, "a.jsonl")
	f.restarts = true
	f.write("a.jsonl.2.gz", f.zip("1\n"))
	f.write("a.jsonl.1", "2\n")
	f.write("a.jsonl.bak", "0\n")
	f.write("a.jsonl", "3\n")
	f.gives("3")
	f.rename("a.jsonl.2.gz", "a.jsonl.3.gz")
	f.write("a.jsonl.2.gz", f.zip("2\n"))
	f.append("a.jsonl", "4\n")
	f.rename("a.jsonl", "a.jsonl.1")
	f.gives("4")
}

func TestFollowFilesThatLeaveOrAreReplaced(t *testing.T) {
	f := follow(t, "*.jsonl")
	w := f.writer("a.jsonl")
	w("1\n")
	must.OK(t, os.Symlink("a.jsonl", f.Env.Path("current.jsonl")))
	f.gives("1")
	f.remove("a.jsonl")
	w("2\n")
	f.write("b.jsonl", "3\n")
	f.gives("2 3")
	f.write(".next", "3\n4\n")
	f.rename(".next", "b.jsonl")
	f.gives("4")
}

func TestFollowWholeFiles(t *testing.T) {
	f := follow(t, "")
	f.options, f.Env.Format.Name = `{paths: ["*"], follow: true, whole: true}`, record.FormatRaw
	f.write("a", "one\ntwo")
	f.gives("")
	f.pace.finished = 0
	f.gives("one\ntwo")
	f.gives("")
}

func TestAFollowedPositionIsBounded(t *testing.T) {
	f := follow(t, "*.jsonl")
	f.pace = pace{}
	for round := range 8 {
		var want []string
		for i := range 150 {
			want = append(want, fmt.Sprint(round*1000+i))
			f.write(want[i]+".jsonl", want[i]+"\n")
		}
		f.gives(strings.Join(want, " "))
		if n := len(must.Get(parseBookmarks(f.position))(t)); n > maxAbsent+len(want) {
			t.Fatalf("%d bookmarks after round %d", n, round)
		}
		for _, name := range want {
			f.remove(name + ".jsonl")
		}
		f.gives("")
	}
}

func TestFollowGoesOnFromStoredPositions(t *testing.T) {
	for _, golden := range []string{"input-position-v1", "input-position-v2"} {
		f := follow(t, "a.csv")
		f.position = must.Read(t, "testdata/"+golden)
		f.write("a.csv", "n\n1\n2\n3\n")
		f.gives(`{"n":3}`)
	}
}
