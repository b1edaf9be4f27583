package file

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/brume-edge/brume/host/internal/base/atomicfile"
)

// An appender adds records to a regular file, leaving out those that a run that
// crashed has already put there.
type appender struct {
	file  *os.File
	lines bool
	// at is the end of the last record delivered. Between it and tailEnd lies what an
	// earlier run wrote without its position being stored, or what someone else appended.
	at, tailEnd int64
}

func openAppender(path string, lines bool) (*appender, error) {
	if err := makeFolder(filepath.Dir(path)); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	_ = atomicfile.SyncDir(filepath.Dir(path)) // A folder that may be written but not listed cannot be synced.
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		f.Close()
		return nil, err
	}
	return &appender{file: f, lines: lines, at: size, tailEnd: size}, nil
}

// makeFolder is os.MkdirAll for folders that must outlast a power cut.
func makeFolder(dir string) error {
	parent := filepath.Dir(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	_ = atomicfile.SyncDir(parent)
	return nil
}

// rewind goes back to the last record delivered, if the file still holds it.
func (a *appender) rewind(delivered fingerprint) (same bool, err error) {
	if same, err = delivered.matches(a.file); same {
		a.at = delivered.size
	}
	return same, err
}

// head returns up to n bytes of the file's start, unless they may be a header that a crash tore.
func (a *appender) head(n int64) ([]byte, error) {
	head, err := a.read(0, min(n, a.tailEnd))
	if a.at == 0 && (!a.lines || bytes.IndexByte(head, '\n') < 0) {
		return nil, err
	}
	return head, err
}

func (a *appender) position(run string) ([]byte, error) {
	f, err := takeFingerprint(a.file, a.at)
	return outputPosition{f, run}.encode(), err
}

// moved reports whether the file has been rotated, removed or truncated since it was opened.
func (a *appender) moved(path string) bool {
	open, err := a.file.Stat()
	if err != nil {
		return true
	}
	named, err := os.Stat(path)
	return err != nil || !os.SameFile(open, named) || open.Size() < max(a.at, a.tailEnd)
}

// append makes the records durable. Each ends in data at one of ends.
func (a *appender) append(data []byte, ends []int) error {
	present, torn, err := a.skipPresent(data, ends)
	if err != nil {
		return err
	}
	if data = data[present:]; len(data) == 0 {
		return a.file.Sync()
	}
	size, err := a.file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if a.lines && !torn && size > 0 {
		last, err := a.read(size-1, size)
		if err != nil {
			return err
		}
		if last[0] != '\n' {
			// Someone else's unfinished line is ended as the records are.
			eol := []byte("\n")
			if bytes.HasSuffix(data, []byte("\r\n")) {
				eol = []byte("\r\n")
			}
			data = append(eol, data...)
		}
	}
	n, err := a.file.Write(data)
	if err == nil {
		err = a.file.Sync()
	}
	if err != nil {
		// After a failed sync, what can be read back may not be on the disk. Should
		// this fail too, the next attempt treats the bytes as it would after a crash.
		if info, statErr := a.file.Stat(); statErr == nil && info.Size() == size+int64(n) {
			_ = a.file.Truncate(size)
		}
		return err
	}
	a.at, err = a.file.Seek(0, io.SeekCurrent)
	return err
}

func (a *appender) read(from, to int64) ([]byte, error) {
	buf := make([]byte, to-from)
	_, err := a.file.ReadAt(buf, from)
	return buf, err
}
