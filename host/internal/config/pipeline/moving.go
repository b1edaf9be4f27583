package pipeline

import (
	"os"

	"github.com/brume-edge/brume/host/internal/config/pack"
)

// Load is Parser.Load, until its callers have moved to that.
func Load(file string) (*Pipeline, Problems) { return LoadWith(file, os.LookupEnv) }

// LoadWith is Parser.Load, until its callers have moved to that.
func LoadWith(file string, lookupEnv func(string) (string, bool)) (*Pipeline, Problems) {
	return Parser{lookupEnv, timingByName, []string{"fallback", "inproc", "reject"}}.Load(file)
}

// Parse is Parser.Parse, until its callers have moved to that.
func Parse(file string, text []byte, lookupEnv func(string) (string, bool)) (*Pipeline, Problems) {
	return Parser{lookupEnv, timingByName, []string{"fallback", "inproc", "reject"}}.Parse(file, text)
}

// ParsePack is Parser.ParsePack, until its callers have moved to that.
func ParsePack(packed *pack.Pack, dir string, lookupEnv func(string) (string, bool)) (*Pipeline, Problems) {
	return Parser{lookupEnv, timingByName, []string{"fallback", "inproc", "reject"}}.ParsePack(packed, dir)
}

func timingByName(c Component) Timing {
	timing := Timing{Files: c.Name == "file" || c.Name == "csv", Stamped: c.Name == "kafka"}
	if len(c.Inputs()) > 0 {
		timing.Files = c.Options["restart_input"] != true
	}
	for _, nested := range c.Inputs() {
		t := timingByName(nested)
		timing.Files, timing.Stamped = timing.Files && t.Files, timing.Stamped || t.Stamped
	}
	return timing
}
