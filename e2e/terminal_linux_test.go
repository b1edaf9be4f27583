package e2e

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"github.com/brume-edge/brume/internal/rig"
)

// pseudoTerminal returns the end that shows what is written to the other.
func (s *site) pseudoTerminal() (screen, tty *os.File) {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		rig.Missing(s.t, err.Error())
	}
	s.t.Cleanup(func() { screen.Close() })
	var locked, number uint32
	for request, arg := range map[uintptr]*uint32{syscall.TIOCSPTLCK: &locked, syscall.TIOCGPTN: &number} {
		if _, _, errno := syscall.Syscall(syscall.SYS_IOCTL, screen.Fd(), request,
			uintptr(unsafe.Pointer(arg))); errno != 0 {
			s.t.Fatal(errno)
		}
	}
	tty, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	s.must(err)
	return screen, tty
}

func TestProgressShowsOnlyOnATerminal(t *testing.T) {
	s := newSite(t)
	s.setenv("TERM", "xterm")
	s.write("p.toml", strings.Replace(endlessPlant, "speed = 100", "speed = 1, count = 20000", 1))
	screen, tty := s.pseudoTerminal()
	cmd := s.command(brume, "run", "p.toml")
	cmd.Stdout, cmd.Stderr = tty, tty
	p := s.launch(cmd)
	s.must(tty.Close())
	var shown rig.Capture
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		_, _ = io.Copy(&shown, screen) // It ends with EIO when the process does.
	}()
	piped := s.start("run", "p.toml")
	progress := regexp.MustCompile(`p \[[#-]{20}\] \d+%  [\d,]+ in, [\d,]+ out, [\d,]+/s`)
	p.until("the progress line twice", func() bool { return len(progress.FindAllString(shown.String(), 2)) == 2 })
	p.stop()
	<-closed

	// What stays on the screen is records and log lines, each whole, and no progress.
	whole := regexp.MustCompile(`^(\{"index":\d+\}|[\d:]+ INFO .*|)$`)
	for line := range strings.SplitSeq(shown.String(), "\r\n") {
		parts := strings.Split(line, "\r\x1b[K")
		if left := parts[len(parts)-1]; !whole.MatchString(left) {
			t.Errorf("the screen keeps %q", left)
		}
	}
	piped.printed(50)
	piped.stop().neverSaid("\x1b", "\r")
}
