package file

import (
	"bytes"
	"io"
	"os"
	"path/filepath"

	"github.com/brume-edge/brume/host/internal/base/disk"
)

// An appender adds records to a regular file, leaving out those that a run that
// crashed has already put there.
type appender struct {
	fs    disk.FS
	path  string
	file  disk.File
	lines bool
	// at is the end of the last record delivered. Between it and tailEnd lies what an
	// earlier run wrote without its position being stored, or what someone else appended.
	at, tailEnd int64
}

func openAppender(fsys disk.FS, path string, lines bool) (*appender, error) {
	if err := disk.MkdirAll(fsys, filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	f, err := fsys.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	size, err := f.Seek(0, io.SeekEnd)
	if err == nil {
		err = disk.SyncName(fsys, path)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return &appender{fs: fsys, path: path, file: f, lines: lines, at: size, tailEnd: size}, nil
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
	first, _, whole := bytes.Cut(head, []byte("\n"))
	if a.at == 0 && (!a.lines || !whole || bytes.IndexByte(first, 0) >= 0) {
		return nil, err
	}
	return head, err
}

func (a *appender) position(run string) ([]byte, error) {
	f, err := takeFingerprint(a.file, a.at)
	return outputPosition{f, run}.encode(), err
}

// moved reports whether the file has been rotated, removed or truncated since it was opened.
func (a *appender) moved() bool {
	open, err := a.file.Stat()
	if err != nil {
		return true
	}
	named, err := os.Stat(a.path)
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
