package split

import (
	"cmp"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/brume-edge/brume/host/internal/app"
	"github.com/brume-edge/brume/host/internal/wiring"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/sdk/go/actor"
)

// withoutClock matches what a record on an errors port says of where and when it was processed.
var withoutClock = regexp.MustCompile(`"(at|origin)":"[^"]*"`)

func newApp(t *testing.T) *app.App {
	a := wiring.NewApp(app.Options{
		Actors:    map[string]func() actor.Actor{"chain": func() actor.Actor { return new(chain) }},
		LookupEnv: noVariables, Log: slog.New(slog.DiscardHandler),
	})
	t.Cleanup(a.Close)
	return a
}

// A folder holds one test's files. Splits go to "parts" within it.
type folder struct {
	t   *testing.T
	dir string
}

func newFolder(t *testing.T) folder { return folder{t, t.TempDir()} }

func (f folder) path(name string) string {
	if name == "" {
		return ""
	}
	return filepath.Join(f.dir, name)
}

func (f folder) write(name, text string) {
	f.t.Helper()
	must.OK(f.t, os.MkdirAll(filepath.Dir(f.path(name)), 0o755))
	must.OK(f.t, os.WriteFile(f.path(name), []byte(text), 0o644))
}

// read returns "" for a file that is not there.
func (f folder) read(name string) string {
	text, _ := os.ReadFile(f.path(name))
	return string(text)
}

func (f folder) try(o Options) (*Result, error) {
	o.Workflow, o.Groups, o.Actors = f.path(o.Workflow), f.path(o.Groups), f.path(o.Actors)
	o.Out = f.path(cmp.Or(o.Out, "parts"))
	o.Via.url = cmp.Or(o.Via.url, DefaultVia)
	r, err := Split(f.t.Context(), newApp(f.t), o)
	if err != nil {
		return nil, err
	}
	return r, r.Write()
}

func (f folder) split(o Options) *Result {
	f.t.Helper()
	r, err := f.try(o)
	must.OK(f.t, err)
	return r
}

// refuses expects one line of error for each text.
func (f folder) refuses(o Options, texts ...string) {
	f.t.Helper()
	_, err := f.try(o)
	if err == nil || strings.Count(err.Error(), "\n")+1 != len(texts) {
		f.t.Fatalf("got\n%v\nwant %d problems", err, len(texts))
	}
	must.Contain(f.t, err.Error(), texts...)
}
