package file

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/brume-edge/brume/host/internal/base/disk"
	"github.com/brume-edge/brume/host/internal/format/encode"
)

// textHead is how much of a text file's start is enough, if it holds the first line.
const textHead = 64 << 10

// content is the way in which records lie in one file of an archive. It keeps no file open between calls.
type content interface {
	// load looks at the file, which is nil if there is none. It goes back to delivered if that is not nil and the file
	// still holds it, and otherwise to the end.
	load(f disk.File, delivered *fingerprint) error
	// head returns up to n bytes of the start, as encode.Encoder.File needs them.
	head(f disk.File, n int64) ([]byte, error)
	// append makes records durable, and leaves out those that come next in the file. Each ends in data at one of ends.
	append(fsys disk.FS, path string, f disk.File, data []byte, ends []int) error
	// delivered returns the fingerprint up to the last record delivered.
	delivered(f disk.File) (fingerprint, error)
	// settled reports whether nothing follows that record.
	settled() bool
	// flag is how the file is opened.
	flag() int
}

// An archiveFile is one file of an archive.
type archiveFile struct {
	fs      disk.FS
	path    string
	content content
	// delivered is what the position has for the file, if it is listed there.
	delivered fingerprint
	listed    bool
	// batch is the last batch that had records for it.
	batch int

	// encoder is nil until the file has been looked at. seen is how it was left, or nil if there was none.
	encoder *encode.File
	seen    fs.FileInfo
	// named says that its name is durable.
	named bool

	// bytes holds the records of the present batch, and ends the offset after each.
	bytes []byte
	ends  []int
}

func (f *archiveFile) settled() bool { return f.encoder != nil && f.content.settled() }

// refresh looks at the file, unless it is as it was left. It reports whether the position has changed by that.
func (f *archiveFile) refresh(encoder *encode.Encoder) (moved bool, err error) {
	now, err := os.Stat(f.path)
	missing := errors.Is(err, fs.ErrNotExist)
	switch {
	case err != nil && !missing:
		return false, err
	case !missing && !now.Mode().IsRegular():
		return false, fmt.Errorf("%s is not a plain file; move it away", f.path)
	case f.encoder != nil && (missing && f.seen == nil || os.SameFile(now, f.seen) && now.Size() == f.seen.Size()):
		return false, nil
	}
	var file disk.File
	if !missing {
		if file, err = f.fs.OpenFile(f.path, f.content.flag(), 0); err != nil {
			return false, err
		}
		defer file.Close()
	}
	was, wasListed := f.delivered, f.listed
	if err := f.load(file, encoder); err != nil {
		return false, fmt.Errorf("%s: %w", f.path, err)
	}
	return !wasListed || f.delivered != was, nil
}

func (f *archiveFile) load(file disk.File, encoder *encode.Encoder) error {
	var from *fingerprint
	if f.listed && !f.settled() { // Otherwise what has been added is someone else's.
		from = &f.delivered
	}
	f.encoder, f.named = nil, false
	if err := f.content.load(file, from); err != nil {
		return err
	}
	head, err := f.content.head(file, textHead)
	if err == nil && len(head) == textHead && (!encoder.Lines() || !bytes.Contains(head, []byte("\n"))) {
		head, err = f.content.head(file, encode.HeadSize)
	}
	if err != nil {
		return err
	}
	ready, err := encoder.File(head)
	if err == nil {
		err = f.note(file)
	}
	if err == nil {
		f.encoder, f.listed = ready, true
	}
	return err
}

// note takes in how the file is left.
func (f *archiveFile) note(file disk.File) (err error) {
	if file == nil {
		f.seen, f.delivered = nil, fingerprint{}
		return nil
	}
	if f.seen, err = file.Stat(); err != nil {
		return err
	}
	delivered, err := f.content.delivered(file)
	if err == nil {
		f.delivered = delivered
	}
	return err
}

func (f *archiveFile) add(ctx context.Context, payload, id []byte) (err error) {
	if f.bytes, err = f.encoder.Append(ctx, f.bytes, payload, id); err == nil {
		f.ends = append(f.ends, len(f.bytes))
	}
	return err
}

// flush makes the records that were added durable.
func (f *archiveFile) flush() error {
	data, ends := f.bytes, f.ends
	f.bytes, f.ends = nil, nil
	flag := f.content.flag()
	if f.seen == nil {
		flag |= os.O_CREATE | os.O_EXCL
	}
	if !f.named {
		if err := disk.MkdirAll(f.fs, filepath.Dir(f.path), 0o777); err != nil {
			return err
		}
	}
	file, err := f.fs.OpenFile(f.path, flag, 0o666)
	if err != nil {
		return err
	}
	defer file.Close() // All that counts is synced.
	if now, err := file.Stat(); err != nil {
		return err
	} else if f.seen != nil && (!os.SameFile(now, f.seen) || now.Size() < f.seen.Size()) {
		return fmt.Errorf("%s was replaced just as it was to be written", f.path)
	}
	if err := f.content.append(f.fs, f.path, file, data, ends); err != nil {
		return err
	}
	if !f.named {
		if err := disk.SyncName(f.fs, f.path); err != nil {
			return err
		}
		f.named = true
	}
	return f.note(file)
}

// plainContent is that of a file that is not compressed.
type plainContent struct {
	lines       bool
	at, tailEnd int64
}

func (c *plainContent) appender(f disk.File) *appender {
	return &appender{file: f, lines: c.lines, at: c.at, tailEnd: c.tailEnd}
}

func (c *plainContent) load(f disk.File, delivered *fingerprint) error {
	if c.at, c.tailEnd = 0, 0; f == nil {
		return nil
	}
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if c.at, c.tailEnd = info.Size(), info.Size(); delivered == nil {
		return nil
	}
	same, err := delivered.matches(f)
	if same {
		c.at = delivered.size
	}
	return err
}

func (c *plainContent) head(f disk.File, n int64) ([]byte, error) {
	if f == nil {
		return nil, nil
	}
	return c.appender(f).head(n)
}

func (c *plainContent) append(fsys disk.FS, path string, f disk.File, data []byte, ends []int) error {
	a := c.appender(f)
	a.fs, a.path = fsys, path
	err := a.append(data, ends)
	c.at, c.tailEnd = a.at, a.tailEnd
	return err
}

func (c *plainContent) delivered(f disk.File) (fingerprint, error) { return takeFingerprint(f, c.at) }
func (c *plainContent) settled() bool                              { return c.at >= c.tailEnd }
func (*plainContent) flag() int                                    { return os.O_RDWR | os.O_APPEND }
