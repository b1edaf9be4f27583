package file

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/framing"
	"github.com/brume-edge/brume/host/internal/format/json"
)

// cutLineWait is how long a file whose last line looks cut short must rest, before it counts as finished.
const cutLineWait = 10 * time.Minute

// lastLines returns what follows the last line break in the first size bytes, and the line above that.
// It drops NULs, which is enough to see the shape of UTF-16.
func lastLines(r io.ReaderAt, size int64) (above, last []byte) {
	buf := make([]byte, min(size, 16<<10))
	n, _ := r.ReadAt(buf, size-int64(len(buf))) // An error comes again when the file is read.
	buf = bytes.ReplaceAll(buf[:n], []byte{0}, nil)
	start := bytes.LastIndexAny(buf, "\r\n") + 1
	above = bytes.TrimRight(buf[:start], "\r\n")
	return above[bytes.LastIndexAny(above, "\r\n")+1:], buf[start:]
}

// looksCut reports whether a line ends at a separator, or lacks some that the line above has.
func looksCut(above, last []byte) bool {
	if len(last) == 0 {
		return false
	}
	if last[0] == '{' {
		return !json.Valid(last)
	}
	for _, separator := range []byte(",;\t|") {
		if n := bytes.Count(above, []byte{separator}); n > 0 &&
			(bytes.Count(last, []byte{separator}) < n ||
				last[len(last)-1] == separator && above[len(above)-1] != separator) {
			return true
		}
	}
	return false
}

// beingWritten reports whether a file that had that size, and no line break at its end, is likely to go on.
func beingWritten(f *os.File, size int64, w *writers) bool {
	info, err := f.Stat()
	return err != nil || info.Size() != size || w.has(f) ||
		time.Since(info.ModTime()) < cutLineWait && looksCut(lastLines(f, size))
}

// refuseRepeat turns the first message after from into an error, if its start has already counted as a record.
func refuseRepeat(m *record.Message, from framing.Mark) {
	taken := int(from.Taken - 1)
	if taken <= 0 || m.Err != nil || m.Origin.At != from.Line+1 || taken >= len(m.Payload) {
		return
	}
	if start := m.Payload[:taken]; m.Layout == nil && (start[0] == '{' || start[0] == '[') && !json.Valid(start) {
		return // That start was refused.
	}
	m.Err = fmt.Errorf("this line was read before it was finished, when it had %d bytes, and does not count again; "+
		"set follow = true to read files that are being written", taken)
}

// writers knows which files are open for writing, as far as /proc shows: a user other than root sees only their own
// programs, and a system other than Linux none.
type writers struct {
	targets map[string]bool
	at      time.Time
}

func (w *writers) has(f *os.File) bool {
	if time.Since(w.at) > time.Second {
		w.targets = map[string]bool{}
		links, _ := filepath.Glob("/proc/[0-9]*/fd/*") // The pattern is well formed.
		for _, link := range links {
			if info, err := os.Lstat(link); err == nil && info.Mode()&0o200 != 0 {
				target, _ := os.Readlink(link) // It may have been closed.
				w.targets[target] = true
			}
		}
		w.at = time.Now()
	}
	target, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(f.Fd())))
	return err == nil && w.targets[target]
}
