package e2e

import (
	"io"
	"regexp"
	"testing"

	"github.com/brume-edge/brume/internal/rig"
)

func TestSimulateShowsProgressOnATerminal(t *testing.T) {
	s := newSite(t)
	s.setenv("TERM", "xterm")
	s.write("four.jsonl", "{\"t\":0}\n{\"t\":0}\n{\"t\":0}\n{\"t\":3600}\n")
	screen, tty := s.pseudoTerminal()
	defer tty.Close()
	cmd := s.command(brume, "simulate", "four.jsonl", "--time", "t")
	cmd.Stderr = tty
	p := s.launch(cmd)
	var shown rig.Capture
	go func() { _, _ = io.Copy(&shown, screen) }() // It ends when the screen is closed.
	p.until("three quarters", func() bool {
		return regexp.MustCompile(`\[#{15}-{5}\] 75%  3 sent`).MatchString(shown.String())
	})
	p.stop()
}
