package file

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
)

// searchBlock is how much of the tail is read at a time.
const searchBlock = 64 << 10

// skipPresent returns how many bytes of data the tail already holds, and whether
// they end in a torn record. Other programs' lines may lie between the records.
func (a *appender) skipPresent(data []byte, ends []int) (present int, torn bool, err error) {
	for _, end := range ends {
		if a.at >= a.tailEnd {
			break
		}
		record := data[present:end]
		found, err := a.find(record)
		if err != nil {
			return 0, false, err
		}
		if !found {
			n, err := a.tornStart(record)
			return present + n, n > 0, err
		}
		present = end
	}
	return present, false, nil
}

// fits reports whether found is the start of a record, but for zeros. A power cut leaves those in place of any
// sectors of the last write, and later sectors may be there though earlier ones are not.
func fits(found, record []byte) bool {
	for i, b := range found {
		if b != record[i] && b != 0 {
			return false
		}
	}
	return true
}

// fill writes a record over the zeros in what fits it.
func (a *appender) fill(offset int64, found, record []byte) error {
	if bytes.HasPrefix(record, found) {
		return nil
	}
	// The open file can only be appended to. Its next sync covers this write too.
	f, err := a.fs.OpenFile(a.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if a.moved() {
		err = fmt.Errorf("%s was rotated while a torn record was being completed", a.path)
	} else {
		_, err = f.WriteAt(record[:len(found)], offset)
	}
	return errors.Join(err, f.Close())
}

// find moves past the first place where the tail holds the record, if there is one.
func (a *appender) find(record []byte) (bool, error) {
	size := int64(len(record))
	// Most often it comes next.
	for from, step := a.at, int64(1); from+size <= a.tailEnd; from, step = from+step, max(size, searchBlock) {
		// The block starts a byte early, to show whether a line starts at from.
		start := max(from-1, 0)
		block, err := a.read(start, min(from+step+size-1, a.tailEnd))
		if err != nil {
			return false, err
		}
		for i := from - start; i+size <= int64(len(block)); i++ {
			found := block[i : i+size]
			startsRecord := a.lines && (i == 0 || block[i-1] == '\n') || !a.lines && start+i == a.at
			if startsRecord && fits(found, record) || (!a.lines || start+i == a.at) && bytes.Equal(found, record) {
				if err = a.fill(start+i, found, record); err == nil {
					a.at = start + i + size
				}
				return err == nil, err
			}
		}
	}
	return false, nil
}

// tornStart returns how much of the record the file ends with. A power cut can leave
// zeros in place of the rest. They are removed, and are the only bytes that ever are.
func (a *appender) tornStart(record []byte) (int, error) {
	if size, err := a.file.Seek(0, io.SeekEnd); err != nil || size != a.tailEnd {
		return 0, err
	}
	end, err := a.beforeZeros()
	if err != nil {
		return 0, err
	}
	from := max(a.at, end-int64(len(record)))
	last, err := a.read(from, end)
	if err != nil {
		return 0, err
	}
	for i := 0; i <= len(last); i++ {
		startsRecord := from+int64(i) == a.at || a.lines && i > 0 && last[i-1] == '\n'
		if startsRecord && fits(last[i:], record) {
			if err = a.fill(from+int64(i), last[i:], record); err == nil && end < a.tailEnd {
				err = a.file.Truncate(end)
			}
			a.tailEnd = end
			return len(last) - i, err
		}
	}
	return 0, nil
}

// beforeZeros returns where the zeros at the end of the tail begin.
func (a *appender) beforeZeros() (int64, error) {
	for end := a.tailEnd; end > a.at; end -= searchBlock {
		from := max(a.at, end-searchBlock)
		block, err := a.read(from, end)
		if n := len(bytes.TrimRight(block, "\x00")); n > 0 || err != nil {
			return from + int64(n), err
		}
	}
	return a.at, nil
}
