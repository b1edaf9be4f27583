// Package console writes for a person at a terminal, or reading a journal.
package console

import (
	"io"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/term"
)

// A Console is standard error, with a status line at the bottom if that is a terminal.
type Console struct {
	mu     sync.Mutex
	out    io.Writer
	status string
}

// New returns a Console that writes to out.
func New(out io.Writer) *Console { return &Console{out: out} }

// Width returns the width of the terminal that w is, or 0 if it is none.
func Width(w io.Writer) int {
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return 0
	}
	if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
		return width
	}
	return 80
}

// IsTerminal reports whether a status line would be shown.
func (c *Console) IsTerminal() bool { return Width(c.out) > 0 }

const clearLine = "\r\x1b[K"

// SetStatus replaces the status line. An empty one removes it.
func (c *Console) SetStatus(line string) {
	width := Width(c.out)
	c.mu.Lock()
	defer c.mu.Unlock()
	if runes := []rune(line); len(runes) >= width {
		line = string(runes[:max(width-1, 0)])
	}
	if line != c.status {
		c.status = line
		_, _ = io.WriteString(c.out, clearLine+line) // A terminal that is gone needs no status.
	}
}

// Write writes above the status line.
func (c *Console) Write(p []byte) (int, error) { return c.Above(c.out).Write(p) }

// Above returns a writer to w that keeps clear of the status line, for when w is the same terminal.
func (c *Console) Above(w io.Writer) io.Writer { return above{c, w} }

type above struct {
	console *Console
	out     io.Writer
}

func (a above) Write(p []byte) (int, error) {
	c := a.console
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.status != "" {
		c.status = ""
		_, _ = io.WriteString(c.out, clearLine)
	}
	return a.out.Write(p)
}

// Count writes a number with a comma between thousands.
func Count(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Bar draws a progress bar for a part from 0 to 1.
func Bar(part float64) string {
	const cells = 20
	done := min(max(int(part*cells), 0), cells)
	return "[" + strings.Repeat("#", done) + strings.Repeat("-", cells-done) + "] " + strconv.Itoa(int(part*100)) + "%"
}

// Plain makes text safe to show: it may come from a record, and must not steer the terminal.
func Plain(text string) string {
	var b strings.Builder
	for _, r := range text {
		if strconv.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			quoted := strconv.QuoteRuneToASCII(r)
			b.WriteString(quoted[1 : len(quoted)-1])
		}
	}
	return b.String()
}
