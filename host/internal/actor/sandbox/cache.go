package sandbox

import (
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	maxCacheBytes = 256 << 20
	entryPrefix   = "v1-"
	sealSuffix    = ".seal"
	tempSuffix    = ".tmp" // of a file that wazero or atomicfile is writing
	// cacheTick is how old a temporary file must be to count as abandoned, and
	// how often an entry's use is noted on disk.
	cacheTick = time.Hour
)

// A cache holds compiled code in a folder for each module, which wazero fills.
//
// wazero runs what it finds there, and its checksum leaves out the offsets of functions. So each of its files gets a
// seal: an empty file whose name has the checksum of the whole. A file with no matching seal is removed before wazero
// reads it. Every step is atomic, so processes that share the cache can at worst cause each other an extra compile.
type cache struct {
	dir   string
	limit int64
	log   *slog.Logger
}

// with calls compile with the module's folder, or with "" if that can't be used.
func (c cache) with(id digest, compile func(dir string) error) error {
	if c.dir == "" || Interpreted() {
		return compile("")
	}
	entry := filepath.Join(c.dir, entryPrefix+hex.EncodeToString(id[:]))
	sealed, err := c.verify(entry)
	if err == nil {
		err = compile(entry)
	}
	if err != nil {
		_ = os.RemoveAll(entry)
		if err := compile(""); err != nil {
			return err // the module is at fault
		}
	} else {
		err = c.seal(entry, sealed)
	}
	if err != nil {
		c.log.Warn("compiled code can't be cached, so each start will compile it again", "dir", c.dir, "error", err)
	}
	return nil
}

// verify removes an entry's damaged and unsealed files, and returns the rest with their seals.
func (c cache) verify(entry string) (sealed []string, err error) {
	files := filesIn(entry)
	for path := range files {
		if !isCode(path) {
			continue
		}
		if seal, err := sealOf(path); err == nil && files[seal] != nil {
			sealed = append(sealed, path, seal)
		}
	}
	for path, info := range files {
		if slices.Contains(sealed, path) ||
			strings.HasSuffix(path, tempSuffix) && time.Since(info.ModTime()) < cacheTick {
			continue
		}
		if code, _, _ := strings.Cut(filepath.Base(path), "."); strings.HasSuffix(path, sealSuffix) {
			if code = filepath.Join(filepath.Dir(path), code); files[code] != nil && !slices.Contains(sealed, code) {
				c.log.Warn("cached code is damaged; compiling the module again", "file", code)
			}
		}
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return sealed, nil
}

// seal seals the files that a compile added, and then makes room for them.
func (c cache) seal(entry string, sealed []string) error {
	if info, err := os.Stat(entry); err == nil && time.Since(info.ModTime()) > cacheTick {
		_ = os.Chtimes(entry, time.Time{}, time.Now()) // a read-only cache is still of use
	}
	for path := range filesIn(entry) {
		if !isCode(path) || slices.Contains(sealed, path) {
			continue
		}
		seal, err := sealOf(path)
		if err == nil {
			err = os.WriteFile(seal, nil, 0o600)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		c.trim(entry)
	}
	return nil
}

// trim removes the entries used longest ago, other than keep, until the rest fit.
func (c cache) trim(keep string) {
	listed, _ := os.ReadDir(c.dir)
	var entries []fs.FileInfo
	for _, e := range listed {
		id, ok := strings.CutPrefix(e.Name(), entryPrefix)
		if info, err := e.Info(); err == nil && ok && len(id) == hex.EncodedLen(len(digest{})) &&
			e.Name() != filepath.Base(keep) {
			entries = append(entries, info)
		}
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	total := sizeOf(keep)
	for _, e := range entries {
		entry := filepath.Join(c.dir, e.Name())
		if total += sizeOf(entry); total > c.limit {
			_ = os.RemoveAll(entry)
		}
	}
}

func isCode(path string) bool {
	return !strings.HasSuffix(path, sealSuffix) && !strings.HasSuffix(path, tempSuffix)
}

// sealOf returns the path that the seal of a file has, given what is in it now.
func sealOf(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	sum := crc32.NewIEEE()
	_, err = io.Copy(sum, f)
	return fmt.Sprintf("%s.%08x%s", path, sum.Sum32(), sealSuffix), err
}

// filesIn lists the files below dir, as far as it can: another process may be removing them.
func filesIn(dir string) map[string]fs.FileInfo {
	files := map[string]fs.FileInfo{}
	_ = filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			files[path] = info
		}
		return nil
	})
	return files
}

func sizeOf(dir string) (size int64) {
	for _, info := range filesIn(dir) {
		size += info.Size()
	}
	return size
}
