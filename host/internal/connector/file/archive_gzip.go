package file

import (
	"bytes"
	"io"
	"os"

	"github.com/brume-edge/brume/host/internal/base/disk"
	"github.com/brume-edge/brume/host/internal/connector/file/gziplog"
)

// gzipContent is that of a compressed file. Its offsets count unpacked bytes.
type gzipContent struct {
	lines bool
	log   gziplog.Log
	// at is the end of the last record delivered.
	at int64
}

func (c *gzipContent) load(f disk.File, delivered *fingerprint) (err error) {
	if c.log = (gziplog.Log{}); f != nil {
		c.log, err = gziplog.Load(f)
	}
	if c.at = c.log.Size(); delivered != nil {
		c.at = min(c.at, delivered.size)
	}
	return err
}

func (c *gzipContent) read(f disk.File, from, n int64) ([]byte, error) {
	r, err := c.log.Reader(f, from)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(r, n))
}

func (c *gzipContent) head(f disk.File, n int64) ([]byte, error) { return c.read(f, 0, n) }

func (c *gzipContent) append(_ disk.FS, _ string, f disk.File, data []byte, ends []int) error {
	present, err := c.skipPresent(f, data, ends)
	if err != nil || present == len(data) {
		return err
	}
	if err = c.log.Append(f, data[present:]); err == nil {
		c.at = c.log.Size()
	}
	return err
}

// skipPresent moves past the records that come next in the file, and returns their length. None is there in part.
func (c *gzipContent) skipPresent(f disk.File, data []byte, ends []int) (present int, _ error) {
	if c.settled() {
		return 0, nil
	}
	if c.at == 0 { // A header may come first.
		head, err := c.head(f, textHead+int64(ends[0]))
		if err != nil {
			return 0, err
		}
		first := data[:ends[0]]
		if c.lines {
			head, first = append([]byte("\n"), head...), append([]byte("\n"), first...)
		}
		c.at = int64(max(bytes.Index(head, first), 0))
	}
	tail, err := c.read(f, c.at, int64(len(data)))
	for _, end := range ends {
		if end > len(tail) || !bytes.Equal(tail[present:end], data[present:end]) {
			break
		}
		present = end
	}
	c.at += int64(present)
	return present, err
}

func (c *gzipContent) delivered(disk.File) (fingerprint, error) { return fingerprint{size: c.at}, nil }
func (c *gzipContent) settled() bool                            { return c.at >= c.log.Size() }
func (*gzipContent) flag() int                                  { return os.O_RDWR }
