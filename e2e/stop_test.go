package e2e

import (
	"bufio"
	"os"
	"testing"
)

const endlessPlant = `
[input.plant]
simulator = { speed = 100 }

[output.print]
from = ["plant"]
stdout = {}
fields = ["index"]
`

func TestSIGTERMCommitsAndExitsWith0(t *testing.T) {
	s := newSite(t)
	s.write("p.toml", endlessPlant)
	var all []string
	for range 3 {
		p := s.start("run", "p.toml")
		p.printed(100)
		all = append(all, p.stop().neverSaid("WARN").printed(0)...)
	}
	// After a crash, standard output would have repeats.
	sameLines(t, all, series(`{"index":%d}`, 0, len(all)-1))
}

func TestAClosedStandardOutputStopsThePipeline(t *testing.T) {
	s := newSite(t)
	s.write("p.toml", endlessPlant)
	r, w, err := os.Pipe()
	s.must(err)
	cmd := s.command(brume, "run", "p.toml")
	cmd.Stdout = w
	p := s.launch(cmd)
	s.must(w.Close())
	_, err = bufio.NewReader(r).ReadString('\n')
	s.must(err)
	s.must(r.Close())
	p.exits(1).says("output.print", "standard output was closed", "not delivered yet").neverSaid("goroutine")
}
