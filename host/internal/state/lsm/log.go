package lsm

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"os"

	"github.com/brume-edge/brume/host/internal/base/disk"
)

// The log is two files that take turns. Each is written over from its start, so that a sync has no
// allocation to record, and the disk is written one page for a small commit.
var logNames = [2]string{"0.log", "1.log"}

const (
	// partSize is about the most content in one part of a commit, and so what one damaged page costs.
	partSize = 64 << 10
	// growth is the step by which a log file is made longer.
	growth = 256 << 10
)

// A position is a commit's number, and where in the log it starts.
type position struct {
	seq    uint64
	file   int
	offset int64
}

// A log appends commits.
type log struct {
	*folder
	id    uint64
	files [2]disk.File
	sizes [2]int64
	// next is that of the next commit.
	next position

	block blockBuilder
	pages []byte
}

func (f *folder) openLog(id uint64, flag int) (l *log, err error) {
	l = &log{folder: f, id: id}
	for i, name := range logNames {
		var failure error
		l.files[i], l.sizes[i], failure = f.open(name, flag)
		err = cmp.Or(err, failure)
	}
	return l, err
}

// createLog makes the files, with no commits.
func (f *folder) createLog() error {
	for _, name := range logNames {
		file, err := f.FS.OpenFile(f.path(name), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Truncate(minLogSize), file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// minLogSize is the length of an empty log file. A shorter one has been cut.
const minLogSize = 2 * pageSize

func (l *log) close() (err error) {
	for _, file := range l.files {
		if file != nil {
			err = cmp.Or(err, file.Close())
		}
	}
	return err
}

// append makes a commit durable. After an error the commit may be there or not, and the next takes its place.
func (l *log) append(changes run) error {
	head := partHead{id: l.id, seq: l.next.seq, attempt: rand.Uint32()}
	offset := l.next.offset
	for l.pages = l.pages[:0]; !head.last; head.index++ {
		for ; len(changes) > 0 && len(l.block.content) < partSize; changes = changes[1:] {
			l.block.add(changes[0])
		}
		start := len(l.pages)
		l.pages = l.block.finish(append(l.pages, make([]byte, partHeadSize)...), dataBlock)
		head.last, head.length = len(changes) == 0, int64(len(l.pages)-start-partHeadSize)
		l.pages = padded(l.pages)
		if err := l.reach(offset + int64(len(l.pages))); err != nil {
			return err
		}
		head.fileSize = l.sizes[l.next.file]
		head.put(l.pages[start:])
		if head.last || len(l.pages) >= writeSize {
			if _, err := l.files[l.next.file].WriteAt(l.pages, offset); err != nil {
				return err
			}
			offset, l.pages = offset+int64(len(l.pages)), l.pages[:0]
		}
	}
	if cap(l.pages) > 4*writeSize {
		l.pages, l.block = nil, blockBuilder{}
	}
	if err := l.files[l.next.file].Sync(); err != nil {
		return err
	}
	l.next.seq, l.next.offset = l.next.seq+1, offset
	return nil
}

// reach makes the file durably longer than end. Each part records that length, so a cut that takes
// a commit away leaves a part that shows the cut.
func (l *log) reach(end int64) error {
	file, size := l.files[l.next.file], &l.sizes[l.next.file]
	if *size > end {
		return nil
	}
	longer := wholePages(end + max(end/4, growth))
	if err := file.Truncate(longer); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	*size = longer
	return nil
}

// turn goes on in the other file, whose commits the tables have.
func (l *log) turn() { l.next.file, l.next.offset = 1-l.next.file, 0 }

// shorten gives back the space of the file that is not in use, if a large commit has made it long.
func (l *log) shorten(most int64) {
	idle := 1 - l.next.file
	if l.sizes[idle] > most {
		// If this fails or does not last, the file is only longer than it need be.
		l.sizes[idle], _ = minLogSize, l.files[idle].Truncate(minLogSize)
	}
}
