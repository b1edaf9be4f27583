package lsm

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
)

// A Loss is a stretch of a file that cannot be read.
type Loss struct {
	Path string
	// Keys holds every key that it can have changed.
	Keys Range
	// Dropped are the keys that it is likely to have changed, and whose earlier values have therefore been left out.
	Dropped [][]byte
	// InLog says that it is a part of a commit. Keys that this changed keep their earlier values, since nothing tells
	// which they are.
	InLog bool

	// seq is that commit's number, or 0. changedBy has that of the last readable commit to change each key.
	seq       uint64
	changedBy map[string]uint64
}

// Touches reports whether the loss can have changed a key in a range.
func (l Loss) Touches(r Range) bool {
	return (l.Keys.To == nil || bytes.Compare(r.From, l.Keys.To) < 0) &&
		(r.To == nil || bytes.Compare(l.Keys.From, r.To) < 0)
}

// Superseded reports whether the log has a change to a key that is no older than the loss, which so has not cost it.
func (l Loss) Superseded(key []byte) bool { return l.changedBy[string(key)] > l.seq }

// Salvage commits to another DB all that can be read in a damaged folder, which it leaves as it is.
func Salvage(dir string, o Options, to *DB) ([]Loss, error) {
	s := salvage{folder: &folder{Options: o, dir: dir}, to: to, changedBy: map[string]uint64{}}
	m, err := s.readManifest()
	if errors.As(err, new(*DamageError)) {
		s.losses = append(s.losses, Loss{Path: s.path(manifestName), Keys: Range{To: []byte{}}})
		m, err = s.guessManifest()
	}
	if err != nil {
		return nil, err
	}
	for _, info := range m.tables {
		if err := s.table(info); err != nil {
			return nil, err
		}
	}
	err = s.log(m)
	return slices.DeleteFunc(s.losses, func(l Loss) bool {
		return bytes.Equal(l.Keys.To, after(l.Keys.From)) && l.Superseded(l.Keys.From)
	}), err
}

type salvage struct {
	*folder
	to     *DB
	losses []Loss
	// changedBy is filled as the log is read.
	changedBy map[string]uint64
}

// guessManifest lists the tables by their names, which start with the first commit that they lack.
func (s *salvage) guessManifest() (*manifest, error) {
	entries, err := os.ReadDir(s.dir)
	m, seqs := &manifest{}, map[string]uint64{}
	for _, entry := range entries {
		var seq, n uint64
		if _, err := fmt.Sscanf(entry.Name(), "%d-%d"+tableSuffix, &seq, &n); err == nil {
			seqs[entry.Name()], m.next.seq = seq, max(m.next.seq, seq)
			m.tables = append(m.tables, tableInfo{name: entry.Name(), changes: -1})
		}
	}
	slices.SortFunc(m.tables, func(a, b tableInfo) int { return cmp.Compare(seqs[a.name], seqs[b.name]) })
	return m, err
}

// after returns the first key that follows one.
func after(key []byte) []byte { return append(bytes.Clone(key), 0) }

func (s *salvage) table(info tableInfo) error {
	file, size, err := s.open(info.name, os.O_RDONLY)
	if err == nil {
		defer file.Close()
	} else if !errors.As(err, new(*DamageError)) {
		return err
	}
	var gaps []Range
	var found int64
	// gap starts after the last key that was read, and is open once something after that was not.
	gap, open := Range{From: info.first}, false
	for read := range s.walk(info.name, file, size) {
		if open = open || read.block == nil; read.block == nil || read.kind != dataBlock {
			continue
		}
		if gap.To = bytes.Clone(read.changes[0].Key); open {
			gaps = append(gaps, gap)
		}
		gap, open = Range{From: after(read.changes[len(read.changes)-1].Key)}, false
		found += int64(len(read.changes))
		if err := s.to.Commit(read.changes); err != nil {
			return err
		}
	}
	if info.last != nil {
		gap.To = after(info.last)
	} else if prefix, _ := s.Family(gap.From); found > 0 {
		gap.To = Prefix(prefix).To
	}
	if open || size < info.size {
		gaps = append(gaps, gap)
	}
	if found == info.changes { // Only filters or indexes are damaged.
		return nil
	}
	for _, gap := range gaps {
		if err := s.dropStale(info, gap); err != nil {
			return err
		}
	}
	return nil
}

// dropStale notes a gap in a table, and removes what older tables have for the keys that were in it.
func (s *salvage) dropStale(info tableInfo, gap Range) error {
	if gap.To != nil && bytes.Compare(gap.From, gap.To) >= 0 {
		return nil
	}
	loss := Loss{Path: s.path(info.name), Keys: gap, changedBy: s.changedBy}
	var removals []Change
	// A queue's entries are never replaced. With no manifest, a table that is all gone may have been of any family.
	if _, queue := s.Family(gap.From); gap.From != nil && !queue {
		mayHave, done := s.filterOf(info)
		defer done()
		err := s.to.Scan(gap, func(key, _ []byte) bool {
			if mayHave(key) {
				key = bytes.Clone(key)
				loss.Dropped, removals = append(loss.Dropped, key), append(removals, Change{Key: key})
			}
			return true
		})
		if err != nil {
			return err
		}
	}
	s.losses = append(s.losses, loss)
	return s.to.Commit(removals)
}

// filterOf returns what a table's filters say of a key, or true where they cannot be read.
func (s *salvage) filterOf(info tableInfo) (mayHave func(key []byte) bool, done func()) {
	t, err := s.openTable(info)
	if err != nil {
		return func([]byte) bool { return true }, func() {}
	}
	return func(key []byte) bool {
		i, _ := t.sections.search(key)
		b, err := t.load(indexCache, parseExtent(t.sections[i].Value), true)
		return err != nil || filter(b.content).mayHave(hashKey(key))
	}, t.close
}

func (s *salvage) log(m *manifest) error {
	l, missing := s.openLog(m.id, os.O_RDONLY)
	defer l.close()
	inv, cut := l.inventory(0), l.inventory(m.next.seq).cut
	commits := map[uint64][]part{}
	first := max(inv.newest.seq+1, m.next.seq)
	for _, parts := range inv.at {
		for _, p := range parts {
			commits[p.seq], first = append(commits[p.seq], p), min(first, p.seq)
		}
	}
	from := cmp.Or(m.next.seq, first)
	// The log often still has the last commits that the tables took. To repeat them does no harm, and restores what a
	// damaged table has lost of them, or what is missing from one whose flush was cut short.
	for ; from > first; from-- {
		if _, gaps := l.remains(commits[from-1]); gaps != nil {
			break
		}
	}
	for seq := from; seq <= inv.newest.seq; seq++ {
		changes, gaps := l.remains(commits[seq])
		if gaps != nil && seq == inv.newest.seq {
			break // It is unfinished, or the file has been cut within it.
		}
		for _, gap := range gaps {
			s.losses = append(s.losses, Loss{
				Path: s.path(logNames[inv.newest.file]), Keys: gap, InLog: true, seq: seq, changedBy: s.changedBy,
			})
		}
		for _, c := range changes {
			s.changedBy[string(c.Key)] = seq
		}
		if err := s.to.Commit(changes); err != nil {
			return err
		}
	}
	if damage, ok := errors.AsType[*DamageError](cmp.Or(missing, cut)); ok {
		s.losses, missing = append(s.losses, Loss{Path: damage.Path, InLog: true}), nil
	}
	return missing
}

// remains returns what can be read of a commit, and the keys between those where a part cannot.
func (l *log) remains(parts []part) (all run, gaps []Range) {
	// An attempt that failed was written over from its start, so the part that comes first is of the last attempt.
	slices.SortFunc(parts, func(a, b part) int { return cmp.Compare(a.offset, b.offset) })
	// But one that a power cut tore at the start of a file stays there, while the next goes in the other.
	for _, p := range parts {
		if p.index == 0 && p.attempt != parts[0].attempt {
			if all, gaps = l.attempt(parts, p.attempt); gaps == nil {
				return all, nil
			}
		}
	}
	if len(parts) == 0 {
		return nil, []Range{{}}
	}
	return l.attempt(parts, parts[0].attempt)
}

// attempt is remains for the parts of one attempt.
func (l *log) attempt(parts []part, attempt uint32) (all run, gaps []Range) {
	var gap Range
	var index uint32
	for _, p := range parts {
		changes, err := l.changes(p)
		if err != nil || p.attempt != attempt {
			continue
		}
		if len(changes) > 0 {
			if gap.To = changes[0].Key; p.index != index {
				gaps = append(gaps, gap)
			}
			gap = Range{From: after(changes[len(changes)-1].Key)}
		}
		if all, index = append(all, changes...), p.index+1; p.last {
			return all, gaps
		}
	}
	return all, append(gaps, gap)
}
