package benthos

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

func TestLogsDoNotFlood(t *testing.T) {
	var out rig.Capture
	errors := 0
	bridge := newLogBridge(slog.New(slog.NewTextHandler(&out, nil)), strings.ToUpper, func(string) { errors++ })
	start := time.Now()
	say := func(after time.Duration, message string) {
		must.Equal(t, bridge.Handle(t.Context(), slog.NewRecord(start.Add(after), slog.LevelError, message, 0)), nil)
	}
	for i := range 50 {
		say(time.Duration(i)*time.Second, "refused\n")
	}
	must.Equal(t, strings.Count(out.String(), "msg=REFUSED\n"), 1)
	say(logPeriod, "refused")
	must.Equal(t, strings.Count(out.String(), "msg=REFUSED skipped=49\n"), 1)
	for i := range 50 {
		say(logPeriod, fmt.Sprint("port", i))
	}
	must.Equal(t, strings.Count(out.String(), "PORT"), maxMessages-1)
	must.Equal(t, errors, 101)
}
