package file

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// maxOpen bounds the files that a followed input keeps open. They are those that changed last.
const maxOpen = 256

// errRotating says that the files changed under a scan, so that it must be made again.
var errRotating = errors.New("the files are being rotated")

// A tracker keeps each bookmark with its content, while files are renamed, copied, truncated and compressed.
type tracker struct {
	settings
	pace pace
	// files are in the order of reading.
	files []*tracked
	// absent holds the bookmarks whose content is in none of the files, oldest first.
	absent []*bookmark
	// first is true until the input's first scan ever is complete, and scanned once this run's is.
	first, scanned bool
	// moved is set when the position may have changed.
	moved bool
}

// position lists the bookmarks.
func (t *tracker) position() []byte {
	position := []byte{followVersion}
	for _, b := range t.absent {
		position = b.append(position)
	}
	for _, f := range t.files {
		if f.started() {
			f.bookmark.name = f.nameSum()
			position = f.bookmark.append(position)
		}
	}
	return position
}

func (t *tracker) hasUnread() bool {
	return slices.ContainsFunc(t.files, func(f *tracked) bool { return f.unread && f.readable() })
}

// list returns the files that the patterns match, and the rotated generations of those.
func (t *tracker) list() ([]*source, error) {
	files, err := findFiles(t.patterns, t.env, true)
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, s := range files {
		seen[s.path] = true
	}
	for _, pattern := range t.patterns {
		if strings.HasSuffix(pattern, "*") {
			continue
		}
		more, err := glob(pattern+"?*", t.env)
		if err != nil {
			return nil, err
		}
		for _, s := range more {
			log := filepath.Base(parseRotation(s.path).log)
			if ok, _ := filepath.Match(filepath.Base(pattern), log); ok && !seen[s.path] { // glob has checked it.
				files, seen[s.path], s.unmatched = append(files, s), true, true
			}
		}
	}
	sortRotated(files)
	return files, nil
}

// scan brings the files up to date. After an error, nothing may be read until a scan succeeds.
func (t *tracker) scan(now time.Time) error {
	listed, err := t.list()
	if err != nil {
		return err
	}
	t.pair(listed, now)
	if slices.ContainsFunc(t.files, func(f *tracked) bool { return f.stale }) {
		// A copy that a second listing lacks will hold at least what the first one saw.
		again, err := t.list()
		if err != nil {
			return err
		}
		if !slices.EqualFunc(rotatedOf(listed), rotatedOf(again), os.SameFile) {
			return errRotating
		}
		if err := t.verify(); err != nil {
			return err
		}
		if err := t.identify(); err != nil {
			return err
		}
		t.moved = true
	}
	if len(listed) > 0 { // A share that is not mounted must not be forgotten.
		t.absent = t.absent[max(len(t.absent)-maxAbsent, 0):]
	}
	t.moved, t.first, t.scanned = t.moved || t.first, false, true
	t.warnOfWaits(now)
	return nil
}

func rotatedOf(files []*source) (rotated []fs.FileInfo) {
	for _, s := range files {
		if s.age > 0 {
			rotated = append(rotated, s.info)
		}
	}
	return rotated
}

// pair finds the tracked file of each listed one by its inode, and adds those that are new.
func (t *tracker) pair(listed []*source, now time.Time) {
	byPath := map[string]*tracked{}
	for _, f := range t.files {
		byPath[f.path], f.gone = f, true
	}
	paired := make([]*tracked, len(listed))
	for i, s := range listed {
		if f := byPath[s.path]; f != nil && os.SameFile(f.info, s.info) {
			paired[i], f.gone = f, false
		}
	}
	others := slices.DeleteFunc(slices.Clone(t.files), func(f *tracked) bool { return !f.gone })
	for i, s := range listed {
		if paired[i] == nil && !isLinkToAnother(s, listed) {
			paired[i], t.moved = t.adopt(s, others, now), true
		}
		if paired[i] != nil {
			paired[i].see(s, now)
		}
	}
	// What has left the paths is older than what is in them.
	others = slices.DeleteFunc(others, func(f *tracked) bool { return !f.gone || !t.lingers(f, now) })
	t.files = slices.Concat(others, slices.DeleteFunc(paired, func(f *tracked) bool { return f == nil }))

	recent := slices.Clone(t.files)
	slices.SortStableFunc(recent, func(a, b *tracked) int { return b.info.ModTime().Compare(a.info.ModTime()) })
	for i, f := range recent {
		f.keepOpen = i < maxOpen
		f.rest()
		// A copy is judged again whenever its original changes.
		if o := f.original; o != nil && (o.stale || o.bookmark != f.originalMark) {
			f.stale = true
		}
	}
}

// isLinkToAnother recognises a link such as current.log, whose target is listed too.
func isLinkToAnother(s *source, listed []*source) bool {
	info, err := os.Lstat(s.path)
	return err == nil && info.Mode()&fs.ModeSymlink != 0 &&
		slices.ContainsFunc(listed, func(o *source) bool { return o != s && os.SameFile(o.info, s.info) })
}

// adopt returns the one of others that was renamed to s, or a new file.
func (t *tracker) adopt(s *source, others []*tracked, now time.Time) *tracked {
	for _, f := range others {
		// The inode of a file that is not open may have been given to another.
		if f.gone && f.file != nil && os.SameFile(f.info, s.info) {
			f.gone, f.changed = false, now
			return f
		}
	}
	s.bookmark = new(bookmark)
	f := &tracked{source: s, stale: true, changed: now}
	if !t.scanned && s.info.ModTime().Before(now) {
		f.changed = s.info.ModTime()
	}
	return f
}

// lingers reports whether a file that has left the paths is still to be read. If not, it lets go of it.
func (t *tracker) lingers(f *tracked, now time.Time) bool {
	if f.file != nil && f.original == nil && !f.incomplete {
		if info, err := f.file.Stat(); err == nil {
			s := *f.source
			s.info, s.size = info, info.Size()
			if f.see(&s, now); !f.bookmark.done || now.Sub(f.changed) < t.pace.linger {
				return true
			}
		}
	}
	f.close()
	t.release(f)
	return false
}

// release parts a file from its bookmark, which another file may then claim.
func (t *tracker) release(f *tracked) {
	if f.started() {
		f.bookmark.name = f.nameSum()
		t.absent, t.moved = append(t.absent, f.bookmark), true
	}
	f.bookmark = new(bookmark)
}

// verify releases the bookmarks of the files that no longer hold what was read.
func (t *tracker) verify() (err error) {
	for _, f := range t.files {
		if !f.stale {
			continue
		}
		if err := f.open(); err != nil {
			return err
		}
		same, failure := f.bookmark.matches(f.file)
		if f.rest(); failure != nil {
			return failure
		} else if !same {
			t.env.Log.Info("the file was truncated or replaced; reading it from its start", "path", f.path)
			t.release(f)
			err = errRotating // Its copy, which is to be read first, may be newer than the listing.
		}
	}
	return err
}

// warnOfWaits says once why the end of a file that has come to rest is not read.
func (t *tracker) warnOfWaits(now time.Time) {
	for _, f := range t.files {
		switch {
		case now.Sub(f.changed) < t.pace.linger:
		case f.openLine:
			f.openLine = false
			t.env.Log.Warn("the last line has no line break, and is not read until it gets one", "path", f.path)
		case f.incomplete && f.unread:
			f.unread = false
			t.env.Log.Warn("the gzip file is cut short or damaged, and is not read until it is whole", "path", f.path)
		}
	}
}
