package file

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/brume-edge/brume/host/internal/core/stream"

	"github.com/brume-edge/brume/internal/must"
)

func (s *site) output(path string) stream.Output { return s.Unopened(Output(), "path: "+path) }

func (s *site) open(path string, position []byte) (stream.Output, []byte) {
	s.Helper()
	out := s.output(path)
	progress, err := out.Open(s.Context(), stream.Resume{
		StoreID: "00000000000000aa", Durable: true, Position: position,
	})
	must.OK(s, err)
	return out, progress.Position
}

func (s *site) send(out stream.Output, records []stream.Outgoing) []byte {
	s.Helper()
	progress, err := out.Write(s.Context(), records)
	if must.OK(s, err); progress.Through != records[len(records)-1].Seq {
		s.Fatalf("delivered through %d", progress.Through)
	}
	return progress.Position
}

func (s *site) holds(name, want string) {
	s.Helper()
	if got := s.content(name); got != want {
		s.Fatalf("%s holds %q, want %q", name, got, want)
	}
}

// TestExactlyOnceAfterACrash cuts the file at every byte after every stored position.
func TestExactlyOnceAfterACrash(t *testing.T) {
	records := outgoing(1, `{"a":1,"b":"x"}`, `{"a":1,"b":"x"}`, `{"a":2,"b":"y\n1,x"}`, `{"a":1,"b":"x"}`)
	for _, name := range []string{"new/folder/out.jsonl", "out.csv"} {
		s := newSite(t)
		out, first := s.open(name, nil)
		positions, sizes := [][]byte{first}, []int{0}
		for i := range records {
			positions, sizes = append(positions, s.send(out, records[i:i+1])), append(sizes, len(s.content(name)))
		}
		want := s.content(name)
		for _, stored := range []int{0, 2} {
			for cut := sizes[stored]; cut <= len(want); cut++ {
				for _, zeros := range []int{0, len(want) - cut} {
					s.write(name, want[:cut]+strings.Repeat("\x00", zeros))
					out, _ := s.open(name, positions[stored])
					// The next run has other batches, and crashes too.
					out, _ = s.open(name, s.send(out, records[stored:stored+1]))
					s.send(out, records[stored+1:])
					s.holds(name, want)
					must.OK(s, out.Close(t.Context()))
				}
			}
		}
	}
}

func TestOthersBytesAreKept(t *testing.T) {
	filler := strings.Repeat("theirs\n", searchBlock/3)
	for _, c := range []struct{ before, want string }{
		{"1\ntheirs\n", "1\ntheirs\n22\n33\n"},
		{"1\ntheirs", "1\ntheirs\n22\n33\n"},
		{"1\ntheirs 22\n", "1\ntheirs 22\n22\n33\n"},
		{"1\ntheirs\x00", "1\ntheirs\x00\n22\n33\n"},
		{"1\n22\ntheirs\n3", "1\n22\ntheirs\n33\n"},
		{"1\n2theirs\n", "1\n2theirs\n22\n33\n"},
		{"1\n" + filler + "22\n", "1\n" + filler + "22\n33\n"},
		{"replaced\n22\n", "replaced\n22\n22\n33\n"},
		{"", "22\n33\n"},
	} {
		s := newSite(t)
		out, _ := s.open("out", nil)
		position := s.send(out, outgoing(1, "1"))
		s.write("out", c.before)
		out, _ = s.open("out", position)
		s.send(out, outgoing(2, "22", "33"))
		s.holds("out", c.want)
	}
}

func TestFreshStateAppends(t *testing.T) {
	s := newSite(t)
	s.Env.IDField = "id"
	s.write("out.csv", "id;a\r\nold;1")
	out, _ := s.open("out.csv", nil)
	s.send(out, outgoing(7, `{"a":1}`))
	s.holds("out.csv", "id;a\r\nold;1\r\n00000000000000aa-out-7;1\r\n")
}

func TestRotationWhileRunning(t *testing.T) {
	s := newSite(t)
	out, _ := s.open("out.csv", nil)
	s.send(out, outgoing(1, `{"a":1}`))
	s.rename("out.csv", "old.csv")
	s.send(out, outgoing(2, `{"a":2}`))
	s.holds("old.csv", "a\n1\n")
	s.holds("out.csv", "a\n2\n")
	s.logged("rotated")
	s.write("out.csv", "")
	s.send(out, outgoing(3, `{"a":3}`))
	s.holds("out.csv", "a\n3\n")
}

func TestUnfitRecordIsRefused(t *testing.T) {
	s := newSite(t)
	out, _ := s.open("out.csv", nil)
	records := outgoing(1, `{"a":1}`, `{"b":2}`, `{"a":3}`)
	progress, err := out.Write(t.Context(), records)
	if refusal := new(stream.Refusal); !errors.As(err, &refusal) || refusal.Seq != 2 || progress.Through != 1 {
		t.Fatalf("got %+v, %v", progress, err)
	}
	s.send(out, records[2:])
	s.holds("out.csv", "a\n1\n3\n")
}

func TestStoredOutputPositionOpens(t *testing.T) {
	s := newSite(t)
	position, err := os.ReadFile("testdata/output-position-v1")
	must.OK(s, err)
	s.write("out", "1\n1\n")
	out, _ := s.open("out", position)
	s.send(out, outgoing(2, "1", "2"))
	s.holds("out", "1\n1\n2\n")
}

func TestOnlyTheStoredRunIsLookedForInTheFile(t *testing.T) {
	s := newSite(t)
	position, err := os.ReadFile("testdata/output-position-v2")
	must.OK(s, err)
	s.write("out", "1\n1\n1\n1\n")
	resume := stream.Resume{Position: position, Runs: stream.Runs{{ID: "0123456789abcdef"}, {ID: "restored", After: 2}}}
	out := s.output("out")
	_, err = out.Open(t.Context(), resume)
	must.OK(s, err)
	s.send(out, outgoing(2, "1"))
	progress, err := out.Write(t.Context(), outgoing(3, "1"))
	if s.holds("out", "1\n1\n1\n1\n"); !errors.Is(err, stream.ErrStoreFirst) {
		t.Fatalf("got %v", err)
	}
	s.send(out, outgoing(3, "1"))
	s.holds("out", "1\n1\n1\n1\n1\n")

	// It crashes before that is stored.
	out, resume.Position = s.output("out"), progress.Position
	_, err = out.Open(t.Context(), resume)
	must.OK(s, err)
	s.send(out, outgoing(3, "1"))
	s.holds("out", "1\n1\n1\n1\n1\n")
}

func TestOutputsShareStdout(t *testing.T) {
	s := newSite(t)
	var shared bytes.Buffer
	s.Env.Stdout = &shared
	var writers sync.WaitGroup
	for i := range 4 {
		out, _ := s.open("/dev/stdout", nil)
		writers.Go(func() {
			for range 200 {
				if _, err := out.Write(t.Context(), outgoing(1, fmt.Sprint(i), "[\n]")); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	for i := range 4 {
		if n := strings.Count(shared.String(), fmt.Sprintf("%d\n[]\n", i)); n != 200 {
			t.Errorf("output %d has %d whole batches", i, n)
		}
	}
}

func TestClosedStdoutIsFatal(t *testing.T) {
	s := newSite(t)
	r, w, err := os.Pipe()
	must.OK(s, err)
	defer w.Close()
	must.OK(s, r.Close())
	s.Env.Stdout = w
	out, _ := s.open("/dev/stdout", nil)
	if _, err := out.Write(t.Context(), outgoing(1, "1")); !stream.IsFatal(err) {
		t.Errorf("got %v", err)
	}
}
