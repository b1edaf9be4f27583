package lab

import (
	"bytes"
	"io"
	"os"
	"sync"
)

// A LineCounter follows a file that grows. It is safe for concurrent use.
type LineCounter struct {
	Path string

	mu    sync.Mutex
	read  int64
	lines int
}

func (c *LineCounter) Count() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if file, err := os.Open(c.Path); err == nil {
		defer file.Close()
		more, _ := io.ReadAll(io.NewSectionReader(file, c.read, 1<<40)) // The next call reads what this one missed.
		c.read += int64(bytes.LastIndexByte(more, '\n') + 1)
		c.lines += bytes.Count(more, []byte("\n"))
	}
	return c.lines
}
