// Package table reads the CSV and JSON files in which actors look up rows, and follows their changes.
package table

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/brume-edge/brume/host/internal/actor/abi"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format"
	"github.com/brume-edge/brume/host/internal/format/csv"
)

const (
	// lookEvery is the least time between two looks at a file.
	lookEvery = 250 * time.Millisecond
	// A file is read once it has not changed for settle, or for settleOpen if a program has it open for writing.
	settle     = time.Second
	settleOpen = time.Minute
)

// A Table looks at its file when it is used, so it has no goroutine and costs nothing at rest.
type Table struct {
	spec   *pipeline.Pipeline
	reader reader
	log    *slog.Logger
	now    func() time.Time

	mu sync.Mutex
	// file has the data of the version in use, and rows its index.
	file pipeline.File
	rows *index

	lookedAt time.Time
	// seen is the file as of the last look, and has been so since seenAt. It is nil if there was no file.
	seen   fs.FileInfo
	seenAt time.Time
	// judged says that what was seen has been taken or refused.
	judged bool
}

// Open reads the table that a node's actor asks for.
func Open(spec *pipeline.Pipeline, node *pipeline.Actor, wanted abi.TableFile, log *slog.Logger) (*Table, error) {
	name, given := node.Params[wanted.Param].(string)
	if !given {
		return nil, errors.New("must name a CSV or JSON file")
	}
	t := &Table{
		spec: spec, reader: reader{name: name, column: wanted.Column}, log: log, now: time.Now,
		file: spec.FileAt(node.Path("params", wanted.Param), name),
	}
	data, err := spec.ReadFile(t.file.Option, name, maxFile)
	if err != nil {
		return nil, err
	}
	if wanted.Column == "" || spec.Unresolved(node.Path("params")) != nil {
		t.use(data, newIndex(0)) // There is no telling how to read it, and the pipeline will not run.
		return t, nil
	}
	for _, option := range wanted.Options {
		if text, ok := node.Params[option].(string); ok {
			if t.reader.format, err = withOption(t.reader.format, option, text); err != nil {
				return nil, abi.BlameParam(option, err)
			}
		}
	}
	rows, err := t.reader.read(data)
	if err != nil {
		return nil, err
	}
	t.use(data, rows)
	return t, nil
}

func withOption(f record.Format, name, text string) (_ record.Format, err error) {
	i := slices.IndexFunc(csv.Format.Options, func(o format.Option) bool { return o.Name == name })
	if i < 0 || csv.Format.Options[i].Kind != format.Text {
		return f, errors.New("is no option of a table")
	}
	switch o := csv.Format.Options[i]; {
	case o.Parse != nil:
		text, err = o.Parse(text)
	case !slices.Contains(o.Choices, text):
		err = fmt.Errorf(`must be "%s"`, strings.Join(o.Choices, `" or "`))
	}
	return f.With(name, text), err
}

func (t *Table) use(data []byte, rows *index) {
	t.file.Data, t.rows = data, rows
	t.spec.Follow(t.file)
}

// Current returns the latest good version of the table. That of a packed pipeline never changes.
func (t *Table) Current() abi.Rows {
	t.mu.Lock()
	defer t.mu.Unlock()
	if now := t.now(); t.spec.Pack == nil && now.Sub(t.lookedAt) >= lookEvery {
		t.lookedAt = now
		t.look(now)
	}
	return t.rows
}

// look judges each version of the file once, when it has settled.
func (t *Table) look(now time.Time) {
	if info := t.stat(); !sameVersion(info, t.seen) || t.seenAt.IsZero() {
		t.seen, t.seenAt, t.judged = info, now, false
	}
	// The file's own time counts too, so that a rare record need not wait for a second look.
	quiet := now.Sub(t.seenAt)
	if t.seen != nil {
		quiet = max(quiet, now.Sub(t.seen.ModTime()))
	}
	if t.judged || quiet < settle || now.Sub(t.seenAt) < settleOpen && t.seen != nil && t.seen.Mode().IsRegular() &&
		isOpenForWriting(t.file.Path) {
		return
	}
	data, err := t.file.Read(maxFile)
	if !sameVersion(t.stat(), t.seen) {
		return
	}
	if t.judged = true; err == nil {
		err = t.take(data)
	}
	if err != nil {
		t.log.Warn("the table has changed and cannot be used, so the last good one stays", "error", err)
	}
}

func (t *Table) take(data []byte) error {
	if bytes.Equal(data, t.file.Data) {
		return nil
	}
	rows, err := t.reader.read(data)
	if err != nil {
		return err
	}
	// CSV that is cut within its last cell is still CSV.
	if rows.openEnded && !t.rows.openEnded && rows.count <= t.rows.count {
		return fmt.Errorf("%s ends within a line and has no more rows than before, as if it were cut short; "+
			"if it is whole, end it with a line break", t.reader.name)
	}
	t.log.Info("read "+t.reader.name+" again", "rows", rows.count, "rows_before", t.rows.count)
	t.use(data, rows)
	return nil
}

func (t *Table) stat() fs.FileInfo {
	info, _ := os.Stat(t.file.Path) // Reading it will say what is wrong.
	return info
}

func sameVersion(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && a.Mode() == b.Mode()
}
