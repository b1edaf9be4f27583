package lsm

import (
	"bytes"
	"cmp"

	"github.com/brume-edge/brume/host/internal/base/disk"
)

const (
	// A data block ends once its content has blockSize bytes, and a section once it has sectionBlocks of them.
	blockSize, sectionBlocks = 4 << 10, 64
	// writeSize is how much of a file is written at a time.
	writeSize = 256 << 10
)

// A tableWriter makes a table of changes that come in order. It has no file before it has something to write.
type tableWriter struct {
	tableInfo
	folder *folder
	file   disk.File
	err    error

	data, index, top blockBuilder
	hashes           []uint64
	// unwritten is the end of the file.
	unwritten []byte
}

func (w *tableWriter) add(c Change) error {
	if w.changes++; w.first == nil {
		w.first = bytes.Clone(c.Key)
	}
	if c.Value == nil {
		w.removals++
	}
	w.last, w.hashes = c.Key, append(w.hashes, hashKey(c.Key))
	if w.data.add(c); len(w.data.content) >= blockSize {
		if w.endData(); w.index.count == sectionBlocks {
			w.endSection()
		}
	}
	return w.err
}

func (w *tableWriter) endData() {
	w.index.add(Change{w.last, w.end(&w.data, dataBlock).append(nil)})
}

func (w *tableWriter) endSection() {
	places := w.end(&blockBuilder{content: newFilter(w.hashes)}, filterBlock).append(nil)
	w.top.add(Change{w.last, w.end(&w.index, indexBlock).append(places)})
	w.hashes = w.hashes[:0]
}

// end adds a block to the file.
func (w *tableWriter) end(b *blockBuilder, kind byte) extent {
	before := len(w.unwritten)
	w.unwritten = b.finish(w.unwritten, kind)
	at := extent{w.size, int64(len(w.unwritten) - before)}
	if w.size += at.length; len(w.unwritten) >= writeSize {
		w.write(len(w.unwritten) / pageSize * pageSize)
	}
	return at
}

func (w *tableWriter) write(n int) {
	if w.file == nil && w.err == nil {
		w.file, w.err = w.folder.create(w.name)
	}
	if w.err == nil {
		_, w.err = w.file.Write(w.unwritten[:n])
	}
	w.unwritten = append(w.unwritten[:0], w.unwritten[n:]...)
}

// finish makes the file durable and returns its table, or nil if nothing was added.
// failure is an error that the caller has met. After any, the file is left for removeUnused.
func (w *tableWriter) finish(failure error) (*table, error) {
	if w.err = cmp.Or(w.err, failure); w.changes == 0 {
		return nil, w.err
	}
	if w.data.count > 0 {
		w.endData()
	}
	if w.index.count > 0 {
		w.endSection()
	}
	w.tableInfo.top, w.last = w.end(&w.top, indexBlock).offset, bytes.Clone(w.last)
	if w.write(len(w.unwritten)); w.err == nil {
		w.err = w.file.Sync()
	}
	if w.err == nil {
		return w.folder.tableIn(w.file, w.tableInfo)
	}
	if w.file != nil {
		w.file.Close()
	}
	return nil, w.err
}
