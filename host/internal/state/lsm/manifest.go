package lsm

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/brume-edge/brume/host/internal/base/wire"
)

const (
	manifestName = "manifest"
	// formatVersion is that of the whole folder. Version 1 was a single bbolt file.
	formatVersion = 2
	// maxManifest is enough for several hundred thousand tables.
	maxManifest = 64 << 20
)

// A manifest says what a folder holds. Its file has two copies of one block, each in whole pages.
type manifest struct {
	// id tells this folder's commits from whatever else the log's pages may hold.
	id uint64
	// next is the first commit that the tables lack.
	next   position
	tables []tableInfo
}

func (m *manifest) encode() []byte {
	var b blockBuilder
	head := wire.Uint(wire.Uint([]byte{formatVersion}, m.id), m.next.seq)
	b.add(Change{Value: wire.Int(wire.Uint(head, uint64(m.next.file)), m.next.offset)})
	for _, t := range m.tables {
		value := wire.Bytes(wire.Bytes(wire.String([]byte{formatVersion}, t.family), t.first), t.last)
		for _, n := range []int64{t.size, t.top, t.changes, t.removals} {
			value = wire.Int(value, n)
		}
		b.add(Change{[]byte(t.name), value})
	}
	one := padded(b.finish(nil, manifestBlock))
	return slices.Concat(one, one)
}

func padded(data []byte) []byte { return append(data, make([]byte, -len(data)&(pageSize-1))...) }

func parseManifest(entries run) (*manifest, error) {
	if len(entries) == 0 {
		return nil, wire.ErrMalformed
	}
	r := wire.NewReader(entries[0].Value, formatVersion)
	m := &manifest{id: r.Uint(), next: position{seq: r.Uint(), file: int(r.Uint() % 2), offset: r.Int()}}
	for _, entry := range entries[1:] {
		if r.Err() != nil {
			break
		}
		r = wire.NewReader(entry.Value, formatVersion)
		m.tables = append(m.tables, tableInfo{
			name: string(entry.Key), family: r.Text(), first: r.Bytes(), last: r.Bytes(),
			size: r.Int(), top: r.Int(), changes: r.Int(), removals: r.Int(),
		})
	}
	return m, r.Err()
}

func (f *folder) writeManifest(m *manifest) error {
	if f.temporary {
		return nil
	}
	const temp = manifestName + ".new"
	if err := f.writeFile(temp, m.encode()); err != nil {
		return err
	}
	// The tables' names must be on the disk before a manifest that lists them.
	if err := f.FS.SyncDir(f.dir); err != nil {
		return err
	}
	if err := f.FS.Rename(f.path(temp), f.path(manifestName)); err != nil {
		return err
	}
	if err := f.FS.SyncDir(f.dir); err != nil {
		// Either manifest may be the one that lasts, so no file may be removed: this must not pass for a full disk.
		return errors.New(err.Error())
	}
	return nil
}

func (f *folder) readManifest() (*manifest, error) {
	file, size, err := f.open(manifestName, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var good *block
	whole := 0
	for found := range f.walk(manifestName, file, min(size, maxManifest)) {
		if found.block != nil && found.kind == manifestBlock {
			good, whole = cmp.Or(good, found.block), whole+1
		}
	}
	switch whole {
	case 0:
		return nil, f.damage(manifestName, errChecksum)
	case 1:
		f.Corrected(f.path(manifestName))
	}
	m, err := parseManifest(good.changes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.path(manifestName), err)
	}
	return m, nil
}
