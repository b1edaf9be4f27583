package registry

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"

	"github.com/brume-edge/brume/host/internal/base/atomicfile"
)

// A cached schema is a file of: the version, a CRC-32 of what follows it, the
// schema's id, and its text. Both numbers have four bytes, big-endian.
const (
	cacheVersion  = 1
	cacheHeadSize = 9
	// maxCached bounds the files kept for one registry. The oldest goes first.
	maxCached = 1024
)

// A diskCache is a folder that keeps one registry's answers for when it is down.
// The empty one keeps nothing.
type diskCache string

func newDiskCache(dir, language, address string) diskCache {
	if dir == "" {
		return ""
	}
	return diskCache(filepath.Join(dir, language+"-"+digest(address)))
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

// get returns no text for an entry that is missing or damaged, since the registry can give it again.
func (d diskCache) get(name string) (text string, id uint32) {
	if d == "" {
		return "", 0
	}
	data, err := os.ReadFile(filepath.Join(string(d), name))
	if err != nil || len(data) < cacheHeadSize || data[0] != cacheVersion ||
		binary.BigEndian.Uint32(data[1:]) != crc32.ChecksumIEEE(data[5:]) {
		return "", 0
	}
	return string(data[cacheHeadSize:]), binary.BigEndian.Uint32(data[5:])
}

func (d diskCache) put(name, text string, id uint32) error {
	if d == "" {
		return nil
	}
	body := append(binary.BigEndian.AppendUint32(nil, id), text...)
	data := append(binary.BigEndian.AppendUint32([]byte{cacheVersion}, crc32.ChecksumIEEE(body)), body...)
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	d.makeRoom()
	return atomicfile.Write(filepath.Join(string(d), name), data, 0o600)
}

// makeRoom is a best effort, as other inputs may be doing the same.
func (d diskCache) makeRoom() {
	entries, _ := os.ReadDir(string(d))
	if len(entries) < maxCached {
		return
	}
	var files []os.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b os.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for ; len(files) >= maxCached; files = files[1:] {
		_ = os.Remove(filepath.Join(string(d), files[0].Name()))
	}
}
