package site

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

// largest bounds every amount, so that their products stay finite.
const largest = 1e15

// A measure is a kind of amount: a number and one of some units.
type measure struct {
	// units has each unit's factor. A bare number is allowed if "" is among them.
	units    map[string]float64
	example  string
	positive bool
}

var (
	cores       = measure{units: map[string]float64{"": 1}, example: "a number of cores, such as 2 or 0.5"}
	selectivity = measure{
		units: map[string]float64{"": 1, "%": 0.01}, example: `records out for each record in, such as 0.01 or "1%"`,
	}
	rate = measure{
		units:   map[string]float64{"": 1, "/s": 1, "Hz": 1, "kHz": 1e3, "/min": 1.0 / 60, "/h": 1.0 / 3600},
		example: `records a second, such as 100 or "6/min"`, positive: true,
	}
	size = measure{
		units:   map[string]float64{"": 1, "B": 1, "kB": 1e3, "KB": 1e3, "MB": 1e6, "KiB": 1 << 10, "MiB": 1 << 20},
		example: `a size, such as 540 or "2KiB"`, positive: true,
	}
	delay = measure{units: timeUnits(1e6), example: `a time with its unit, such as "12ms"`}
	cost  = measure{units: timeUnits(1), example: `a time with its unit, such as "2us"`}
	// A bare number is refused: it could be bits or bytes.
	bandwidth = measure{units: bandwidthUnits(), example: `bits or bytes a second, such as "10Mbit/s" or "1.5MB/s"`}
)

func timeUnits(nanoseconds float64) map[string]float64 {
	units := map[string]float64{"ns": 1, "us": 1e3, "µs": 1e3, "μs": 1e3, "ms": 1e6, "s": 1e9}
	for name := range units {
		units[name] /= nanoseconds
	}
	return units
}

func bandwidthUnits() map[string]float64 {
	units := map[string]float64{}
	for prefix, n := range map[string]float64{
		"": 1, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30,
	} {
		units[prefix+"B/s"] = n
		for _, bits := range []string{"bit/s", "b/s", "bps"} {
			units[prefix+bits] = n / 8
		}
	}
	return units
}

var amountSyntax = regexp.MustCompile(`^([0-9.]+(?:[eE][-+]?[0-9]+)?) *(.*)$`)

func (m measure) parse(value any) (float64, error) {
	wrong := fmt.Errorf("expected %s, not %s", m.example, pipeline.Describe(value))
	match := amountSyntax.FindStringSubmatch(strings.TrimSpace(fmt.Sprint(value)))
	if match == nil {
		return 0, wrong
	}
	n, err := strconv.ParseFloat(match[1], 64)
	unit, known := m.units[match[2]]
	switch n *= unit; {
	case err != nil || !known:
		return 0, wrong
	case n > largest:
		return 0, fmt.Errorf("%s is too large", pipeline.Describe(value))
	case n == 0 && m.positive:
		return 0, fmt.Errorf("must be more than 0; give %s", m.example)
	}
	return n, nil
}

func (m measure) option(name string, into *float64) pipeline.Option {
	return pipeline.NewOption(name, func(value any) (err error) {
		*into, err = m.parse(value)
		return err
	})
}

// optional leaves into nil if the key is absent.
func (m measure) optional(name string, into **float64) pipeline.Option {
	return pipeline.NewOption(name, func(value any) error {
		n, err := m.parse(value)
		*into = &n
		return err
	})
}

// flag keeps what into holds if the key is absent.
func flag(name string, into *bool) pipeline.Option {
	return pipeline.NewOption(name, func(value any) (err error) {
		*into, err = pipeline.AsBool(value)
		return err
	})
}
