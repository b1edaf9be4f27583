package file

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/brume-edge/brume/host/internal/core/stream"

	"github.com/brume-edge/brume/internal/must"
)

func TestFullDiskLeavesTheFileFitForARetry(t *testing.T) {
	// The limit would also hold for the log that go test keeps, so the test runs in a process of its own.
	if os.Getenv("BRUME_TEST_ALONE") == "" {
		t.Setenv("BRUME_TEST_ALONE", "1")
		output, _ := exec.CommandContext(t.Context(), os.Args[0],
			"-test.v", "-test.run=^"+t.Name()+"$").CombinedOutput()
		must.Contain(t, string(output), "--- PASS: "+t.Name())
		return
	}
	s := newSite(t)
	out, _ := s.open("out.csv", nil)
	const room = 1 << 20
	long := strings.Repeat("x", room)
	records := outgoing(1, `{"a":1}`, `{"a":"`+long+`"}`)

	var limit syscall.Rlimit
	must.OK(s, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	must.OK(s, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: room, Max: limit.Max}))
	progress, err := out.Write(t.Context(), records)
	must.OK(s, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	if !errors.Is(err, syscall.EFBIG) || stream.IsFatal(err) || progress.Through != 0 {
		t.Fatalf("got %+v, %v", progress, err)
	}
	s.holds("out.csv", "")

	_, err = out.Open(t.Context(), stream.Resume{})
	must.OK(s, err)
	s.send(out, records)
	if s.content("out.csv") != "a\n1\n"+long+"\n" {
		t.Error("the retry wrote something else")
	}
}

func TestFIFO(t *testing.T) {
	s := newSite(t)
	must.OK(s, syscall.Mkfifo(s.Env.Path("fifo"), 0o600))
	out := s.output("fifo")
	if _, err := out.Open(t.Context(), stream.Resume{}); err == nil || stream.IsFatal(err) {
		t.Fatalf("with no reader: got %v", err)
	}
	reader, err := os.OpenFile(s.Env.Path("fifo"), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	must.OK(s, err)
	defer reader.Close()
	_, err = out.Open(t.Context(), stream.Resume{})
	must.OK(s, err)
	got, read := make([]byte, 4), make(chan error)
	go func() {
		_, err := io.ReadFull(reader, got)
		read <- err
	}()
	s.send(out, outgoing(1, "1", "2"))
	if err := <-read; string(got) != "1\n2\n" {
		t.Fatalf("got %q, %v", got, err)
	}

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := out.Write(cancelled, outgoing(3, strings.Repeat("x", 4<<20))); err == nil {
		t.Error("a write that nobody read succeeded")
	}
}

func TestWhatAPipesReaderLeavesUnreadIsNotDelivered(t *testing.T) {
	for _, path := range []string{"fifo", "/dev/stdout"} {
		s := newSite(t)
		must.OK(s, syscall.Mkfifo(s.Env.Path("fifo"), 0o600))
		reader, err := os.OpenFile(s.Env.Path("fifo"), os.O_RDONLY|syscall.O_NONBLOCK, 0)
		must.OK(s, err)
		writer, err := os.OpenFile(s.Env.Path("fifo"), os.O_WRONLY, 0)
		must.OK(s, err)
		s.Env.Stdout = writer
		out, _ := s.open(path, nil)
		go func() {
			_, _ = reader.Read(make([]byte, 1)) // It dies in the first record.
			reader.Close()
		}()
		if progress, err := out.Write(t.Context(), outgoing(1, "1", "2")); err == nil || progress.Through != 0 {
			t.Errorf("%s gave %+v, %v", path, progress, err)
		}
		must.OK(s, writer.Close())
	}
}
