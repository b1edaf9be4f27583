package file

import (
	"slices"

	"github.com/brume-edge/brume/host/internal/format/framing"
)

// identify settles, for each changed file of which nothing has been read, whether its content is known.
func (t *tracker) identify() error {
	free, claimed := slices.Clone(t.absent), map[*bookmark]bool{}
	var plain, zipped []*tracked
	for _, f := range t.files {
		switch {
		case f.gone && f.started(): // Its content may be back in a new inode, as rsync and gzip leave it.
			free = append(free, f.bookmark)
		case f.stale && isGzip(f.path):
			zipped = append(zipped, f)
		case f.stale:
			plain = append(plain, f)
		}
	}
	byName := map[uint32][]*bookmark{}
	for _, b := range free {
		byName[b.name] = append(byName[b.name], b)
	}
	defer t.forget(claimed)
	// Where two files hold one content, the bookmark goes to the one with its name, else to one that can grow.
	for _, step := range []func(*tracked) error{
		func(f *tracked) error { return t.claimByName(f, byName[f.nameSum()], claimed) },
		func(f *tracked) error { return t.claim(f, free, claimed) },
		t.compare,
	} {
		for _, f := range slices.Concat(plain, zipped) {
			err := f.open()
			if err == nil {
				err = step(f)
			}
			if f.rest(); err != nil {
				return err
			}
		}
	}
	for _, f := range t.files {
		f.unread, f.stale = f.unread || f.stale, false
	}
	return nil
}

// forget drops the bookmarks that have a new file, and the files that they had.
func (t *tracker) forget(claimed map[*bookmark]bool) {
	t.absent = slices.DeleteFunc(t.absent, func(b *bookmark) bool { return claimed[b] })
	t.files = slices.DeleteFunc(t.files, func(f *tracked) bool {
		taken := claimed[f.bookmark]
		if taken {
			f.close()
			f.bookmark = new(bookmark)
		}
		return taken
	})
}

// claimByName comes first, and so also measures the file. An archive that need not be read is not unpacked.
func (t *tracker) claimByName(f *tracked, bookmarks []*bookmark, claimed map[*bookmark]bool) error {
	f.plainSize, f.incomplete = f.size, false
	read := slices.ContainsFunc(bookmarks, func(b *bookmark) bool { return b.done && b.size == f.size })
	if !read && (!t.first || !f.unmatched || len(t.absent) > 0) {
		f.measure()
	}
	err := t.claim(f, bookmarks, claimed)
	if read && !f.started() {
		f.measure()
	}
	return err
}

func (t *tracker) claim(f *tracked, bookmarks []*bookmark, claimed map[*bookmark]bool) error {
	if f.started() || f.incomplete {
		return nil
	}
	b, err := f.claimFor(f.file, bookmarks, claimed)
	if b != nil {
		f.bookmark.done, f.original = b.done && (b.size == f.size || b.size == f.plainSize), nil
	}
	return err
}

// compare deals with a rotated file that no bookmark fits. It may be history, or a copy that rotation has made.
func (t *tracker) compare(f *tracked) error {
	if f.started() || f.incomplete || f.wasLive {
		return nil
	}
	if t.first && f.unmatched {
		return f.goOnFrom(framing.Mark{Offset: f.plainSize + 1})
	}
	for _, other := range t.files {
		if other.log != f.log || other.original != nil || isGzip(other.path) || other.age > 0 && !isGzip(f.path) {
			continue
		}
		if same, err := f.isCopyOf(other); err != nil {
			return err
		} else if same {
			f.original, f.originalMark = other, other.bookmark
			return nil
		}
	}
	// The original has been truncated or deleted, and was read past the end of this copy.
	original := f.original
	if f.original = nil; original != nil && original.bookmark != f.originalMark {
		return f.goOnFrom(f.originalMark.mark)
	}
	return nil
}
