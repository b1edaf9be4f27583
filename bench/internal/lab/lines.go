package lab

import (
	"bytes"
	"io"
	"os"
	"sync"
	"time"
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

// Lines takes a process's output, and notes when each line came. It is safe for concurrent use.
type Lines struct {
	mu       sync.Mutex
	text     []byte
	arrivals []time.Time
}

func (l *Lines) Write(p []byte) (int, error) {
	now := time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = append(l.text, p...)
	for range bytes.Count(p, []byte("\n")) {
		l.arrivals = append(l.arrivals, now)
	}
	return len(p), nil
}

func (l *Lines) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return string(l.text)
}

// Arrivals returns the time of each whole line so far.
func (l *Lines) Arrivals() []time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.arrivals
}

func (l *Lines) Count() int { return len(l.Arrivals()) }
