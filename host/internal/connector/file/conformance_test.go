package file

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/connector/connectortest"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

const local = "it uses no network"

func writeLines(w io.Writer, payloads []string) error {
	_, err := io.WriteString(w, strings.Join(payloads, "\n")+"\n")
	return err
}

func TestFileInputConforms(t *testing.T) {
	for name, follow := range map[string]bool{"Once": false, "Follow": true} {
		t.Run(name, func(t *testing.T) {
			connectortest.TestInput(t, Input(), func(s *connectortest.Source) {
				file := must.Get(os.Create(s.Env.Path("in.jsonl")))(s)
				s.Cleanup(func() { file.Close() })
				s.Options, s.Endless = fmt.Sprintf("{paths: [in.jsonl], follow: %t}", follow), follow
				s.NoLink = local
				s.Send = func(payloads []string) error { return writeLines(file, payloads) }
			})
		})
	}
}

func TestStdinInputConforms(t *testing.T) {
	connectortest.TestInput(t, Stdin(), func(s *connectortest.Source) {
		var pipe *io.PipeWriter
		s.Env.Stdin, pipe = io.Pipe()
		s.Cleanup(func() { pipe.Close() })
		s.NoLink = local
		s.Send = func(payloads []string) error { return writeLines(pipe, payloads) }
		s.End = func() error { return pipe.Close() }
		// Nothing can interrupt a read of standard input. It ends with the process, and the next has another.
		s.Disconnected = func() error {
			old := pipe
			s.Env.Stdin, pipe = io.Pipe()
			return old.Close()
		}
	})
}

func TestFileOutputConforms(t *testing.T) {
	for name, path := range map[string]string{
		"Plain": "out.jsonl", "Archive": "out/{date}/{key}.jsonl", "Gzip": "out.jsonl.gz",
	} {
		t.Run(name, func(t *testing.T) {
			connectortest.TestOutput(t, Output(), func(s *connectortest.Sink) {
				s.Options, s.NoLink = fmt.Sprintf("path: %q", path), local
				s.Env.Fields, s.Unfit = []string{"n"}, "not JSON"
				s.Received = func() (lines []string) {
					files := readTree(s, s.Env.Dir)
					for _, name := range slices.Sorted(maps.Keys(files)) {
						lines = append(lines, strings.Fields(files[name])...)
					}
					return lines
				}
			})
		})
	}
}

func TestStdoutOutputConforms(t *testing.T) {
	connectortest.TestOutput(t, Stdout(), func(s *connectortest.Sink) {
		var stdout rig.Capture
		s.Env.Stdout, s.NoLink = &stdout, local
		s.Env.Fields, s.Unfit = []string{"n"}, "not JSON"
		s.Received = func() []string { return strings.Fields(stdout.String()) }
	})
}
