package csv

import (
	"testing"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/json"
	"github.com/brume-edge/brume/internal/must"
)

func TestSignsAndFailedReadings(t *testing.T) {
	for text, want := range map[string]string{
		"+21.50": "21.50", "+21,50": "21.50", "+021.50": "21.50", "-000.5": "-0.5", "+2.15E+01": "2.15E+01",
		"+4915112345": `"+4915112345"`, "021.50": `"021.50"`, "+1.2.3": `"+1.2.3"`,
		"NAN": "null", `"NAN"`: "null", "-nan": "null", "-INF": "null", "+Inf": "null", "Infinity": "null",
		"-1.#IND00": "null", "Nan": `"Nan"`, "info": `"info"`,
	} {
		v, err := split([]byte(text), ';')[0].value(unknownMark, new(record.Slab))
		must.OK(t, err)
		must.Equal(t, string(json.AppendValue(nil, v)), want)
	}
}
