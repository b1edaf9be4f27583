package lsm

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/base/chans"
	"github.com/brume-edge/brume/host/internal/base/disk"
)

const tableSuffix = ".table"

var errClosing = errors.New("the store is being closed")

// A flush writes the runs that are in memory as tables, while commits go on.
type flush struct {
	db *DB
	// view has the runs to write. next is the first commit that they lack, and stored the first that they have.
	view
	next, stored position

	done chan struct{}
	err  error
}

func (f *flush) ended() bool { return chans.Closed(f.done) }

// startFlush takes all runs for a flush. None may be going on.
func (db *DB) startFlush() {
	if db.stored.file == db.log.next.file && !db.unlogged {
		db.log.turn()
	}
	v, _ := db.view() // It is open, as Close has not taken the lock.
	f := &flush{db: db, view: v, next: db.log.next, stored: db.stored, done: make(chan struct{})}
	db.flush, db.fresh, db.buffered = f, 0, 0
	work := func() {
		defer close(f.done)
		f.err = f.run()
	}
	if db.Inline {
		work()
	} else {
		go work()
	}
}

// await waits for the flush, if there is one, and notes how it ended.
func (db *DB) await() {
	f := db.flush
	if f == nil {
		return
	}
	<-f.done
	if db.flush, db.stalled = nil, nil; f.err == nil {
		db.stored = f.next
		db.log.shorten(db.Buffer)
	} else if db.temporary && !errors.As(f.err, new(*DamageError)) {
		db.Buffer *= 2
	} else if disk.IsFull(f.err) {
		db.stalled = f.err
	} else {
		db.failure = cmp.Or(db.failure, f.err)
	}
}

func (db *DB) flushNow() error {
	if db.failure == nil {
		db.startFlush()
		db.await()
	}
	return cmp.Or(db.failure, db.stalled)
}

func (f *flush) run() error {
	defer f.release()
	families, err := f.families()
	if err != nil {
		return err
	}
	err = f.write(families)
	if disk.IsFull(err) && !f.db.temporary {
		// The tables of a queue that has been emptied can go all the same, which may be what makes room.
		drained := slices.DeleteFunc(slices.Clone(f.tables), func(t *table) bool {
			return slices.ContainsFunc(families, func(fam *family) bool { return slices.Contains(fam.drained, t) })
		})
		if len(drained) < len(f.tables) {
			if failure := cmp.Or(f.db.dropReserve(), f.install(drained, f.stored, 0)); !disk.IsFull(failure) {
				return cmp.Or(failure, err)
			}
		}
	}
	return err
}

func (f *flush) write(families []*family) error {
	tables := slices.Clone(f.tables)
	for i, fam := range families {
		t, err := f.writeFamily(fam, fmt.Sprintf("%d-%d%s", f.next.seq, i, tableSuffix))
		if err != nil {
			return cmp.Or(f.db.removeUnused(f.tables), err)
		}
		tables = slices.DeleteFunc(tables, func(t *table) bool {
			return slices.Contains(fam.merged, t) || slices.Contains(fam.drained, t)
		})
		if t != nil {
			defer newTableSet([]*table{t}).release() // This closes it unless it is installed.
			tables = append(tables, t)
		}
	}
	if err := f.install(tables, f.next, len(f.runs)); err != nil {
		return err
	}
	f.db.keepReserve(tables)
	return nil
}

func (f *flush) writeFamily(fam *family, name string) (*table, error) {
	w := tableWriter{folder: f.db.folder, tableInfo: tableInfo{name: name, family: fam.name}}
	var failure error
	err := merge(f.runs, fam.merged, fam.keys, func(c Change) bool {
		if f.db.closing.Load() {
			failure = errClosing
		} else if c.Value != nil || slices.ContainsFunc(fam.kept, func(t *table) bool { return t.spans(c.Key) }) {
			failure = w.add(c)
		}
		return failure == nil
	})
	return w.finish(cmp.Or(err, failure))
}

// install makes tables the DB's, in the place of those that it has and of its oldest runs.
func (f *flush) install(tables []*table, next position, runs int) error {
	db := f.db
	m := &manifest{id: db.log.id, next: next}
	for _, t := range tables {
		m.tables = append(m.tables, t.tableInfo)
	}
	if err := db.writeManifest(m); disk.IsFull(err) {
		return cmp.Or(db.removeUnused(f.tables), err)
	} else if err != nil {
		return err
	}
	db.mu.Lock()
	old := db.current
	db.current = view{slices.Clone(old.runs[runs:]), newTableSet(tables)}
	db.mu.Unlock()
	old.release()
	// The flush has succeeded, and must not pass for one that found the disk full. The next removes what is left.
	if err := db.removeUnused(tables); !disk.IsFull(err) {
		return err
	}
	return nil
}

// removeUnused removes the files of all tables but these, among them any that a crash has left.
func (f *folder) removeUnused(tables []*table) error {
	if f.temporary {
		return nil
	}
	entries, err := os.ReadDir(f.dir)
	if err != nil {
		return err
	}
	used := map[string]bool{}
	for _, t := range tables {
		used[t.name] = true
	}
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, tableSuffix) && !used[name] {
			err = cmp.Or(err, f.FS.RemoveAll(f.path(name)))
		}
	}
	return err
}

// frees reports whether a commit empties a queue's table that is worth a flush for its space alone. It is not if
// the flush would write as much again, for then a busy queue would have one after another.
func (db *DB) frees(changes run) bool {
	if !slices.ContainsFunc(changes, func(c Change) bool { return c.Value == nil }) {
		return false
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	return slices.ContainsFunc(db.current.tables, func(t *table) bool {
		if _, queue := db.Family(t.last); !queue || t.size < max(db.Buffer/32, db.buffered/2) {
			return false
		}
		i, _ := changes.search(t.last)
		return i < len(changes) && changes[i].Value == nil && bytes.Equal(changes[i].Key, t.last)
	})
}
