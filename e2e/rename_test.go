package e2e

import (
	"os"
	"regexp"
	"testing"
)

func TestRenamingThePipelinesFileLeavesNoStateBehind(t *testing.T) {
	const text = "[input.in]\nfile.paths = [\"in.jsonl\"]\n[output.out]\nfrom = [\"in\"]\nstdout = {}\n"
	s := newSite(t)
	s.write("in.jsonl", asLines(numbers(1, 2)))
	s.write("press.toml", text)
	s.run(0, "run", "--state", "state", "press.toml").prints(numbers(1, 2)...)

	s.must(os.Rename(s.path("press.toml"), s.path("line.toml")))
	s.write("in.jsonl", asLines(numbers(1, 3)))
	refusal := s.run(2, "run", "--state", "state", "line.toml").Stderr.String()
	s.write("line.toml", regexp.MustCompile(`put (.*) at the top`).FindStringSubmatch(refusal)[1]+"\n"+text)
	s.run(0, "run", "--state", "state", "line.toml").prints(numbers(3, 3)...)

	// A copy is another pipeline.
	s.write("copy.toml", text)
	s.run(0, "run", "--state", "state", "copy.toml").prints(numbers(1, 3)...)
}
