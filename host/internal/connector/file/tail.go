package file

import (
	"bytes"
	"io"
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

// find moves past the first place where the tail holds the record, if there is one.
func (a *appender) find(record []byte) (bool, error) {
	size := int64(len(record))
	next, err := a.read(a.at, min(a.at+size, a.tailEnd))
	if err != nil {
		return false, err
	}
	if bytes.Equal(next, record) {
		a.at += size
		return true, nil
	}
	if a.lines {
		record = append([]byte{'\n'}, record...)
	}
	step := max(size, searchBlock)
	for from := a.at; from < a.tailEnd; from += step {
		block, err := a.read(from, min(from+step+size, a.tailEnd))
		if err != nil {
			return false, err
		}
		if i := bytes.Index(block, record); i >= 0 {
			a.at = from + int64(i+len(record))
			return true, nil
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
		if startsRecord && bytes.HasPrefix(record, last[i:]) {
			if end < a.tailEnd {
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
