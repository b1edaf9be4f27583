package lsm

import (
	"bytes"
	"encoding/binary"
	"os"
	"sync"
	"sync/atomic"

	"github.com/brume-edge/brume/host/internal/base/disk"
)

// A table is a file with one run. The run is cut into sections, each of which is data blocks, then a filter of
// their keys, then an index of them. The last block is an index of the sections, and only that stays in memory.
// An index maps the last key of each part to where the part is.
type table struct {
	tableInfo
	folder   *folder
	file     disk.File
	sections run
	// users counts the tableSets that have it.
	users atomic.Int32
}

// tableInfo is what the manifest says of a table.
type tableInfo struct {
	name, family string
	// first and last are its outermost keys.
	first, last []byte
	// size is the file's length, and top is where its last block starts.
	size, top int64
	// changes counts those in its run, of which removals have no value.
	changes, removals int64
}

// An extent is where a block is. An index has one for a data block, and two for a section: its filter and its index.
type extent struct{ offset, length int64 }

const extentSize = 12

func (e extent) append(dst []byte) []byte {
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(dst, uint64(e.offset)), uint32(e.length))
}

func parseExtent(b []byte) extent {
	return extent{int64(binary.LittleEndian.Uint64(b)), int64(binary.LittleEndian.Uint32(b[8:]))}
}

func (f *folder) openTable(info tableInfo) (*table, error) {
	file, _, err := f.open(info.name, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	return f.tableIn(file, info)
}

// tableIn reads a table's last block. The table owns the file.
func (f *folder) tableIn(file disk.File, info tableInfo) (*table, error) {
	t := &table{tableInfo: info, folder: f, file: file}
	top, err := t.read(extent{t.top, t.size - t.top})
	if err != nil {
		file.Close()
		return nil, err
	}
	t.sections = top.changes
	return t, nil
}

func (t *table) close() {
	dataCache.forget(t)
	indexCache.forget(t)
	t.file.Close()
}

var readBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (t *table) read(at extent) (*block, error) {
	buffer := readBuffers.Get().(*bytes.Buffer)
	defer readBuffers.Put(buffer)
	buffer.Grow(int(at.length))
	data := buffer.AvailableBuffer()[:at.length]
	if err := t.folder.read(t.name, t.file, data, at.offset); err != nil {
		return nil, err
	}
	return t.folder.parse(t.name, data)
}

// load reads a block through a cache. If keep is false, the cache does not gain it.
func (t *table) load(c *cache, at extent, keep bool) (*block, error) {
	id := blockID{t, at.offset}
	if b := c.get(id); b != nil {
		return b, nil
	}
	b, err := t.read(at)
	if err == nil && keep {
		c.put(id, b)
	}
	return b, err
}

func (t *table) index(section Change, keep bool) (*block, error) {
	return t.load(indexCache, parseExtent(section.Value[extentSize:]), keep)
}

func (t *table) spans(key []byte) bool {
	return bytes.Compare(key, t.last) <= 0 && bytes.Compare(key, t.first) >= 0
}

func (t *table) overlaps(r Range) bool {
	return bytes.Compare(r.From, t.last) <= 0 && (r.To == nil || bytes.Compare(t.first, r.To) < 0)
}

// A finder looks up rising keys in a table, and holds on to the blocks of the last.
type finder struct {
	table   *table
	section Change
	filter  filter
	data    run
}

// find returns the table's change to a key that it spans, if it has one.
func (f *finder) find(key []byte) (c Change, found bool, err error) {
	if n := len(f.data); n == 0 || bytes.Compare(key, f.data[n-1].Key) > 0 {
		if found, err = f.advance(key); !found {
			return c, false, err
		}
	}
	i, found := f.data.search(key)
	if found {
		c = f.data[i]
	}
	return c, found, nil
}

// enter loads the filter of a key's section.
func (f *finder) enter(key []byte) error {
	if f.filter != nil && bytes.Compare(key, f.section.Key) <= 0 {
		return nil
	}
	t := f.table
	i, _ := t.sections.search(key)
	b, err := t.load(indexCache, parseExtent(t.sections[i].Value), true)
	if err == nil {
		f.section, f.filter = t.sections[i], b.content
	}
	return err
}

// advance loads the data block for a key, unless the filter says that the key is not there.
func (f *finder) advance(key []byte) (bool, error) {
	t := f.table
	if err := f.enter(key); err != nil || !f.filter.mayHave(hashKey(key)) {
		return false, err
	}
	index, err := t.index(f.section, true)
	if err != nil {
		return false, err
	}
	i, _ := index.changes.search(key)
	data, err := t.load(dataCache, parseExtent(index.changes[i].Value), true)
	if err != nil {
		return false, err
	}
	f.data = data.changes
	return true, nil
}

// verify reads every block from the disk.
func (t *table) verify() error {
	if _, err := t.read(extent{t.top, t.size - t.top}); err != nil {
		return err
	}
	for _, section := range t.sections {
		if _, err := t.read(parseExtent(section.Value)); err != nil {
			return err
		}
		index, err := t.read(parseExtent(section.Value[extentSize:]))
		if err != nil {
			return err
		}
		for _, entry := range index.changes {
			if _, err := t.read(parseExtent(entry.Value)); err != nil {
				return err
			}
		}
	}
	return nil
}
