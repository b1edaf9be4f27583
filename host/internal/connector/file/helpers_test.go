package file

import (
	"bytes"
	"compress/gzip"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/brume-edge/brume/host/internal/connector"
)

// A site is a pipeline's folder, and its log.
type site struct {
	*testing.T
	env connector.Env
	log bytes.Buffer
}

func newSite(t *testing.T) *site {
	s := &site{T: t}
	// The folder's name must not be taken for a pattern.
	s.env = connector.Env{
		Node: "out", Dir: filepath.Join(t.TempDir(), "line [4]*"), Log: slog.New(slog.NewTextHandler(&s.log, nil)),
	}
	s.must(os.Mkdir(s.env.Dir, 0o777))
	return s
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) write(name, text string) {
	s.Helper()
	s.must(os.WriteFile(s.env.Path(name), []byte(text), 0o666))
}

func (s *site) content(name string) string {
	s.Helper()
	text, err := os.ReadFile(s.env.Path(name))
	s.must(err)
	return string(text)
}

func (s *site) append(name, text string) { s.write(name, s.content(name)+text) }

func (s *site) rename(from, to string) {
	s.Helper()
	s.must(os.Rename(s.env.Path(from), s.env.Path(to)))
}

// logged checks that the log has said this since it was last asked.
func (s *site) logged(text string) {
	s.Helper()
	if !bytes.Contains(s.log.Bytes(), []byte(text)) {
		s.Errorf("the log lacks %q:\n%s", text, &s.log)
	}
	s.log.Reset()
}

func (s *site) zip(text string) string {
	var buf bytes.Buffer
	w := gzip.NewWriter(&buf)
	_, err := w.Write([]byte(text))
	s.must(err)
	s.must(w.Close())
	return buf.String()
}
