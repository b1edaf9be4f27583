package e2e

import (
	"os"
	"testing"
	"time"

	"github.com/brume-edge/brume/internal/rig"
)

func TestAnEditThatIsNotBuiltIsNoticed(t *testing.T) {
	t.Parallel()
	rig.Need(t, "clang")
	s := newSite(t)
	s.run(0, "new", "kiln", "--lang", "c")
	s.dir = s.path("kiln")
	s.run(0, "test", "--build", "kiln.toml").neverSaid("WARN")

	earlier := time.Now().Add(-time.Minute)
	s.must(os.Chtimes(s.path("kiln.wasm"), earlier, earlier))
	for _, args := range [][]string{
		{"test"}, {"check"}, {"pack", "-o", "packed"}, {"split", "--auto", "2", "-o", "parts"},
	} {
		s.run(0, append(args, "kiln.toml")...).says("kiln.wasm is older than its source; add --build")
	}
	s.run(0, "check", "--build", "kiln.toml").neverSaid("WARN")
	s.run(0, "test", "kiln.toml").neverSaid("WARN")
}

func TestAMissingFlagIsExplained(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for command, want := range map[string]string{
		"pack": "-o is missing", "split": "--out is missing", "plan": "--site is missing",
	} {
		s.run(2, command, "p.toml").says(want)
	}
}
