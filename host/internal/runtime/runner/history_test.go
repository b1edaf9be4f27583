package runner

import (
	"fmt"
	"testing"

	"github.com/brume-edge/brume/host/internal/runtime/engine"
	"github.com/brume-edge/brume/internal/must"
)

// latestAfter runs once for each time, and returns the input's watermark in seconds.
func latestAfter(t *testing.T, input, options string, times ...string) int64 {
	w := newWorld(t, 1, fmt.Sprintf(`
[input.%[1]s]
time = "ts"
max_delay = "0s"
%[2]s
[actor.sum]
from = [%[1]q]
[output.http]
from = ["sum"]
`, input, options))
	for _, ts := range times {
		w.inputs[0].send(fmt.Sprintf(`{"k":"a","v":1,"ts":%q}`, ts))
		must.OK(t, w.newRunner(w.config()).Run(t.Context()))
	}
	return must.Get(engine.StoredWatermark(w.disk, input))(t) / 1e9
}

func TestEarlierTimesCountAfterARestart(t *testing.T) {
	for _, input := range []string{"file", "mqtt"} {
		const secondQuarterPastTwo = 1729991700
		must.Equal(t, latestAfter(t, input, `time_zone = "Europe/Berlin"`, "2024-10-27 02:45", "2024-10-27 02:15"),
			secondQuarterPastTwo)
		must.Equal(t, latestAfter(t, input, "", "15000", "30000", "45000"), 45000)
	}
}
