package main

import (
	"os"
	"runtime/pprof"
)

// startProfile writes a CPU profile, for `go tool pprof`, to the file that $BRUME_CPU_PROFILE names, if any.
func (c *cli) startProfile() (stop func()) {
	path := os.Getenv("BRUME_CPU_PROFILE")
	if path == "" {
		return func() {}
	}
	file, err := os.Create(path)
	if err == nil {
		err = pprof.StartCPUProfile(file)
	}
	if err != nil {
		c.log.Warn("cannot write the profile that $BRUME_CPU_PROFILE asks for", "error", err)
	}
	return func() {
		pprof.StopCPUProfile()
		file.Close()
	}
}
