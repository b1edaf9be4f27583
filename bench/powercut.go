package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/brume-edge/brume/bench/internal/lab"
)

// powerCut runs the tests that cut the power, with many seeds. They are tests because they need Brume's insides.
func powerCut(flags *flag.FlagSet) func(*lab.Lab) error {
	seeds := lab.Count(flags, "seeds", 50, "runs of each test")
	return func(l *lab.Lab) error {
		cmd := l.Command("go", "test", "-count=1", "-timeout=0", "-v", "-run", "PowerCut", "./host/internal/base/...",
			"./host/internal/state/...", "./host/internal/connector/file", "./host/internal/cluster/mesh")
		cmd.Dir, cmd.Stdout, cmd.Stderr = l.Root, os.Stdout, os.Stderr
		return lab.WithEnv(cmd, fmt.Sprint("BRUME_POWER_SEEDS=", *seeds)).Run()
	}
}
