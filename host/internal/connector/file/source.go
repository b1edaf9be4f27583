package file

import (
	"cmp"
	"compress/gzip"
	"hash/crc32"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/connector"
)

// A source is one of an input's files.
type source struct {
	path string
	// name is the path from the pipeline's folder, if the file is in it, so that both can move.
	name string
	size int64
	info fs.FileInfo
	rotation
	// unmatched is true for a rotated file that no pattern matches.
	unmatched bool
	// bookmark is where an earlier run stopped, or nil.
	bookmark *bookmark
}

func newSource(path string, info fs.FileInfo, env connector.Env) *source {
	s := &source{path: path, name: path, size: info.Size(), info: info}
	if name, err := filepath.Rel(env.Dir, path); err == nil && filepath.IsLocal(name) {
		s.name = name
	}
	return s
}

func (s *source) nameSum() uint32 { return crc32.ChecksumIEEE([]byte(s.name)) }

// maxAbsent bounds the bookmarks that are kept for files that are gone, in case they come back.
const maxAbsent = 256

// assign gives each file the bookmark of its content, and returns those of absent files.
func assign(files []*source, bookmarks []*bookmark, log *slog.Logger) (absent []*bookmark, err error) {
	byName := map[uint32][]*bookmark{}
	for _, b := range bookmarks {
		byName[b.name] = append(byName[b.name], b)
	}
	claimed, present := map[*bookmark]bool{}, map[uint32]bool{}
	for _, s := range files {
		present[s.nameSum()] = true
		if err := s.claim(byName[s.nameSum()], claimed); err != nil {
			return nil, err
		}
	}
	free := slices.DeleteFunc(slices.Clone(bookmarks), func(b *bookmark) bool { return claimed[b] })
	for _, s := range files {
		if s.bookmark != nil {
			continue
		}
		if err := s.claim(free, claimed); err != nil {
			return nil, err
		}
		if s.bookmark != nil {
			log.Info("the file was read before under another name; going on from there", "path", s.path)
		} else if old := byName[s.nameSum()]; len(old) > 0 && s.size < old[0].size {
			log.Warn("the file was truncated or replaced since the last run; reading it from its start", "path", s.path)
		} else if len(old) > 0 {
			log.Warn("the file was replaced since the last run; reading it from its start", "path", s.path)
		}
	}
	absent = slices.DeleteFunc(free, func(b *bookmark) bool { return claimed[b] || present[b.name] })
	return absent[max(len(absent)-maxAbsent, 0):], nil
}

// claim takes the longest of the unclaimed bookmarks that the file's content matches.
func (s *source) claim(bookmarks []*bookmark, claimed map[*bookmark]bool) error {
	if len(bookmarks) == 0 {
		return nil
	}
	f, err := os.Open(s.path)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = s.claimFor(f, bookmarks, claimed)
	return err
}

// claimFor is claim for a file that is open. It returns the bookmark that it has taken, if any.
func (s *source) claimFor(f *os.File, bookmarks []*bookmark, claimed map[*bookmark]bool) (*bookmark, error) {
	// Rotation may also have compressed it.
	views := []func() io.ReaderAt{func() io.ReaderAt { return f }}
	if isGzip(s.path) {
		views = append(views, func() io.ReaderAt { return unzipped(f, s.size) })
	}
	for i, view := range views {
		for _, b := range sameStart(view(), bookmarks) {
			ok, err := b.matches(view())
			if err != nil && i == 0 {
				return nil, err
			}
			if !ok || claimed[b] {
				continue
			}
			claimed[b] = true
			s.bookmark = &bookmark{name: s.nameSum(), fingerprint: b.fingerprint, mark: b.mark, done: b.done && i == 0}
			if i > 0 {
				s.bookmark.fingerprint, err = takeFingerprint(f, s.size)
			}
			return b, err
		}
	}
	return nil, nil
}

// sameStart returns the bookmarks whose first sum the file matches, longest first.
func sameStart(r io.ReaderAt, bookmarks []*bookmark) (found []*bookmark) {
	head := make([]byte, sampleSize)
	n, _ := r.ReadAt(head, 0) // an error comes again when the file is read
	sums := map[int64]uint32{}
	for _, b := range bookmarks {
		size := min(b.size, sampleSize)
		if size > int64(n) {
			continue
		}
		if _, ok := sums[size]; !ok {
			sums[size] = crc32.ChecksumIEEE(head[:size])
		}
		if sums[size] == b.head {
			found = append(found, b)
		}
	}
	slices.SortStableFunc(found, func(a, b *bookmark) int { return cmp.Compare(b.size, a.size) })
	return found
}

// unzipped returns a file's content for reading forward. It is empty if the file is not gzip.
func unzipped(f *os.File, size int64) io.ReaderAt {
	zip, err := gzip.NewReader(io.NewSectionReader(f, 0, size))
	if err != nil {
		return io.NewSectionReader(f, 0, 0)
	}
	return &forward{r: zip}
}

func isGzip(path string) bool { return strings.EqualFold(filepath.Ext(path), ".gz") }
