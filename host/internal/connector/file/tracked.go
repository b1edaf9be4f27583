package file

import (
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/brume-edge/brume/host/internal/format/framing"
)

// A tracked file is one that a followed input knows, under whatever name. Its bookmark is never nil.
type tracked struct {
	*source
	// file stays open if keepOpen is set, so that it can be read after it is moved away or deleted.
	file     *os.File
	keepOpen bool
	// gone is true once the paths no longer lead to it, and wasLive if it has had the writer's own name.
	gone, wasLive bool
	// stale is true from a change until the scan has dealt with it, and unread until it has been read.
	stale, unread bool
	// changed is when it was last seen to change, and opened when a reading last began.
	changed, opened time.Time
	// openLine is true while a last line waits for its line break, and the log has not said so.
	openLine bool
	// incomplete is true for a gzip file that has no end yet. plainSize is a file's size without compression.
	incomplete bool
	plainSize  int64

	// original is set while this file is only a copy of that one, and so is not read.
	// originalMark is the bookmark of the content that was copied.
	original     *tracked
	originalMark *bookmark
}

// started reports whether any record of the file has been read.
func (f *tracked) started() bool { return f.bookmark.mark != framing.Mark{} }

func (f *tracked) readable() bool { return !f.bookmark.done && !f.incomplete && f.original == nil }

// check returns errRotating if the file, which is open, no longer holds what its bookmark covers.
func (f *tracked) check() error {
	same, err := f.bookmark.matches(f.file)
	if err == nil && (!same || f.size < f.bookmark.size) {
		f.stale, err = true, errRotating
	}
	return err
}

// see takes in what a listing says of the file.
func (f *tracked) see(s *source, now time.Time) {
	if s.size != f.size || !s.info.ModTime().Equal(f.info.ModTime()) {
		f.stale, f.changed = true, now
		f.bookmark.done = f.bookmark.done && s.size == f.size
	}
	s.bookmark = f.bookmark
	f.source, f.wasLive = s, f.wasLive || s.age == 0
}

func (f *tracked) open() error {
	if f.file != nil {
		return nil
	}
	file, err := os.Open(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return errRotating
	} else if err != nil {
		return err
	}
	if info, err := file.Stat(); err != nil || !os.SameFile(info, f.info) {
		file.Close()
		return errRotating
	}
	f.file = file
	return nil
}

// rest closes the file, unless it is to stay open.
func (f *tracked) rest() {
	if !f.keepOpen {
		f.close()
	}
}

func (f *tracked) close() {
	if f.file != nil {
		f.file.Close()
		f.file = nil
	}
}

// measure sets plainSize and incomplete. The file is open.
func (f *tracked) measure() {
	if f.plainSize, f.incomplete = f.size, false; !isGzip(f.path) {
		return
	}
	zip, err := gzip.NewReader(io.NewSectionReader(f.file, 0, f.size))
	if err == nil {
		f.plainSize, err = io.Copy(io.Discard, zip)
	}
	f.incomplete = err != nil
}

// isCopyOf reports whether all of this file, which is open, is the start of another.
func (f *tracked) isCopyOf(other *tracked) (bool, error) {
	var content io.ReaderAt = f.file
	if isGzip(f.path) {
		content = unzipped(f.file, f.size)
	}
	whole, err := takeFingerprint(content, f.plainSize)
	if err != nil {
		return false, errRotating
	}
	if err := other.open(); err != nil {
		return false, err
	}
	defer other.rest()
	same, err := whole.matches(other.file)
	// If the other has just been truncated, its bookmark is about to be free for this file.
	return same, cmp.Or(err, other.check())
}

// goOnFrom makes mark the file's place, or its end if mark lies past that.
func (f *tracked) goOnFrom(mark framing.Mark) error {
	whole, err := takeFingerprint(f.file, f.size)
	if err != nil {
		return errRotating
	}
	if f.bookmark = (&bookmark{fingerprint: whole, mark: mark}); mark.Offset > f.plainSize {
		f.bookmark.mark, f.bookmark.done = framing.Mark{Offset: f.plainSize}, true
	}
	return nil
}
