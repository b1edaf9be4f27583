package file

import (
	"bytes"
	"compress/gzip"
	"os"
	"testing"

	"github.com/brume-edge/brume/host/internal/connector/connectortest"
	"github.com/brume-edge/brume/internal/must"
)

var outgoing = connectortest.Outgoing

// A site is a pipeline's folder.
type site struct {
	*connectortest.Harness
	// logRead is how much of the log has been checked.
	logRead int
}

func newSite(t *testing.T) *site {
	s := &site{Harness: connectortest.New(t)}
	// The folder's name must not be taken for a pattern.
	s.Env.Node, s.Env.Dir = "out", s.Env.Path("line [4]*")
	must.OK(t, os.Mkdir(s.Env.Dir, 0o777))
	return s
}

func (s *site) write(name, text string) {
	s.Helper()
	must.OK(s, os.WriteFile(s.Env.Path(name), []byte(text), 0o666))
}

func (s *site) content(name string) string { return string(must.Read(s, s.Env.Path(name))) }

func (s *site) append(name, text string) { s.write(name, s.content(name)+text) }

func (s *site) rename(from, to string) {
	s.Helper()
	must.OK(s, os.Rename(s.Env.Path(from), s.Env.Path(to)))
}

// logged checks that the log has said this since it was last asked.
func (s *site) logged(text string) {
	s.Helper()
	log := s.Logs.String()
	must.Contain(s, log[s.logRead:], text)
	s.logRead = len(log)
}

func (s *site) zip(text string) string {
	var buf bytes.Buffer
	w := gzip.NewWriter(&buf)
	_, err := w.Write([]byte(text))
	must.OK(s, err)
	must.OK(s, w.Close())
	return buf.String()
}
