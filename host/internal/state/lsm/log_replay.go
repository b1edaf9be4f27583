package lsm

import (
	"errors"
	"fmt"
)

// An inventory is the parts that the log holds from some commit on.
type inventory struct {
	at [2]map[int64]part
	// newest is one of the highest commit.
	newest part
	// cut is the error for a file that is shorter than it was.
	cut error
}

func (l *log) inventory(from uint64) (inv inventory) {
	for file, size := range l.sizes {
		inv.at[file] = map[int64]part{}
		least := int64(minLogSize)
		for p := range l.parts(file, from) {
			if inv.at[file][p.offset], least = p, max(least, p.fileSize); p.seq > inv.newest.seq {
				inv.newest = p
			}
		}
		if size < least {
			inv.cut = l.damage(logNames[file], errCutShort)
		}
	}
	return inv
}

// replay visits the commits from a position on, and leaves next after the last. Only the last may be
// unfinished, since no commit is begun before the one before it is durable. It reports whether that one was.
func (l *log) replay(from position, visit func(run)) (unfinished bool, err error) {
	inv := l.inventory(from.seq)
	if inv.cut != nil {
		return false, inv.cut
	}
	if from.offset+pageSize > l.sizes[from.file] {
		return false, l.damage(logNames[from.file], errCutShort)
	}
	for l.next = from; ; {
		changes, after, ok := l.commitAt(&inv, l.next)
		if !ok {
			changes, after, ok = l.commitAt(&inv, position{seq: l.next.seq, file: 1 - l.next.file})
		}
		if !ok {
			break
		}
		visit(changes)
		l.next = after
	}
	if inv.newest.seq > l.next.seq {
		return false, l.damage(logNames[l.next.file],
			fmt.Errorf("commit %d cannot be read, though later ones can", l.next.seq))
	}
	return inv.newest.seq == l.next.seq, nil
}

// commitAt reads the commit at a position if it is there and whole, and returns the position of the next.
func (l *log) commitAt(inv *inventory, at position) (all run, next position, ok bool) {
	first := inv.at[at.file][at.offset]
	for index := uint32(0); ; index++ {
		p, found := inv.at[at.file][at.offset]
		if !found || p.seq != at.seq || p.attempt != first.attempt || p.index != index {
			return nil, at, false
		}
		changes, err := l.changes(p)
		if err != nil {
			return nil, at, false
		}
		if all, at.offset = append(all, changes...), p.end(); p.last {
			at.seq++
			return all, at, true
		}
	}
}

// verify reads the commits from a position to next again.
func (l *log) verify(from position) error {
	again := log{folder: l.folder, id: l.id, files: l.files, sizes: l.sizes}
	if _, err := again.replay(from, func(run) {}); err != nil || again.next.seq >= l.next.seq {
		return err
	}
	return l.damage(logNames[again.next.file], errors.New("its last commit cannot be read"))
}
