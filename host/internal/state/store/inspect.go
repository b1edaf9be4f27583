package store

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"time"

	"github.com/brume-edge/brume/host/internal/base/disk"
	"github.com/brume-edge/brume/host/internal/state/lsm"
)

// inspectTries bounds how often Inspect opens a store that seems damaged.
const inspectTries = 5

// Inspect calls use with the store in dir as a recent commit left it. It takes no lock and writes nothing, so the
// pipeline may be running.
func Inspect(dir string, use func(Reader) error) error {
	l := &Local{Disk: Disk{FS: readOnly{}, Log: slog.New(slog.DiscardHandler)}, dir: dir}
	if info, err := os.Stat(l.Path()); err != nil {
		return err
	} else if !info.IsDir() {
		return errors.New(l.Path() + " has the format of an earlier release; start the pipeline once to convert it")
	}
	for try := 1; ; try++ {
		db, err := lsm.Open(l.Path(), l.options())
		if err == nil {
			defer db.Abandon()
			return l.explain(use(db))
		}
		// Files that change while they are read look like damage.
		if !errors.As(err, new(*lsm.DamageError)) || try == inspectTries {
			return l.explain(err)
		}
		time.Sleep(time.Duration(try) * 20 * time.Millisecond)
	}
}

// readOnly is a disk.FS through which nothing can be changed.
type readOnly struct{}

func (readOnly) OpenFile(path string, _ int, _ fs.FileMode) (disk.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return readOnlyFile{file}, nil
}

func (readOnly) Mkdir(string, fs.FileMode) error { return fs.ErrPermission }
func (readOnly) Rename(_, _ string) error        { return fs.ErrPermission }
func (readOnly) Link(_, _ string) error          { return fs.ErrPermission }
func (readOnly) RemoveAll(string) error          { return fs.ErrPermission }
func (readOnly) SyncDir(string) error            { return nil }

type readOnlyFile struct{ *os.File }

func (readOnlyFile) Sync() error { return nil }
