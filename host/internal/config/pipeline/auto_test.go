package pipeline

import (
	"strings"
	"testing"
	"time"
)

func TestAutoParallelism(t *testing.T) {
	parse := func(options string) (*Pipeline, Problems) {
		const head = "[input.in]\nstdin = {}\n[output.out]\nfrom = 'a'\nstdout = {}\n[actor.a]\n"
		return Parser{}.Parse("p.toml", []byte(head+"from = 'in'\nuse = 'reorder'\n"+options))
	}
	p, problems := parse("parallelism = 'auto'\nmin_parallelism = 2\nmax_parallelism = 6\nlatency_target = '20ms'")
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	if a := p.Actors[0]; !a.Auto || a.Parallelism != 2 || a.MaxParallelism != 6 ||
		a.LatencyTarget != 20*time.Millisecond {
		t.Errorf("got %+v", a)
	}
	for options, want := range map[string]string{
		"parallelism = 'many'":  `expected a whole number or "auto", not "many"`,
		"parallelism = [1]":     `expected a whole number or "auto", not a list`,
		"latency_target = '1s'": `works only with parallelism = "auto"`,
		"parallelism = 'auto'\nmin_parallelism = 3\nmax_parallelism = 2": "2 is less than min_parallelism",
	} {
		if _, problems := parse(options); len(problems) != 1 || !strings.Contains(problems.Error(), want) {
			t.Errorf("%s: got %v, want %s", options, problems, want)
		}
	}
}
