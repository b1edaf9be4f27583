package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"io/fs"
	"os"
	"runtime/debug"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// The first format was one bbolt file with one bucket. Each value ends in a CRC-32C of its key and itself.
var version1Bucket = []byte("brume 1")

// version1Suffix ends the name under which such a file is kept, so that a user can go back to it.
const version1Suffix = ".v1"

// upgrade copies a file of the first format into a store that takes its place.
func (l *Local) upgrade() error {
	err := l.replace(version1Suffix, func(w *Loader) error {
		return l.readVersion1(func(c *bolt.Cursor) error {
			var last []byte
			for key, sealed := c.First(); key != nil; key, sealed = c.Next() {
				value := unseal(key, sealed)
				if value == nil || bytes.Compare(key, last) <= 0 {
					return &DamageError{l.Path(), errors.New("an entry fails its checksum, or is out of order")}
				}
				if err := w.Put(key, value); err != nil {
					return err
				}
				last = key
			}
			return nil
		})
	})
	if err == nil {
		l.Log.Info("the store now has this release's format; delete its old file once you will not go back",
			"file", l.Path()+version1Suffix)
	}
	return err
}

// unseal returns nil if the checksum is wrong.
func unseal(key, sealed []byte) []byte {
	table, n := crc32.MakeTable(crc32.Castagnoli), len(sealed)-crc32.Size
	if n < 1 || binary.LittleEndian.Uint32(sealed[n:]) != crc32.Update(crc32.Checksum(key, table), table, sealed[:n]) {
		return nil
	}
	return sealed[:n]
}

// readVersion1 turns bbolt's panics and faults on bad pages into a DamageError.
func (l *Local) readVersion1(read func(*bolt.Cursor) error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = &DamageError{l.Path(), errors.New("a page is missing or malformed")}
		}
	}()
	if info, err := os.Stat(l.Path()); err != nil || info.Size() == 0 {
		return cmp.Or[error](err, &DamageError{l.Path(), errors.New("it is empty")})
	}
	db, err := bolt.Open(l.Path(), 0, &bolt.Options{ReadOnly: true, Timeout: time.Second})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return fmt.Errorf("%s %w", l.dir, ErrInUse)
	} else if errors.As(err, new(*fs.PathError)) || errors.As(err, new(syscall.Errno)) {
		return err
	} else if err != nil {
		return &DamageError{l.Path(), err}
	}
	defer db.Close()
	if !soundHeads(l.Path(), db.Info().PageSize) {
		l.Log.Warn("one of the two heads of the old store is damaged, so its last commit may be lost; check the disk",
			"file", l.Path())
	}
	return db.View(func(tx *bolt.Tx) error {
		bucket := tx.Bucket(version1Bucket)
		if bucket == nil {
			return &DamageError{l.Path(), errors.New("it holds no Brume state")}
		}
		return read(bucket.Cursor())
	})
}

// soundHeads checks both of bbolt's meta pages. If the newer is damaged, bbolt silently goes by the older.
func soundHeads(path string, pageSize int) bool {
	const start, length = 16, 56 // of what the checksum that follows covers
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	for page := range 2 {
		head, sum := make([]byte, length+8), fnv.New64a()
		_, err := file.ReadAt(head, int64(page*pageSize+start))
		if sum.Write(head[:length]); err != nil || sum.Sum64() != binary.NativeEndian.Uint64(head[length:]) {
			return false
		}
	}
	return true
}

// salvageVersion1 reads from each end of the file as far as it can, and passes over entries that fail their checksums.
func (l *Local) salvageVersion1(w *Loader) (losses []Loss, err error) {
	// unread is what lies between the two ends.
	var unread Range
	for _, forwards := range []bool{true, false} {
		err = l.readVersion1(func(c *bolt.Cursor) error {
			start, step := c.First, c.Next
			if !forwards {
				start, step = c.Last, c.Prev
			}
			skipped := false
			for key, sealed := start(); key != nil; key, sealed = step() {
				value := unseal(key, sealed)
				if value == nil {
					skipped = true
					continue
				} else if !unread.Holds(key) {
					return &DamageError{} // The ends have met, or a page is in the wrong place.
				}
				gap := unread
				if key = bytes.Clone(key); forwards {
					gap.To, unread.From = key, append(key, 0)
				} else {
					gap.From, unread.To = append(key, 0), key
				}
				if skipped {
					losses, skipped = append(losses, Loss{Path: l.Path(), Keys: gap}), false
				}
				if err := w.Put(key, value); err != nil {
					return err
				}
			}
			if skipped || !forwards {
				return &DamageError{}
			}
			return nil
		})
		if !errors.As(err, new(*DamageError)) {
			return losses, err
		}
	}
	return append(losses, Loss{Path: l.Path(), Keys: unread}), nil
}
