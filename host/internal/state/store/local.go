package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"

	bolt "go.etcd.io/bbolt"
)

// The bucket's name is the file's format version.
var bucket = []byte("brume 1")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Local is a Store in one bbolt file. bbolt checksums only its root, so each value
// ends in a checksum of itself and its key.
type Local struct {
	path string
	lock *os.File

	mu sync.RWMutex // held for writing only while shrink swaps the file
	db *bolt.DB
	// commits counts towards the next look at whether to shrink.
	commits int
}

// A DamageError says that the file is not what Brume wrote.
type DamageError struct {
	Path  string
	Cause error
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s is damaged (%v) and was left as it is; check the disk, then put back a copy, "+
		"or move the file away and import a savepoint or start afresh", e.Path, e.Cause)
}

func (e *DamageError) Unwrap() error { return e.Cause }

// guard runs f, and turns bbolt's panics and faults on bad pages into errors.
func (l *Local) guard(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = &DamageError{l.path, fmt.Errorf("%v", cause)}
		}
	}()
	return f()
}

func (l *Local) view(f func(*bolt.Bucket) error) error {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.guard(func() error {
		return l.db.View(func(tx *bolt.Tx) error { return f(tx.Bucket(bucket)) })
	})
}

func checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value)
}

func (l *Local) unseal(key, sealed []byte) ([]byte, error) {
	n := len(sealed) - crc32.Size
	if n < 1 || binary.LittleEndian.Uint32(sealed[n:]) != checksum(key, sealed[:n]) {
		return nil, &DamageError{l.path, errors.New("an entry fails its checksum")}
	}
	return sealed[:n:n], nil
}

// Get implements Reader.
func (l *Local) Get(key []byte) (value []byte, err error) {
	err = l.view(func(b *bolt.Bucket) error {
		sealed := b.Get(key)
		if sealed == nil {
			return nil
		}
		v, err := l.unseal(key, sealed)
		value = bytes.Clone(v)
		return err
	})
	return value, err
}

// GetAll implements BulkReader with one transaction, which costs more than a read does.
func (l *Local) GetAll(keys [][]byte, found func(int, []byte) error) error {
	order := sorted(keys)
	return l.view(func(b *bolt.Bucket) error {
		c := b.Cursor()
		got, sealed := c.First()
		for _, i := range order {
			// Where keys are neighbours, the cursor is there already or one step short.
			want := keys[i]
			if got != nil && bytes.Compare(got, want) < 0 {
				if got, sealed = c.Next(); got != nil && bytes.Compare(got, want) < 0 {
					got, sealed = c.Seek(want)
				}
			}
			if !bytes.Equal(got, want) {
				continue
			}
			value, err := l.unseal(got, sealed)
			if err == nil {
				err = found(int(i), value)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Scan implements Reader.
func (l *Local) Scan(r Range, visit func(key, value []byte) bool) error {
	return l.view(func(b *bolt.Bucket) error {
		c := b.Cursor()
		key, sealed := start(c, r)
		next := c.Next
		if r.Reverse {
			next = c.Prev
		}
		for ; key != nil && r.Holds(key); key, sealed = next() {
			value, err := l.unseal(key, sealed)
			if err != nil || !visit(key, value) {
				return err
			}
		}
		return nil
	})
}

func start(c *bolt.Cursor, r Range) (key, value []byte) {
	if !r.Reverse {
		return c.Seek(r.From)
	}
	if r.To != nil {
		if past, _ := c.Seek(r.To); past != nil {
			return c.Prev()
		}
	}
	return c.Last()
}

// Commit implements Store. It returns once the changes are on the disk.
func (l *Local) Commit(changes []Change) error {
	if err := l.write(changes); err != nil {
		return l.explain(err)
	}
	if l.commits++; l.commits%shrinkEvery == 1 {
		return l.shrink()
	}
	return nil
}

func (l *Local) write(changes []Change) error {
	size, keys := 0, make([][]byte, len(changes))
	for i, c := range changes {
		size, keys[i] = size+len(c.Value)+crc32.Size, c.Key
	}
	order, sealed := sorted(keys), make([]byte, 0, size)
	return l.guard(func() error {
		return l.db.Update(func(tx *bolt.Tx) error {
			b := tx.Bucket(bucket)
			b.FillPercent = 0.9
			cursor := b.Cursor()
			for _, i := range order {
				var err error
				if c := changes[i]; c.Value == nil {
					// Bucket.Delete would make a cursor each time.
					if key, _ := cursor.Seek(c.Key); bytes.Equal(key, c.Key) {
						err = cursor.Delete()
					}
				} else {
					from := len(sealed)
					sealed = binary.LittleEndian.AppendUint32(append(sealed, c.Value...), checksum(c.Key, c.Value))
					err = b.Put(c.Key, sealed[from:])
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// explain gives a failed write the file's present name, since it may have been opened under another, and a remedy.
func (l *Local) explain(err error) error {
	if failed, ok := errors.AsType[*os.PathError](err); ok {
		failed.Path = l.path
	} else if before, after, ok := strings.Cut(err.Error(), l.path+".new:"); ok {
		err = errors.New(before + l.path + ":" + after) // bbolt keeps only the text when it cannot grow the file.
	}
	if errors.Is(err, syscall.ENOSPC) {
		return fmt.Errorf("%w; make room on that disk", err)
	}
	return err
}

// Close implements Store.
func (l *Local) Close() error {
	if l.db == nil {
		return l.lock.Close()
	}
	return errors.Join(l.db.Close(), l.lock.Close())
}
