package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

// A rotatingLog is a logger and its logrotate. It writes each line in two parts.
type rotatingLog struct {
	*site
	file             *os.File
	lines, rotations int
}

func (l *rotatingLog) reopen() {
	if l.file != nil {
		l.must(l.file.Close())
	}
	var err error
	l.file, err = os.OpenFile(l.path("in.jsonl"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	l.must(err)
}

func (l *rotatingLog) log(lines int) {
	for range lines {
		line := fmt.Sprintf("{\"n\":%d}\n", l.lines)
		cut := l.lines % len(line)
		for _, part := range []string{line[:cut], line[cut:]} {
			_, err := l.file.WriteString(part)
			l.must(err)
			time.Sleep(time.Millisecond)
		}
		l.lines++
	}
}

// rotate moves the generations up, compresses the second, and then renames or copies the writer's file.
func (l *rotatingLog) rotate() {
	name := func(n int) string { return l.path(fmt.Sprintf("in.jsonl.%d.gz", n)) }
	for n := l.rotations; n >= 2; n-- {
		l.must(os.Rename(name(n), name(n+1)))
	}
	if l.rotations > 0 {
		l.must(os.Rename(l.path("in.jsonl.1"), l.path("in.jsonl.2")))
		var zipped bytes.Buffer
		w := gzip.NewWriter(&zipped)
		_, err := w.Write([]byte(l.read("in.jsonl.2")))
		l.must(err)
		l.must(w.Close())
		l.write("in.jsonl.2.gz", zipped.String()[:zipped.Len()/2])
		l.log(30)
		l.write("in.jsonl.2.gz", zipped.String())
		l.log(30)
		l.must(os.Remove(l.path("in.jsonl.2")))
	}
	if l.rotations++; l.rotations%2 == 0 {
		l.write("in.jsonl.1", l.read("in.jsonl"))
		time.Sleep(100 * time.Millisecond)
		l.must(l.file.Truncate(0))
		return
	}
	l.must(os.Rename(l.path("in.jsonl"), l.path("in.jsonl.1")))
	l.write("in.jsonl", "")
	l.log(60)
	l.reopen()
}

func TestFollowedFilesCountOnceThroughRotationsAndKills(t *testing.T) {
	for _, paths := range []string{"in.jsonl", "in.jsonl*"} {
		t.Run(paths, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.write("p.toml", fmt.Sprintf(`
[input.log]
file = { paths = [%q], follow = true }

[output.all]
from = ["log"]
file = { path = "out.jsonl" }
`, paths))
			s.write("out.jsonl", "")
			l := &rotatingLog{site: s}
			l.reopen()
			defer func() { l.file.Close() }()
			p := s.start("run", "p.toml")
			caughtUp := func() {
				p.until("every line", func() bool { return strings.Count(s.read("out.jsonl"), "\n") >= l.lines })
			}
			l.log(10)
			caughtUp()
			for round := range 15 {
				l.log(50 + 7*round)
				l.rotate()
				if round%3 == 0 {
					continue
				}
				if p.Kill(); round%3 == 1 {
					l.log(20)
					l.rotate()
				}
				p = s.start("run", "p.toml")
			}
			caughtUp()
			s.killWhenIdle(p)
			p = s.start("run", "p.toml")
			l.log(1)
			caughtUp()
			p.stop().neverSaid("WARN")

			seen := map[string]int{}
			for _, line := range lines(s.read("out.jsonl")) {
				seen[line]++
			}
			for n := range l.lines {
				if times := seen[fmt.Sprintf(`{"n":%d}`, n)]; times != 1 {
					t.Fatalf("line %d of %d came %d times", n, l.lines, times)
				}
			}
			if len(seen) != l.lines {
				t.Fatalf("%d lines came, and %d were written", len(seen), l.lines)
			}
		})
	}
}

func TestAFollowedFileClosesItsLastWindowWhenItGoesQuiet(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("in.csv", "ts,temp\n1714550400,21\n")
	s.write("p.toml", `
[input.log]
file = { paths = ["in.csv"], follow = true }
time = "ts"

[actor.count]
from = ["log"]
use = "window"
params = { size = "1s", aggregates = { n = "count()" } }

[output.print]
from = ["count"]
stdout = {}
fields = ["n"]
`)
	s.start("run", "p.toml").streams(`{"n":1}`).stop()
}
