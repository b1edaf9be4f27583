package e2e

import "testing"

func TestCheckGivesTheLineOfAStepThatNamesNoEarlierOne(t *testing.T) {
	s := newSite(t)
	s.write("p.toml", `[input.readings]
stdin = {}

[actor.rise]
from = ["readings"]
use = "pattern"
params.within = "1s"
params.steps = [
  { name = "first" },
  { name = "second", where = "temp > frist.temp" },
]

[output.print]
from = ["rise"]
stdout = {}
`)
	s.run(2, "check", "p.toml").
		says(`p.toml:10: actor.rise.params.steps.1.where: at character 8: "frist" names no earlier step`)
}
